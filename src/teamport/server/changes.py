"""Tells clients that the list of tools has changed, in both protocol eras."""

from typing import Any
from weakref import WeakKeyDictionary

from mcp import ServerSession
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from typing_extensions import override

from teamport.server.forms import Context, OpenForms


class Changes:
    def __init__(self) -> None:
        self._bus = InMemorySubscriptionBus()
        self.listen = ListenHandler(self._bus)
        """On 2026-07-28, a client asks to be told."""
        self._older: WeakKeyDictionary[OpenForms, ServerSession] = WeakKeyDictionary()

    def remember(self, context: Context) -> None:
        """Up to 2025-11-25, every connection that has seen the list is told."""
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            self._older[context.lifespan_context] = context.session

    async def announce(self) -> None:
        await self._bus.publish(ToolsListChanged())
        for session in list(self._older.values()):
            await session.send_tool_list_changed()


class ChangingServer(Server[OpenForms]):
    """Says in the handshake that its tools may change."""

    @override
    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))
