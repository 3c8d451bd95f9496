"""Serve Google ADK agent teams as typed MCP tools.

Exports load on first use, so that importing this package costs nothing and changes nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from teamport.adk.handoff_rules import Handoff, HandoffData, HandoffEvent
    from teamport.adk.handoffs import Handoffs
    from teamport.adk.mounting import mount, mount_team
    from teamport.core.errors import (
        HandoffError,
        RefusedError,
        SetupError,
        StoreError,
        TeamportError,
    )
    from teamport.core.repeatable import repeatable
    from teamport.team_server import TeamServer

__all__ = [
    "Handoff",
    "HandoffData",
    "HandoffError",
    "HandoffEvent",
    "Handoffs",
    "RefusedError",
    "SetupError",
    "StoreError",
    "TeamServer",
    "TeamportError",
    "mount",
    "mount_team",
    "repeatable",
]

_HOMES = {
    "Handoff": "teamport.adk.handoff_rules",
    "HandoffData": "teamport.adk.handoff_rules",
    "HandoffError": "teamport.core.errors",
    "HandoffEvent": "teamport.adk.handoff_rules",
    "Handoffs": "teamport.adk.handoffs",
    "RefusedError": "teamport.core.errors",
    "SetupError": "teamport.core.errors",
    "StoreError": "teamport.core.errors",
    "TeamServer": "teamport.team_server",
    "TeamportError": "teamport.core.errors",
    "mount": "teamport.adk.mounting",
    "mount_team": "teamport.adk.mounting",
    "repeatable": "teamport.core.repeatable",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
