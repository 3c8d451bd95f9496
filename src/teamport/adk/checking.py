"""Finds what would go wrong in a team, without calling a model."""

import os
import re
from collections.abc import Collection, Iterator

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.models import BaseLlm, Gemini

from teamport.adk.internals import FINISH_TASK_TOOL_NAME
from teamport.adk.mounted import MountedAgent
from teamport.adk.neighbours import source_files
from teamport.adk.team import Team, llm_agents, tools_of
from teamport.core.errors import RemoteError
from teamport.core.findings import Finding

_PLACEHOLDER = re.compile(r"\{+\s*((?:(?:app|user|temp):)?[A-Za-z_]\w*)\s*\}+")
_MODEL_CALLBACKS = ("before_model_callback", "after_model_callback")


def check_team(team: Team, seeded: Collection[str]) -> Iterator[Finding]:
    agents = list(llm_agents(team.root))
    sources = "".join(path.read_text(errors="replace") for path in source_files(team.folder))
    # A key that the code spells out as a string may well be written by a tool or a callback.
    known = {
        *seeded,
        *(each.output_key for each in agents),
        *re.findall(r"[\"']([\w:]+)[\"']", sources),
    }
    unusable_models: set[str] = set()
    for agent in agents:
        if isinstance(agent, MountedAgent):
            yield from _check_mount(agent)
            continue
        if (finding := _check_model(agent, team)) and finding.problem not in unusable_models:
            unusable_models.add(finding.problem)
            yield finding
        yield from _check_task_mode(agent)
        for name in _PLACEHOLDER.findall(
            agent.instruction if isinstance(agent.instruction, str) else ""
        ):
            if name not in known:
                yield Finding(
                    agent.name,
                    f"Its instruction needs the state key {{{name}}}, which nothing sets.",
                    f"Seed it with --initial-state, or make it optional: {{{name}?}}.",
                )
    for _, agent in team.agents:
        if isinstance(agent, BaseAgent):
            yield from _check_ancestors(agent)


def _check_model(agent: LlmAgent, team: Team) -> Finding | None:
    try:
        model = agent.canonical_model
    except (ValueError, ImportError) as error:
        first, *rest = filter(None, map(str.strip, str(error).splitlines()))
        remedy = " ".join(rest) or "Install its provider's package, or correct the model's name."
        return Finding(agent.name, f"Its model cannot be loaded. {first}", remedy)
    if (variables := _key_variables(model)) and not any(map(os.environ.get, variables)):
        place = team.env_file or team.folder / ".env"
        return Finding(
            agent.name, f"Its model needs {variables[0]}, which is not set.", f"Set it in {place}."
        )
    return None


def _key_variables(model: BaseLlm) -> tuple[str, ...]:
    """Any one of which lets this model be called. Empty if it needs none that we know of."""
    own = [getattr(model, name, None) for name in ("api_key", "base_url", "client")]
    if any(own) or type(model).__module__.partition(".")[0] != "google":
        return ()
    if isinstance(model, Gemini):
        return "GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_CLOUD_PROJECT"
    named = f"{type(model).__name__} {model.model.partition('/')[0]}".upper()
    return tuple(f"{maker}_API_KEY" for maker in ("OPENAI", "ANTHROPIC") if maker in named)


def _check_task_mode(agent: LlmAgent) -> Iterator[Finding]:
    if agent.mode != "task":
        return
    if FINISH_TASK_TOOL_NAME not in (getattr(tool, "name", None) for tool in tools_of(agent)):
        yield Finding(
            agent.name,
            "It is a task agent with no finish_task, so it can never finish.",
            "Pass mode='task' when the agent is made, and do not replace its tools afterwards.",
        )
    if (parent := agent.parent_agent) and not isinstance(parent, LlmAgent):
        yield Finding(
            agent.name,
            f"It is a task agent inside a {type(parent).__name__}, which does not wait for the "
            "answers to its questions.",
            f"Make {parent.name} a Workflow.",
        )


def _check_ancestors(agent: BaseAgent) -> Iterator[Finding]:
    ancestor = agent.parent_agent
    while ancestor:
        for name in (each for each in _MODEL_CALLBACKS if getattr(ancestor, each, None)):
            yield Finding(
                agent.name,
                f"When it is called directly, the {name} of {ancestor.name} does not run.",
                "If that is a guard, make it a plugin or a before_agent_callback.",
                level="warning",
            )
        ancestor = ancestor.parent_agent


def _check_mount(agent: MountedAgent) -> Iterator[Finding]:
    try:
        agent.remote.check(agent.contract)
    except RemoteError as error:
        yield Finding(agent.name, str(error), "Start its server, or mend the mount.")
