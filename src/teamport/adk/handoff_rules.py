"""A rule for one edge of a team, and the check that a set of rules fits its team."""

import inspect
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from google.adk.agents import BaseAgent
from google.adk.agents.readonly_context import ReadonlyContext
from google.genai import types
from pydantic_core import to_json

from teamport.adk.team import family_of
from teamport.core.errors import HandoffError, TeamportError
from teamport.core.shapes import JsonObject

logger = logging.getLogger(__name__)

DENIAL = "The handoff was denied"
"""How the message of each denial starts."""


@dataclass
class HandoffData:
    """All that a target is about to get."""

    source_agent_name: str
    target_agent_name: str
    input_text: str
    """The request; for a typed target, its arguments as JSON."""
    history: list[types.Content] = field(default_factory=list[types.Content])
    """The conversation that it would see, besides the input."""
    context: dict[str, Any] = field(default_factory=dict[str, Any])
    """Anything more to show it."""

    def context_parts(self) -> list[types.Part]:
        if not self.context:
            return []
        shown = to_json(self.context, fallback=str).decode()
        return [types.Part(text=f"Context from {self.source_agent_name}: {shown}")]


@dataclass(frozen=True)
class HandoffEvent:
    source: str
    target: str
    allowed: bool
    reason: str | None = None
    """Why it was denied."""


class DeniedError(TeamportError):
    """A rule stops a handoff. Its text goes to the source's model, or to a direct caller."""

    def __init__(self, source: str, target: str, why: str) -> None:
        super().__init__(f"{DENIAL} ({source} to {target}): {why}.")


@dataclass(frozen=True, kw_only=True)
class Handoff:
    """A rule for handing work from `source` to `target`, each an agent or its name.

    Attributes:
        description: Tells the source's model when to make this handoff.
        condition: If it returns false, the handoff is skipped and the source carries on.
        input_filter: Redacts or enriches what the target gets.

    Both functions may be async. If either raises, the handoff is denied.
    """

    source: BaseAgent | str
    target: BaseAgent | str
    description: str | None = None
    condition: Callable[[ReadonlyContext, str], bool | Awaitable[bool]] | None = None
    input_filter: Callable[[HandoffData], HandoffData | Awaitable[HandoffData]] | None = None

    @property
    def edge(self) -> tuple[str, str]:
        return _name(self.source), _name(self.target)

    async def check(self, context: ReadonlyContext, input_text: str) -> None:
        """Raises `DeniedError`."""
        if self.condition and not await self._call(
            "condition", self.condition, context, input_text
        ):
            raise DeniedError(*self.edge, "its condition is not met")

    async def filter(self, input_text: str, history: Sequence[types.Content] = ()) -> HandoffData:
        """Raises `DeniedError`."""
        # Copies, because the originals share their parts with the session's events.
        data = HandoffData(*self.edge, input_text, [each.model_copy(deep=True) for each in history])
        if self.input_filter is None:
            return data
        filtered = await self._call("input_filter", self.input_filter, data)
        if not isinstance(filtered, HandoffData):
            raise DeniedError(*self.edge, "its input_filter returned no HandoffData")
        return filtered

    async def _call(self, role: str, function: Callable[..., Any], *arguments: object) -> object:
        try:
            result = function(*arguments)
            return await result if inspect.isawaitable(result) else result
        except Exception as error:
            logger.exception("The %s of the handoff from %s to %s raised", role, *self.edge)
            raise DeniedError(*self.edge, f"its {role} raised {type(error).__name__}") from error


def check_rules(rules: Sequence[Handoff], root: BaseAgent) -> None:
    """Raises `HandoffError` unless each rule names one real edge of this team."""
    everyone = list(family_of(root))
    agents = {agent.name: agent for agent in everyone}
    for name, count in Counter(agent.name for agent in everyone).items():
        if count > 1:
            is_shared = len({id(agent) for agent in everyone if agent.name == name}) == 1
            raise HandoffError(
                f"The agent '{name}' has a second parent. Give that one a clone with another name."
                if is_shared
                else f"Two agents are named '{name}', so no rule can tell them apart. Rename one."
            )
    for rule in rules:
        for end in (rule.source, rule.target):
            if _name(end) not in agents:
                raise HandoffError(
                    f"A handoff names '{_name(end)}', but the agents are: {', '.join(agents)}."
                )
        source, target = (agents[name] for name in rule.edge)
        parent = target.parent_agent
        if not (parent is source or source.parent_agent in (target, parent)) or source is target:
            raise HandoffError(
                f"'{source.name}' cannot hand off to '{target.name}', which is not its sub-agent, "
                "parent or peer, and an agent takes no second parent. Put the rule on a real edge."
            )


def _name(agent: BaseAgent | str) -> str:
    return agent if isinstance(agent, str) else agent.name


def is_denial(response: JsonObject | None) -> bool:
    return str((response or {}).get("error")).startswith(DENIAL)
