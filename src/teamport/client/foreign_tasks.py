"""A task that another server made of a call, under the tasks extension.

The task outlives our connection, so these requests may be repeated, unlike that call.
"""

import asyncio
from collections.abc import Collection
from typing import Any, TypeVar

from mcp import Method, types

from teamport.client import tasks_extension as wire
from teamport.client.line import Line, Report
from teamport.core.errors import RemoteError
from teamport.core.remote import RemoteCall
from teamport.core.shapes import JsonObject

_POLL_SECONDS = 1
"""Unless the server suggests another interval."""
_LEAST_POLL_SECONDS = 0.05

_Result = TypeVar("_Result", bound=types.Result)


class ForeignTask:
    def __init__(self, line: Line, call: RemoteCall, task_id: str) -> None:
        self.id = task_id
        self._line = line
        self._call = call

    async def follow(
        self, answered: Collection[str], report: Report
    ) -> types.CallToolResult | types.InputRequests:
        """Poll until it has a result, or requests that we have not answered."""
        loop, said = asyncio.get_running_loop(), None
        seen_working = loop.time()
        while True:
            task = await self._request(wire.GET, wire.OfTask(task_id=self.id))
            if task.status == "working":
                seen_working = loop.time()
                if report and task.status_message and task.status_message != said:
                    report(said := task.status_message)
            elif task.status != "input_required":
                return await self._result(task)
            elif new := {k: r for k, r in (task.input_requests or {}).items() if k not in answered}:
                return new
            elif loop.time() - seen_working > self._line.timeout_seconds:
                raise RemoteError(f"The task on {self._line.label} did not take its answer.")
            seconds = (
                _POLL_SECONDS if task.poll_interval_ms is None else task.poll_interval_ms / 1000
            )
            await asyncio.sleep(min(max(seconds, _LEAST_POLL_SECONDS), self._line.timeout_seconds))

    async def update(self, responses: JsonObject) -> None:
        await self._request(wire.UPDATE, wire.Responses(task_id=self.id, input_responses=responses))

    async def cancel(self) -> None:
        await self._request(wire.CANCEL, wire.OfTask(task_id=self.id))

    async def _result(self, task: wire.TaskDetail) -> types.CallToolResult:
        if task.status != "completed":
            cause = task.error.message if task.error else task.status_message
            ending = "failed" if task.status == "failed" else "was cancelled"
            raise RemoteError(
                f"The task on {self._line.label} {ending}{f': {cause}' if cause else '.'}"
            )

        async def check() -> types.CallToolResult:
            async with self._line.connection(self._call) as connection:
                result = types.CallToolResult.model_validate(task.result)
                if not result.is_error:
                    tool = self._call.contract.tool
                    await connection.client.session.validate_tool_result(tool, result)
                return result

        return await self._line.repeating(check)

    async def _request(self, method: Method[Any, _Result], params: wire.OfTask) -> _Result:
        async def send() -> _Result:
            async with self._line.connection(self._call) as connection:
                return await connection.client.request(
                    method, params, read_timeout_seconds=self._line.timeout_seconds
                )

        return await self._line.repeating(send)
