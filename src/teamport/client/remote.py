"""A remote server, as a mount uses it. Safe to call from any thread or event loop."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from teamport.client import background
from teamport.client.contracts import contract_of
from teamport.client.endpoints import Endpoint
from teamport.client.foreign_calls import ForeignCalls
from teamport.client.line import Line
from teamport.client.pool import Pool
from teamport.client.task_calls import TaskCalls
from teamport.core.remote import Contract, RemoteCall, Step
from teamport.core.shapes import JsonObject


class Remote:
    def __init__(self, endpoint: Endpoint, *, timeout_seconds: float, pin: Path | None) -> None:
        self.label = endpoint.label
        self._line = Line(Pool(endpoint), timeout_seconds, pin)
        self._task_calls = TaskCalls(self._line)
        self._foreign_calls = ForeignCalls(self._line)

    def __deepcopy__(self, memo: object) -> "Remote":
        return self  # Copies of an agent share its connections.

    def contracts(self) -> dict[str, Contract]:
        """What it offers now. Blocks. Raises `RemoteError`."""

        async def look() -> dict[str, Contract]:
            async with self._line.pool.lease(None) as connection:
                return {name: contract_of(tool) for name, tool in connection.tools.items()}

        return background.submit(look()).result()

    def check(self, contract: Contract) -> None:
        """Blocks. Raises `RemoteError` if the server is down, or the tool has changed."""

        async def look() -> None:
            async with self._line.pool.lease(None) as connection:
                self._line.check_contract(contract, connection)

        background.submit(look()).result()

    async def advance(
        self,
        call: RemoteCall,
        answered: tuple[JsonObject, Any] | None,
        on_step: Callable[[str], object] | None = None,
    ) -> Step:
        """Send a call, or the answer to its question, and wait for what follows.

        Cancelling this leaves the remote call going, to be picked up again or `cancel`led.

        Raises:
            RemoteError: It failed.
        """
        loop = asyncio.get_running_loop()
        report = on_step and partial(loop.call_soon_threadsafe, on_step)
        return await background.run(self._line.advance(self._calls(call), call, answered, report))

    def is_under_way(self, call: RemoteCall) -> bool:
        return self._line.is_under_way(call)

    async def cancel(self, call: RemoteCall, handle: JsonObject | None) -> None:
        await asyncio.shield(background.run(self._line.cancel(self._calls(call), call, handle)))

    async def close(self) -> None:
        await background.run(self._line.pool.close())

    def _calls(self, call: RemoteCall) -> TaskCalls | ForeignCalls:
        return self._task_calls if call.contract.kind else self._foreign_calls
