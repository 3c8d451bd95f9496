"""Opens an SDK client, in a chosen protocol version, to a server in memory or elsewhere."""

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

import anyio
from mcp import Client, ClientSession, StdioServerParameters, types
from mcp.client import MCPMessage, SendNext, Transport
from mcp.server.lowlevel import Server
from mcp.shared.memory import MessageStream, create_client_server_memory_streams
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_MODERN_VERSION

from teamport.core.shapes import JsonObject


@dataclass(frozen=True)
class Form:
    message: str
    schema: JsonObject


OnForm = Callable[[Form], JsonObject | Awaitable[JsonObject | None] | None]
"""Fills a form in, or returns None to decline it."""


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    env: Mapping[str, str]
    cwd: str | None = None


def client_for(
    server: Server[Any] | Command | Transport,
    *,
    protocol: str | None = None,
    on_form: OnForm | None = None,
    on_message: Any = None,
) -> Client:
    """A client, not yet entered. With `on_form` it declares that it draws forms."""
    protocol = protocol or LATEST_MODERN_VERSION
    if protocol not in (*HANDSHAKE_PROTOCOL_VERSIONS, LATEST_MODERN_VERSION):
        known = ", ".join((*HANDSHAKE_PROTOCOL_VERSIONS, LATEST_MODERN_VERSION))
        raise ValueError(f"There is no protocol version {protocol!r}. Choose from: {known}.")

    async def propose_protocol(
        message: MCPMessage[ClientSession], call_next: SendNext
    ) -> JsonObject:
        # The SDK's handshake always proposes its newest version.
        if message.method == "initialize":
            message = replace(message, params={**message.params, "protocolVersion": protocol})
        return await call_next(message)

    async def fill(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        filled = None
        if on_form and isinstance(params, types.ElicitRequestFormParams):
            filled = on_form(Form(params.message, params.requested_schema))
            filled = await filled if inspect.isawaitable(filled) else filled
        return types.ElicitResult(action="decline" if filled is None else "accept", content=filled)

    if isinstance(server, Command):
        program, *arguments = server.words
        transport = StdioServerParameters(
            command=program, args=arguments, env=dict(server.env), cwd=server.cwd
        )
    else:
        transport = in_memory(server) if isinstance(server, Server) else server
    is_modern = protocol == LATEST_MODERN_VERSION
    return Client(
        transport,
        mode="auto" if is_modern else "legacy",
        middleware=None if is_modern else [propose_protocol],
        message_handler=on_message,
        elicitation_callback=fill if on_form else None,
    )


@asynccontextmanager
async def in_memory(server: Server[Any]) -> AsyncGenerator[MessageStream]:
    """Unlike the SDK's own shortcut, this carries real messages, as stdio would."""
    async with (
        create_client_server_memory_streams() as (ours, theirs),
        anyio.create_task_group() as group,
    ):
        group.start_soon(server.run, *theirs, server.create_initialization_options())
        try:
            yield ours
        finally:
            await ours[1].aclose()
