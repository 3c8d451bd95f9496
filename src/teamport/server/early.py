"""Answers a client's opening requests while the team is still being imported.

It knows almost nothing of MCP, and does not wait for the SDK's import either. It repeats what the
real server said to the same requests last time. The real server then gets every request all the
same, so its session is as usual, and its answers show whether the early ones were right.

It is this that runs in a thread, so that the team is imported in the main one, as anywhere else.
"""

import asyncio
import json
import os
import select
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Mapping
from contextlib import suppress
from typing import Any

from teamport.server.first_lines import FirstLines
from teamport.server.wire import Wire

Answers = Mapping[str, Any]
"""Results, by the keys that an `Opening` gives their requests."""

LIST = "tools/list"
VERSION = "io.modelcontextprotocol/protocolVersion"
_HANDSHAKES = ("initialize", "server/discover")


class Opening:
    """One connection's first requests, whose answers depend only on the versions agreed so far."""

    def __init__(self) -> None:
        self._handshake = ""

    def key_of(self, request: Any) -> str | None:
        method, params = request["method"], request.get("params", {})
        if method not in (*_HANDSHAKES, "ping", LIST) or "cursor" in params:
            return None
        version = params.get("protocolVersion") or params.get("_meta", {}).get(VERSION)
        key = f"{self._handshake}{method} {version}; "
        self._handshake = key if method in _HANDSHAKES else self._handshake
        return key


class EarlyAnswers:
    def __init__(self, wire: Wire, saved: Answers, save: Callable[[Answers], None]) -> None:
        self.save = save
        self.were_listed = False
        self.were_wrong = False
        self._wire = wire
        self._saved = saved
        self._opening = Opening()
        self._unchecked: dict[object, object] = {}
        """What was sent, by the id under which the real server is asked the same."""
        self._are_checked = asyncio.Event()
        self._backlog: list[str] = []
        self._listings: list[str] = []
        self._first_lines = FirstLines(wire.reading, self._answer)

    def stop(self) -> None:
        """The real server is ready, and from now on answers everything."""
        self._first_lines.stop()

    async def checked(self) -> None:
        if self._unchecked:
            await self._are_checked.wait()

    async def requests(self, later: AsyncIterable[str]) -> AsyncGenerator[str]:
        """All that the client has sent, and then what it sends."""
        # Listings last, so that a client that asked to hear of changes is listening by then.
        for line in (*self._backlog, *self._listings):
            yield line
        self._backlog.clear()
        for line in await self._first_lines.rest():
            yield line
        if not self._first_lines.has_ended:
            async for line in later:
                yield line
        await self.checked()  # The end of input would cancel the check.

    def is_for_client(self, line: str) -> bool:
        """Look at a message from the real server. False if the client has had it already."""
        if not self._unchecked or (message := json.loads(line)).get("id") not in self._unchecked:
            return True
        self.were_wrong |= message.get("result") != self._unchecked.pop(message["id"])
        if not self._unchecked:
            self._are_checked.set()
        return False

    def _answer(self, line: str) -> None:
        queue = self._backlog
        with suppress(ValueError, LookupError, AttributeError, TypeError, RecursionError, OSError):
            request = json.loads(line)
            result = self._saved[self._opening.key_of(request) or ""]
            reply = {"jsonrpc": "2.0", "id": request["id"], "result": result}
            _write(self._wire.writing, json.dumps(reply).encode() + b"\n")
            # Under an id of our own, since the client may now use its id again.
            request["id"] = f"teamport-replay-{len(self._unchecked)}"
            self._unchecked[request["id"]], line = result, json.dumps(request)
            if request["method"] == LIST:
                self.were_listed, queue = True, self._listings
        queue.append(line)


def _write(descriptor: int, line: bytes) -> None:
    unsent = memoryview(line)
    while unsent:
        try:
            unsent = unsent[os.write(descriptor, unsent) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
