"""Serve Google ADK agent teams as typed MCP tools.

Exports load on first use, so that importing this package costs nothing and changes nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from teamport.core.errors import RefusedError, SetupError, StoreError, TeamportError
    from teamport.team_server import TeamServer

__all__ = ["RefusedError", "SetupError", "StoreError", "TeamServer", "TeamportError"]

_HOMES = {
    "RefusedError": "teamport.core.errors",
    "SetupError": "teamport.core.errors",
    "StoreError": "teamport.core.errors",
    "TeamServer": "teamport.team_server",
    "TeamportError": "teamport.core.errors",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
