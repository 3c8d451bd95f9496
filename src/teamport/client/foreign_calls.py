"""Calls to any other MCP server. It may remember nothing for us, so no call is sent twice."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from mcp import types

from teamport.client.contents import files_in, text_in
from teamport.client.faults import MAY_HAVE_RUN, NotSentError
from teamport.client.foreign_tasks import ForeignTask
from teamport.client.line import Line, Report, progress_to
from teamport.client.pool import IDLE_SECONDS, Connection
from teamport.client.tasks_extension import TaskHandle
from teamport.core.errors import RemoteError
from teamport.core.questions import Question, describe_action
from teamport.core.remote import Asks, Done, RemoteCall, Step
from teamport.core.shapes import JsonObject

_MOST_EMPTY_ROUNDS = 100
_Ask = Callable[[JsonObject], Awaitable[types.ElicitResult]]


@dataclass
class _Held:
    """A call that is held open, since up to 2025-11-25 a form is a request in the middle of it."""

    work: asyncio.Task[None]
    steps: asyncio.Queue[Step | RemoteError]
    answers: asyncio.Queue[Any]


class ForeignCalls:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._held: dict[str, _Held] = {}
        self._followed: dict[str, ForeignTask] = {}

    async def begin(self, call: RemoteCall, report: Report) -> Step:
        return await self._start(call, {}, report)

    async def answer(
        self, call: RemoteCall, handle: JsonObject, value: Any, report: Report
    ) -> Step:
        if "forms" in handle:  # On 2026-07-28 the handle is all there is, so it outlives us.
            (key, form), *others = handle["forms"].items()
            filled = handle["filled"] | {key: _fill(form, value).model_dump(exclude_none=True)}
            handle = handle | {"forms": dict(others), "filled": filled}
            return _next_form(call, handle) if others else await self._start(call, handle, report)
        if (held := self._held.get(call.key)) is None:
            raise RemoteError(
                f"The call to {self._line.label} ended before the answer came. {MAY_HAVE_RUN}"
            )
        held.answers.put_nowait(value)
        return await self._next_step(call, held)

    async def cancel(self, call: RemoteCall, handle: JsonObject | None) -> None:
        task = self._followed.get(call.key) or self._task_in(call, handle or {})
        if held := self._held.pop(call.key, None):
            held.work.cancel()
            await asyncio.wait([held.work])
        if task:
            await task.cancel()

    async def _start(self, call: RemoteCall, handle: JsonObject, report: Report) -> Step:
        steps, answers = asyncio.Queue[Step | RemoteError](), asyncio.Queue[Any]()

        async def ask(form: JsonObject) -> types.ElicitResult:
            steps.put_nowait(Asks(_question(call, form), {}))
            return _fill(form, await asyncio.wait_for(answers.get(), IDLE_SECONDS))

        async def work() -> None:
            try:
                try:
                    steps.put_nowait(await self._send(call, handle, ask, report))
                except NotSentError:
                    steps.put_nowait(await self._send(call, handle, ask, report))
            except RemoteError as error:
                steps.put_nowait(error)
            finally:
                self._held.pop(call.key, None)

        held = self._held[call.key] = _Held(asyncio.create_task(work()), steps, answers)
        return await self._next_step(call, held)

    async def _next_step(self, call: RemoteCall, held: _Held) -> Step:
        try:
            step = await held.steps.get()
        except asyncio.CancelledError:
            held.work.cancel()
            raise
        if isinstance(step, RemoteError):
            raise step
        return step

    async def _send(self, call: RemoteCall, handle: JsonObject, ask: _Ask, report: Report) -> Step:
        if task := self._task_in(call, handle):
            await task.update(handle["filled"])
            return await self._follow(call, task, [*handle["answered"], *handle["filled"]], report)
        result = await self._call_tool(call, handle, ask, report)
        if isinstance(result, TaskHandle):
            return await self._follow(
                call, ForeignTask(self._line, call, result.task_id), [], report
            )
        return result

    def _task_in(self, call: RemoteCall, handle: JsonObject) -> ForeignTask | None:
        return ForeignTask(self._line, call, handle["task_id"]) if "task_id" in handle else None

    async def _follow(
        self, call: RemoteCall, task: ForeignTask, answered: list[str], report: Report
    ) -> Step:
        self._followed[call.key] = task
        try:
            outcome = await task.follow(answered, report)
        finally:
            del self._followed[call.key]
        if isinstance(outcome, types.CallToolResult):
            return self._done(call, outcome)
        return self._asks(call, outcome, {"task_id": task.id, "answered": answered})

    async def _call_tool(
        self, call: RemoteCall, handle: JsonObject, ask: _Ask, report: Report
    ) -> Step | TaskHandle:
        filled = {key: types.ElicitResult(**form) for key, form in handle.get("filled", {}).items()}
        state = handle.get("state")
        async with self._line.connection(call) as connection:
            for _ in range(_MOST_EMPTY_ROUNDS):
                request = connection.client.session.call_tool(
                    call.contract.tool,
                    call.arguments,
                    progress_callback=progress_to(report),
                    input_responses=dict(filled) or None,
                    request_state=state,
                    allow_input_required=True,
                    allow_claimed=True,
                )
                result = await self._relaying_forms(request, connection, ask)
                if isinstance(result, types.CallToolResult):
                    return self._done(call, result)
                if isinstance(result, TaskHandle):
                    return result
                if result.input_requests:
                    return self._asks(call, result.input_requests, {"state": result.request_state})
                filled, state = {}, result.request_state  # It only asks to be called again.
                await asyncio.sleep(0.25)
        raise RemoteError(f"The call to {self._line.label} never came to an end. {MAY_HAVE_RUN}")

    async def _relaying_forms(
        self, request: Awaitable[Any], connection: Connection, ask: _Ask
    ) -> Any:
        """Await a request, whose time starts anew after each form that a person has filled."""
        if connection.is_modern:
            return await asyncio.wait_for(request, self._line.timeout_seconds)
        response = asyncio.ensure_future(request)
        try:
            while True:
                form = asyncio.ensure_future(connection.forms.get())
                try:
                    await asyncio.wait(
                        [response, form],
                        timeout=self._line.timeout_seconds,
                        return_when="FIRST_COMPLETED",
                    )
                finally:
                    form.cancel()
                if response.done():
                    return response.result()
                if not form.done():
                    raise TimeoutError
                params, reply = form.result()
                filled = await ask({"message": params.message, "schema": params.requested_schema})
                if not reply.done():  # The server may have given up on it.
                    reply.set_result(filled)
        finally:
            if response.cancel():
                await asyncio.wait([response])
                connection.close()  # A late form from this call would pass for the next call's.

    def _asks(self, call: RemoteCall, requests: types.InputRequests, way_back: JsonObject) -> Asks:
        forms = {key: self._form(request) for key, request in requests.items()}
        return _next_form(call, {"forms": forms, "filled": {}, **way_back})

    def _form(self, request: object) -> JsonObject:
        params = getattr(request, "params", None)
        if not isinstance(params, types.ElicitRequestFormParams):
            raise RemoteError(f"The call to {self._line.label} asks for more than a form can give.")
        return {"message": params.message, "schema": params.requested_schema}

    def _done(self, call: RemoteCall, result: types.CallToolResult) -> Done:
        if result.is_error:
            raise RemoteError(f"The tool on {self._line.label} failed: {text_in(result)}")
        files = files_in(result, call.contract.agent)
        if result.structured_content is not None:
            return Done(result.structured_content, files)
        saved = (f"Saved as the artifact {file.name}." for file in files)
        return Done("\n".join(filter(None, (text_in(result), *saved))), files)


def _next_form(call: RemoteCall, handle: JsonObject) -> Asks:
    return Asks(_question(call, next(iter(handle["forms"].values()))), handle)


def _is_yes_or_no(form: JsonObject) -> bool:
    """Such a form is a request for consent, which no model may give."""
    return [field.get("type") for field in form["schema"].get("properties", {}).values()] in (
        [],
        ["boolean"],
    )


def _question(call: RemoteCall, form: JsonObject) -> Question:
    if _is_yes_or_no(form):
        action = describe_action(call.contract.tool, call.arguments)
        return Question.approval(call.key, form["message"], action)
    return Question.typed(call.key, form["message"], form["schema"])


def _fill(form: JsonObject, value: Any) -> types.ElicitResult:
    if not _is_yes_or_no(form):
        return types.ElicitResult(action="accept", content=value)
    # A decline, since some servers take any accepted form for a yes.
    content = dict.fromkeys(form["schema"].get("properties", ()), True)
    return (
        types.ElicitResult(action="accept", content=dict(content))
        if value
        else types.ElicitResult(action="decline")
    )
