"""MCP over standard input and output, which must carry the protocol alone."""

import asyncio
import os
import stat
import sys
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Self

import anyio
from mcp.os.win32.utilities import rebind_std_handle_to_fd
from mcp.server.stdio import stdio_server

from teamport.server.app import McpServer


@dataclass(frozen=True)
class Wire:
    """The process's original standard input and output, as descriptors that only we hold."""

    reading: int
    writing: int

    @classmethod
    def claim(cls) -> Self:
        """From now on, whatever the team or its children print goes to standard error.

        The SDK does this only while it serves, which misses prints at import and at exit.
        """
        wire = cls(os.dup(0), os.dup(1))
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123 - a device, not a path
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        rebind_std_handle_to_fd(0)
        rebind_std_handle_to_fd(1)
        return wire


async def serve_stdio(server: McpServer, wire: Wire) -> None:
    """Serve until the client closes standard input."""
    async with _text_streams(wire) as (stdin, stdout), stdio_server(stdin, stdout) as streams:
        await server.run(*streams, server.create_initialization_options())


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
