"""Which scopes a caller must hold to use a tool."""

from collections.abc import Collection, Iterable, Mapping

from teamport.core.catalog import Tool
from teamport.core.errors import SetupError

EVERY_AGENT = "*"

Needs = Mapping[tuple[str, str], frozenset[str]]
"""By the team and the agent that a tool, or a task, runs."""


def scopes_needed(
    rules: Mapping[str, Collection[str]], reach: Iterable[tuple[Tool, Collection[str]]]
) -> Needs:
    """A tool needs the scopes of every agent that it can reach, or it would be a way round them.

    Args:
        rules: The scopes of each agent that `--scopes` names.
        reach: Each tool, with the names of the agents below its own.

    Raises:
        SetupError: A rule names no agent, which would leave the one that was meant open.
    """
    needs: dict[tuple[str, str], frozenset[str]] = {}
    if not rules:
        return needs
    known: set[str] = set()
    for tool, below in reach:
        names = {EVERY_AGENT, tool.agent, *below}
        names |= {f"{tool.prefix}_{name}" for name in names if tool.prefix}
        needs[tool.team, tool.agent] = frozenset(s for name in names for s in rules.get(name, ()))
        known |= names
    if unknown := sorted(rules.keys() - known):
        agents = ", ".join(sorted(name for name in known if EVERY_AGENT not in name))
        raise SetupError(f"--scopes names '{unknown[0]}', but the agents are: {agents}.")
    return needs
