"""What we lean on in the MCP SDK beyond its public names, so that an upgrade fails here."""

import anyio
from mcp import types
from mcp.server.connection import Connection
from mcp.server.lowlevel import Server
from over_http import caller, hosted

from teamport.server.connections import connection_of


async def test_an_older_session_has_one_connection_which_unwinds_when_it_ends():
    seen, ended = [], anyio.Event()

    async def list_tools(context, params):
        seen.append(connection := connection_of(context))
        connection.exit_stack.callback(ended.set)
        return types.ListToolsResult(tools=[])

    async with hosted(Server("plain", on_list_tools=list_tools).streamable_http_app()) as origin:
        async with caller(f"{origin}/mcp", protocol="2025-11-25") as client:
            for _ in range(2):
                await client.mcp.session.list_tools()
            assert not ended.is_set()
        await ended.wait()
        async with caller(f"{origin}/mcp", protocol="2025-11-25") as client:
            await client.mcp.session.list_tools()
    first, again, anothers = seen
    assert isinstance(first, Connection)
    assert first is again is not anothers
