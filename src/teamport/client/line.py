"""What all remote calls share: a checked connection, and work that outlives its caller."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

from mcp.shared.dispatcher import ProgressFnT

from teamport.client import faults
from teamport.client.contracts import contract_of
from teamport.client.pool import IDLE_SECONDS, Connection, Pool
from teamport.core.errors import RemoteError
from teamport.core.remote import Contract, RemoteCall, Step
from teamport.core.shapes import JsonObject

Report = Callable[[str], object] | None

_CANCEL_SECONDS = 2
_T = TypeVar("_T")


def progress_to(report: Report) -> ProgressFnT | None:
    if report is None:
        return None

    async def hear(progress: float, total: float | None, message: str | None) -> None:
        if message:
            report(message)

    return hear


class Calls(Protocol):
    async def begin(self, call: RemoteCall, report: Report) -> Step: ...

    async def answer(
        self, call: RemoteCall, handle: JsonObject, value: Any, report: Report
    ) -> Step: ...

    async def cancel(self, call: RemoteCall, handle: JsonObject | None) -> None: ...


class Line:
    def __init__(self, pool: Pool, timeout_seconds: float, pin: Path | None) -> None:
        self.pool = pool
        self.label = pool.endpoint.label
        self.timeout_seconds = timeout_seconds
        self._pin = pin
        self._under_way: dict[str, asyncio.Task[Step]] = {}

    @asynccontextmanager
    async def connection(self, call: RemoteCall) -> AsyncGenerator[Connection]:
        """A connection on which the tool is as the mount knows it. Raises only `RemoteError`."""
        async with self.pool.lease(call.conversation) as connection:
            self.check_contract(call.contract, connection)
            try:
                yield connection
            except RemoteError:
                raise
            except Exception as error:
                fault = faults.failed_call(self.label, error, connection.statuses)
                if isinstance(fault, faults.NotSentError | faults.CutError):
                    connection.close()
                raise fault from error

    async def repeating(self, send: Callable[[], Awaitable[_T]]) -> _T:
        """Make a request that is safe to repeat, and once more if its connection breaks."""
        with suppress(faults.NotSentError, faults.CutError):
            return await send()
        try:
            return await send()
        except RemoteError as error:
            raise RemoteError(
                f"The connection to {self.label} broke, and the call may have taken effect. "
                f"Picking it up again failed: {error}"
            ) from error

    async def advance(
        self,
        calls: Calls,
        call: RemoteCall,
        answered: tuple[JsonObject, Any] | None,
        report: Report,
    ) -> Step:
        """When a sibling pauses, ADK cuts this call off and makes it again: it rejoins here."""
        if (work := self._under_way.get(call.key)) is None:
            step = calls.answer(call, *answered, report) if answered else calls.begin(call, report)
            work = self._under_way[call.key] = asyncio.create_task(step)
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError:
            asyncio.get_running_loop().call_later(IDLE_SECONDS, self._forget, call.key, work)
            work.add_done_callback(lambda _: work.cancelled() or work.exception())
            raise
        self._under_way.pop(call.key, None)
        if work.cancelled():
            raise RemoteError(f"The call to {self.label} was cancelled.")
        return work.result()

    def is_under_way(self, call: RemoteCall) -> bool:
        return call.key in self._under_way

    async def cancel(self, calls: Calls, call: RemoteCall, handle: JsonObject | None) -> None:
        with suppress(RemoteError, TimeoutError):
            async with asyncio.timeout(_CANCEL_SECONDS):
                try:
                    await calls.cancel(call, handle)
                finally:
                    if work := self._under_way.pop(call.key, None):
                        work.cancel()

    def _forget(self, key: str, work: asyncio.Task[Step]) -> None:
        if self._under_way.get(key) is work:
            self._under_way.pop(key).cancel()

    def check_contract(self, ours: Contract, connection: Connection) -> None:
        tool = connection.tools.get(ours.tool)
        if drift := ours.drift(contract_of(tool)) if tool else ["existence"]:
            change = f"changed its {' and '.join(drift)}" if tool else "gone"
            remedy = f"delete {self._pin.name} and restart" if self._pin else "restart"
            raise RemoteError(
                f"The tool '{ours.tool}' of {self.label} has {change} since it was mounted, so no "
                f"call is sent. To take the change, {remedy} the team that mounts it."
            )
