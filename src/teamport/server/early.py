"""Answers a client's opening requests while the team is still being imported.

It knows almost nothing of MCP, and does not wait for the SDK's import either. It repeats what the
real server said to the same requests last time. The real server then gets every request all the
same, so its session is as usual, and its answers show whether the early ones were right.

It is this that runs in a thread, so that the team is imported in the main one, as anywhere else.
"""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from teamport.server.first_lines import FirstLines
from teamport.server.wire import Wire

Answers = Mapping[str, Any]
"""Results, by the requests that led to them."""

_LIST = "tools/list"
_VERSION = "io.modelcontextprotocol/protocolVersion"
_REPLAY = "teamport-replay-"


class EarlyAnswers:
    def __init__(self, wire: Wire, saved: Answers, save: Callable[[Answers], None]) -> None:
        self._wire = wire
        self._answers = dict(saved)
        self._save = save
        self._handshake = ""
        self._is_opening = True
        self._awaited: dict[object, str] = {}
        """By id, the key of each request whose real answer is to be checked or saved."""
        self._heard: dict[str, Any] = {}
        """The real answers so far."""
        self._was_wrong = False
        self._is_checked = asyncio.Event()
        self._backlog: list[str] = []
        self._listings: list[str] = []
        self._first_lines = FirstLines(wire.reading, self._answer_early)

    def stop(self) -> None:
        """The real server is ready, and from now on answers everything."""
        self._first_lines.stop()
        if not self._awaited:
            self._is_checked.set()

    async def requests(self, later: AsyncIterable[str]) -> AsyncGenerator[str]:
        """All that the client has sent, and then what it sends."""
        # Listings last, so that a client that asked to hear of changes is listening by then.
        for line in (*self._backlog, *self._listings):
            yield line
        self._backlog.clear()
        for line in await self._first_lines.rest():
            yield self._noted(line)
        async for line in later:
            yield self._noted(line)
        await self._is_checked.wait()  # The end of input would cancel the check.

    def is_for_client(self, line: str) -> bool:
        """Look at a message from the real server. False if the client has had it already."""
        if not self._awaited:
            return True
        message = json.loads(line)
        if "method" in message or not (key := self._awaited.pop(message.get("id"), None)):
            return True
        is_replay = str(message["id"]).startswith(_REPLAY)
        self._compare(key, message.get("result"), was_sent=is_replay)
        if not self._awaited:
            self._is_checked.set()
        return not is_replay

    async def correct(self, announce: Callable[[], Awaitable[None]]) -> None:
        """Tell the client if what it was given has turned out to be wrong."""
        await self._is_checked.wait()
        if self._was_wrong:
            await announce()

    def _compare(self, key: str, result: object, *, was_sent: bool) -> None:
        if result is not None:
            self._heard[key] = result
        if result != self._answers.get(key):
            self._was_wrong |= was_sent
            # If one was wrong, so are those for other versions of the protocol.
            self._answers = ({} if key in self._answers else self._answers) | self._heard
            self._save(self._answers)

    def _noted(self, line: str) -> str:
        if self._is_opening and (found := self._opening_request(line)):
            key, request = found
            self._awaited[request["id"]] = key
        return line

    def _opening_request(self, line: str) -> tuple[str, dict[str, Any]] | None:
        """Its key and itself, if its answer depends only on the versions agreed so far."""
        with suppress(ValueError, LookupError, AttributeError, TypeError, RecursionError):
            request = json.loads(line)
            method, params = request["method"], request.get("params", {})
            self._is_opening &= not method.startswith("tools/")
            if method in ("initialize", "server/discover", _LIST) and "cursor" not in params:
                version = params.get("protocolVersion") or params.get("_meta", {}).get(_VERSION)
                key = f"{self._handshake}{method} {version}; "
                self._handshake = self._handshake if method == _LIST else key
                return (key, request) if type(request["id"]) in (int, str) else None
        return None

    def _answer_early(self, line: str) -> None:
        queue = self._backlog
        if found := self._opening_request(line):
            key, request = found
            if key in self._answers:
                reply = {"jsonrpc": "2.0", "id": request["id"], "result": self._answers[key]}
                with suppress(OSError), os.fdopen(self._wire.writing, "wb", closefd=False) as out:
                    out.write(json.dumps(reply).encode() + b"\n")
                # Under an id of our own, since the client may now use its id again.
                request["id"] = f"{_REPLAY}{len(self._awaited)}"
                line = json.dumps(request)
                queue = self._listings if request["method"] == _LIST else self._backlog
            self._awaited[request["id"]] = key
        queue.append(line)
