"""Reads a descriptor in a thread until an event loop takes it over, losing nothing in between."""

import asyncio
import os
import select
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress


class FirstLines:
    def __init__(self, descriptor: int, on_line: Callable[[str], None]) -> None:
        self.has_ended = False
        """A terminal says so only once."""
        self._descriptor = descriptor
        self._on_line = on_line
        self._is_stopped = False
        self._lock = threading.Lock()
        self._rest = Future[list[str]]()
        self._rest.set_running_or_notify_cancel()
        threading.Thread(target=self._read, name=__name__, daemon=True).start()

    def stop(self) -> None:
        """Once this returns, `on_line` is called no more."""
        with self._lock:
            self._is_stopped = True

    async def rest(self) -> list[str]:
        """What the thread's last read brings, since that cannot be interrupted."""
        return await asyncio.wrap_future(self._rest)

    def _read(self) -> None:
        rest: list[str] = []
        for line in self._whole_lines():
            with self._lock:
                (rest.append if self._is_stopped else self._on_line)(line.decode(errors="replace"))
        self._rest.set_result(rest)

    def _whole_lines(self) -> Iterator[bytearray]:
        held = bytearray()
        with suppress(OSError):
            while (held or not self._is_stopped) and (chunk := self._next_chunk()):
                held += chunk
                if b"\n" in chunk:
                    *lines, held = held.split(b"\n")
                    yield from lines
        if held:
            yield held

    def _next_chunk(self) -> bytes:
        while True:
            try:
                chunk = os.read(self._descriptor, 1 << 16)
            except BlockingIOError:  # As when input and output are one socket.
                select.select([self._descriptor], [], [])
            else:
                self.has_ended = not chunk
                return chunk
