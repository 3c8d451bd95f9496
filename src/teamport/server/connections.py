"""What lasts as long as one client's connection, up to protocol 2025-11-25.

Over HTTP the SDK enters a server's lifespan once for all sessions. It has a `Connection` for this
job, but in mcp 2.4 a handler can reach that only by a private name, which is used here alone.
"""

from typing import Any

from mcp.server.connection import Connection
from mcp.server.context import ServerRequestContext

Context = ServerRequestContext[Any]


def connection_of(context: Context) -> Connection:
    """Its `state` keeps values between requests, and its `exit_stack` unwinds when it ends."""
    return context.session._connection  # pyright: ignore[reportPrivateUsage]
