"""Calls to a teamport server. Its tasks are stored, so any request here is safe to send again."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from mcp import types

from teamport.client.contents import read_file, text_in
from teamport.client.line import Line, Report, progress_to
from teamport.client.tasks_extension import TaskHandle
from teamport.core import meta
from teamport.core.errors import RemoteError
from teamport.core.questions import Question
from teamport.core.remote import Asks, Done, File, RemoteCall, Step
from teamport.core.shapes import JsonObject

_LEAST_POLL_SECONDS = 0.05


class _RefusedError(RemoteError):
    """The server turned a request down, and changed nothing."""


class TaskCalls:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._task_ids: dict[str, str] = {}

    async def begin(self, call: RemoteCall, report: Report) -> Step:
        result = await self._request(call, call.contract.tool, call.arguments, report)
        return await self._follow(call, result, report)

    async def answer(
        self, call: RemoteCall, handle: JsonObject, value: Any, report: Report
    ) -> Step:
        task, question = {"task_id": handle["task_id"]}, handle["question_id"]
        self._task_ids[call.key] = handle["task_id"]
        result = None
        # A refusal means that the question has its answer already, perhaps this very one.
        with suppress(_RefusedError):
            if handle["is_approval"]:
                # Only a form carries an approval, and this one was filled by the parent's user.
                forms = {question: {"approved": value}}
                result = await self._request(call, "wait_task", task, report, forms)
            else:
                arguments = task | {"question_id": question, "answer": value}
                result = await self._request(call, "answer_task", arguments, report)
        result = result or await self._request(call, "wait_task", task, report)
        return await self._follow(call, result, report)

    async def cancel(self, call: RemoteCall, handle: JsonObject | None) -> None:
        # With no id yet, cancelling the request itself is what stops the task.
        if task_id := handle["task_id"] if handle else self._task_ids.get(call.key):
            await self._request(call, "cancel_task", {"task_id": task_id}, None)

    async def _follow(self, call: RemoteCall, result: JsonObject, report: Report) -> Step:
        task = {"task_id": result["task_id"]}
        self._task_ids[call.key] = result["task_id"]
        try:
            while result["status"] == "working":
                await asyncio.sleep(_LEAST_POLL_SECONDS)  # Its --wait may be 0.
                result = await self._request(call, "wait_task", task, report)
        finally:
            del self._task_ids[call.key]

        if result["status"] in ("failed", "cancelled"):
            raise RemoteError(self._explain(result))
        files = await self._files(call, result)
        if result["status"] == "completed":
            return Done(result["output"], files)
        asked = result["question"]
        question = Question.model_validate(asked | {"answer_schema": asked["schema"]})
        handle = {
            "task_id": result["task_id"],
            "question_id": question.id,
            "is_approval": question.kind == "approval",
        }
        return Asks(question, handle, files)

    async def _request(
        self,
        call: RemoteCall,
        tool: str,
        arguments: JsonObject,
        report: Report,
        forms: dict[str, JsonObject] | None = None,
    ) -> JsonObject:
        send = partial(self._send, call, tool, arguments, report, forms or {})
        return await self._line.repeating(send)

    async def _send(
        self,
        call: RemoteCall,
        tool: str,
        arguments: JsonObject,
        report: Report,
        forms: dict[str, JsonObject],
    ) -> JsonObject:
        retry: JsonObject = {}
        async with self._line.connection(call) as connection:
            while True:
                result = await connection.client.session.call_tool(
                    tool,
                    arguments,
                    read_timeout_seconds=self._line.timeout_seconds,
                    progress_callback=progress_to(report),
                    meta=_meta(call),
                    allow_input_required=True,
                    allow_claimed=True,
                    **retry,
                )
                if isinstance(result, types.CallToolResult):
                    break
                if isinstance(result, TaskHandle):
                    # wait_task beats polling: it returns at once when there is news, with progress.
                    return {"status": "working", "task_id": result.task_id}
                # A declined form comes back as a plain result, which has the whole question.
                assert isinstance(result, types.InputRequiredResult)
                filled = {
                    key: types.ElicitResult(
                        action="accept" if key in forms else "decline", content=forms.get(key)
                    )
                    for key in result.input_requests or ()
                }
                retry = {"input_responses": filled, "request_state": result.request_state}
        if result.structured_content is None:
            raise _RefusedError(f"The call was refused by {self._line.label}: {text_in(result)}")
        return result.structured_content

    async def _files(self, call: RemoteCall, result: JsonObject) -> list[File]:
        if not (artifacts := result.get("artifacts")):
            return []
        async with (
            self._line.connection(call) as connection,
            asyncio.timeout(self._line.timeout_seconds),
        ):
            return [
                await read_file(connection.client, each["uri"], each["name"], _meta(call))
                for each in artifacts
            ]

    def _explain(self, result: JsonObject) -> str:
        error = result.get("error")
        ending = f"failed ({error['code']}): {error['message']}" if error else "was cancelled."
        ran = ", ".join(f"{each['tool']} ({each['outcome']})" for each in result.get("ran", ()))
        effects = f" These tools may have taken effect: {ran}." if ran else ""
        return f"The task on {self._line.label} {ending}{effects}"


def _meta(call: RemoteCall) -> Any:
    return {meta.IDEMPOTENCY_KEY: call.key, meta.END_USER: call.end_user}
