"""Carries what a handoff rule decided from the source's step to the target's."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from types import MappingProxyType

from google.adk import Context

from teamport.adk.handoff_rules import DeniedError, Handoff, HandoffData


@dataclass(frozen=True)
class Delivery:
    """What a typed target is to get, in place of what ADK would give it."""

    data: HandoffData
    rule: Handoff
    given: str
    """The input before the filter."""
    replaces: str | None = None
    """The text that ADK will show a task agent."""


_Place = tuple[str, str | None]
"""An agent's name, and the id of the call that delegated to it."""
_DELIVERIES: ContextVar[Mapping[_Place, Delivery | DeniedError]] = ContextVar(
    "teamport_deliveries", default=MappingProxyType({})
)


def deliver(place: _Place, delivery: Delivery | DeniedError) -> None:
    _DELIVERIES.set({**_DELIVERIES.get(), place: delivery})


def delivery_for(agent: str, context: Context) -> Delivery | DeniedError | None:
    """What a rule decided for the delegation that this agent is running under."""
    call_id = (context.branch or "").rpartition(f"{agent}@")[2]
    return _DELIVERIES.get().get((agent, call_id))


def deliveries() -> list[Delivery]:
    """Those of all the delegations that this agent is running under."""
    return [each for each in _DELIVERIES.get().values() if isinstance(each, Delivery)]
