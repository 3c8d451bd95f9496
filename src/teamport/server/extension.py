"""The tasks extension: one more view of a task, for 2026-07-28 clients that declare it."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

import anyio
from mcp import MCPError, Method, types
from mcp.server.lowlevel import Server
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from teamport.client import tasks_extension as wire
from teamport.core.arguments import check_size
from teamport.core.errors import RefusedError
from teamport.core.forms import form_message
from teamport.core.questions import describe_action
from teamport.core.results import task_result
from teamport.core.shapes import JsonObject
from teamport.core.task import Task
from teamport.server import forms
from teamport.server.connections import Context
from teamport.server.offer import Offer
from teamport.server.replies import task_reply

_POLL_MILLISECONDS = 1000
_CAPABILITY = types.ClientCapabilities(extensions={wire.IDENTIFIER: {}})

_Params = TypeVar("_Params", bound=wire.OfTask)
_Result = TypeVar("_Result", bound=types.Result)


def is_declared(context: Context) -> bool:
    """Some clients declare it on older revisions too, where its messages do not exist."""
    return (
        context.protocol_version in MODERN_PROTOCOL_VERSIONS
        and context.session.check_client_capability(_CAPABILITY)
    )


def handle(offer: Offer, task: Task) -> wire.TaskHandle:
    return wire.TaskHandle(**_state(task), status_message=offer.tasks.progress(task))


class TasksExtension:
    def __init__(self, offer: Offer) -> None:
        self._offer = offer
        self._tasks = offer.tasks

    def add_to(self, server: Server[Any]) -> None:
        server.extensions[wire.IDENTIFIER] = {}
        self._add(server, wire.GET, self._get)
        self._add(server, wire.UPDATE, self._update)
        self._add(server, wire.CANCEL, self._cancel)

    def _add(
        self,
        server: Server[Any],
        method: Method[_Params, _Result],
        act: Callable[[Context, Task, _Params], Awaitable[_Result]],
    ) -> None:
        async def serve(context: Context, params: _Params) -> _Result:
            _require_declared(context)
            try:
                return await act(context, await self._offer.find(context, params.task_id), params)
            except RefusedError as error:
                raise MCPError(code=types.INVALID_PARAMS, message=str(error)) from None

        server.add_method(method, serve)

    async def _get(self, context: Context, task: Task, _: wire.OfTask) -> wire.TaskDetail:
        # The shortest wait, since any wait picks up a task whose process has died.
        task = await self._tasks.wait(task, deadline=anyio.current_time())
        detail = wire.TaskDetail(**_state(task))
        if task.status == "working":
            detail.status_message = self._tasks.progress(task)
        elif question := task.question:
            # For a client that draws no form, or dismissed this one: it can only show this text.
            way = task_result(task, approvals=self._offer.approval_route(context, task))["next"]
            call = describe_action(way["tool"], way["arguments"])
            detail.status_message = (
                f"{form_message(question, task.id)}\n\nWithout a form, use {call}: {way['hint']}"
            )
            detail.input_requests = (
                forms.form_requests(task, question) if forms.draws_forms(context) else {}
            )
        elif task.status != "cancelled":
            reply = await task_reply(self._offer, context, task)
            detail.result = reply.model_dump(mode="json", by_alias=True, exclude_none=True)
        return detail

    async def _update(self, context: Context, task: Task, params: wire.Responses) -> types.Result:
        """All but a filled form for the open question is ignored, and that question stays open."""
        limits, responses = self._offer.settings, params.input_responses
        check_size(responses, max_bytes=limits.max_argument_bytes, max_nesting=limits.max_nesting)
        if task.question and task.question.id in responses and forms.draws_forms(context):
            try:
                with suppress(ValidationError):
                    form = types.ElicitResult.model_validate(responses[task.question.id])
                    await forms.take_form(self._tasks, task, task.question.id, form)
            except RefusedError:
                # Unless another answer won, the client must know: it would only poll for ever.
                if (await self._tasks.store.tasks.get(task.id)).question == task.question:
                    raise
        return types.Result()

    async def _cancel(self, context: Context, task: Task, _: wire.OfTask) -> types.Result:
        await self._tasks.cancel(task)
        return types.Result()


def _require_declared(context: Context) -> None:
    if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
        raise MCPError(code=types.METHOD_NOT_FOUND, message="Method not found", data=context.method)
    if not is_declared(context):
        raise MCPError(
            code=types.MISSING_REQUIRED_CLIENT_CAPABILITY,
            message=f"{context.method} needs a client that declares {wire.IDENTIFIER}.",
            data={"requiredCapabilities": _CAPABILITY.model_dump(exclude_none=True)},
        )


def _state(task: Task) -> JsonObject:
    return {
        "task_id": task.id,
        # The extension keeps `failed` for faults of the protocol. Ours is a result with isError.
        "status": "completed" if task.status == "failed" else task.status,
        "created_at": datetime.fromtimestamp(task.created_at, UTC).isoformat(),
        "last_updated_at": datetime.fromtimestamp(task.updated_at, UTC).isoformat(),
        "ttl_ms": int((task.updated_at - task.created_at + task.keep_seconds) * 1000),
        "poll_interval_ms": _POLL_MILLISECONDS,
    }
