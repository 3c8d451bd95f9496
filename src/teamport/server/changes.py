"""Tells clients that the list of tools has changed, in both protocol eras."""

from mcp.server.connection import Connection
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from teamport.server.connections import Context, connection_of


class Changes:
    def __init__(self) -> None:
        self._bus = InMemorySubscriptionBus()
        self.listen = ListenHandler(self._bus)
        """On 2026-07-28, a client asks to be told."""
        self._older: set[Connection] = set()

    def remember(self, context: Context) -> None:
        """Up to 2025-11-25, every connection that has seen the list is told."""
        connection = connection_of(context)
        if not (context.protocol_version in MODERN_PROTOCOL_VERSIONS or connection in self._older):
            self._older.add(connection)
            connection.exit_stack.callback(self._older.remove, connection)

    async def announce(self) -> None:
        await self._bus.publish(ToolsListChanged())
        for connection in list(self._older):
            await connection.send_tool_list_changed()
