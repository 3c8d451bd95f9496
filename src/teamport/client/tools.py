"""Calls a teamport server's tools, and reads their results as plain data."""

from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, TypeVar

from mcp import Client, MCPError, types

from teamport.client.contents import read_file, text_in
from teamport.core.errors import RefusedError
from teamport.core.shapes import JsonObject

_T = TypeVar("_T")


class ToolClient:
    def __init__(self, mcp: Client) -> None:
        self.mcp = mcp
        """The SDK's own client, for anything else."""
        self.on_progress: Callable[[str], object] | None = None
        """Hears each step of the calls that follow."""

    async def call(self, tool: str, /, **arguments: Any) -> JsonObject:
        """Make one call and return its result, even a failed one. Raises `RefusedError`."""

        async def report(progress: float, total: float | None, message: str | None) -> None:
            if self.on_progress and message:
                self.on_progress(message)

        try:
            result = await self.mcp.call_tool(
                tool, arguments, progress_callback=report if self.on_progress else None
            )
        except MCPError as error:
            if error.code == types.INVALID_PARAMS:
                raise RefusedError(error.message) from None
            raise
        if result.structured_content is None:
            raise RefusedError(text_in(result))
        return result.structured_content

    async def settle(self, result: JsonObject) -> JsonObject:
        """Keep waiting for as long as the task is `working`."""
        while result.get("status") == "working":
            result = await self.call(result["next"]["tool"], **result["next"]["arguments"])
        return result

    async def read(self, uri: str) -> bytes:
        """The bytes of an artifact."""
        return (await read_file(self.mcp, uri, uri)).data


@asynccontextmanager
async def ungrouped(manager: AbstractAsyncContextManager[_T]) -> AsyncGenerator[_T]:
    """Let an error in the body come out as itself, not inside the SDK's exception groups."""
    raised: Exception | None = None
    async with manager as entered:
        try:
            yield entered
        except Exception as error:
            raised = error
    if raised:
        raise raised
