"""MCP over standard input and output."""

import asyncio
import os
import stat
import sys
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import Any, cast

import anyio
from mcp.server.stdio import stdio_server

from teamport.server.app import OpenServer
from teamport.server.early import EarlyAnswers
from teamport.server.rehearsal import keep_true
from teamport.server.wire import Wire


async def serve_stdio(server: OpenServer, wire: Wire, early: EarlyAnswers | None) -> None:
    """Serve until the client closes standard input."""
    if early:
        early.stop()
    async with _text_streams(wire) as (stdin, stdout), anyio.create_task_group() as group:
        if early:
            stdin, stdout = cast(Any, (early.requests(stdin), _Unrepeated(stdout, early)))
            group.start_soon(keep_true, early, server)
        async with stdio_server(stdin, stdout) as streams:
            await server.mcp.run(*streams, server.mcp.create_initialization_options())


class _Unrepeated:
    """Output that leaves out the answers which were given early."""

    def __init__(self, output: Any, early: EarlyAnswers) -> None:
        self._output = output
        self._early = early
        self.flush = output.flush

    async def write(self, text: str) -> None:
        if self._early.is_for_client(text):
            await self._output.write(text)


@asynccontextmanager
async def _text_streams(wire: Wire) -> AsyncGenerator[tuple[Any, Any]]:
    modes = [os.fstat(wire.reading).st_mode, os.fstat(wire.writing).st_mode]
    if sys.platform != "win32" and all(stat.S_ISFIFO(m) or stat.S_ISSOCK(m) for m in modes):
        pipes = _Pipes(wire)
        yield pipes, pipes
        return
    # Through threads, which is slower: the loop cannot watch files, or pipes on Windows.
    async with (
        await anyio.open_file(wire.reading, encoding="utf-8", errors="replace") as stdin,
        await anyio.open_file(wire.writing, "w", encoding="utf-8", newline="\n") as stdout,
    ):
        yield stdin, stdout


class _Pipes:
    """As much of a text file as the SDK uses, read and written on the event loop."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        os.set_blocking(wire.writing, False)

    async def __aiter__(self) -> AsyncGenerator[str]:
        reader = asyncio.StreamReader(limit=sys.maxsize)
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(self._wire.reading, "rb", 0)
        )
        try:
            async for line in reader:
                yield line.decode(errors="replace")
        finally:
            transport.close()

    async def write(self, text: str) -> None:
        unsent = memoryview(text.encode())
        while unsent:
            try:
                unsent = unsent[os.write(self._wire.writing, unsent) :]
            except BlockingIOError:
                await anyio.wait_writable(self._wire.writing)
            except ConnectionError:
                return  # The client has gone, and the end of its input stops the server.

    async def flush(self) -> None:
        """Nothing is buffered."""
