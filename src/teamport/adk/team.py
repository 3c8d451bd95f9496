"""A loaded team, and the tools that it offers."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.apps import App
from google.adk.tools import AgentTool
from google.adk.workflow import BaseNode, Workflow
from pydantic import PydanticUserError

from teamport.adk.internals import NodeTool, is_type_schema, schema_to_json_schema
from teamport.core.catalog import Kind, Tool
from teamport.core.errors import SetupError
from teamport.core.shapes import SchemaShape, Shape, TypeShape

_Node = TypeVar("_Node", bound=BaseNode)
_TYPED_MODES = ("task", "single_turn")


class HasShapes:
    """An agent whose real schemas are not the ones that it shows ADK."""

    @property
    def input_shape(self) -> Shape | None:
        raise NotImplementedError

    @property
    def output_shape(self) -> Shape | None:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Team:
    app: App
    root: BaseNode
    id: str
    """Whose tasks and state these are, in the store."""
    folder: Path
    prefix: str | None = None
    env_file: Path | None = None
    variables: tuple[str, ...] = ()
    """The names that its `.env` put in the environment."""

    @classmethod
    def of(
        cls,
        value: object,
        *,
        location: Path,
        name: str | None = None,
        prefix: str | None = None,
        env_file: Path | None = None,
    ) -> "Team":
        """Wrap an App, an agent, a Workflow or a builder of one. Raises `SetupError`."""
        if not isinstance(value, App | BaseNode) and callable(build := getattr(value, "build", 0)):
            value = build()
        if isinstance(value, BaseNode):
            value = App(name=_app_name(name or value.name), root_agent=value)
        if not isinstance(value, App) or value.root_agent is None:
            raise SetupError(
                f"The team in {location} is a {type(value).__name__}. "
                "It must be an ADK App, an agent or a Workflow."
            )
        return cls(
            app=value,
            root=value.root_agent,
            id=f"{value.name}-{hashlib.sha256(bytes(location)).hexdigest()[:12]}",
            folder=location if location.is_dir() else location.parent,
            prefix=prefix,
            env_file=env_file,
        )

    @cached_property
    def agents(self) -> list[tuple[Tool, BaseNode]]:
        """Each agent that can be served, with the tool that it becomes."""
        return [(self._describe(agent, kind), agent) for agent, kind in _servable(self.root)]

    def _describe(self, agent: BaseNode, kind: Kind) -> Tool:
        try:
            tool = Tool(
                team=self.id,
                team_name=self.app.name,
                prefix=self.prefix,
                agent=agent.name,
                kind=kind,
                description=agent.description,
                input_shape=None if kind == "chat" else input_shape(agent),
                output_shape=None if kind == "chat" else output_shape(agent),
            )
            _ = tool.contract  # Fail now, not at the first listing.
        except PydanticUserError as error:
            raise SetupError(
                f"A schema of the agent '{agent.name}' in {self.folder} has no JSON form: "
                f"{error.message.splitlines()[0]} Give its fields JSON types."
            ) from error
        return tool


def with_team_id(teams: Sequence[Team], team_id: str | None) -> list[Team]:
    """Apply --team-id. Several teams share it, each under its prefix or its name."""
    if team_id is None:
        return list(teams)
    if len(teams) == 1:
        return [replace(teams[0], id=team_id)]
    renamed = [replace(team, id=f"{team_id}.{team.prefix or team.app.name}") for team in teams]
    if len({team.id for team in renamed}) < len(renamed):
        raise SetupError(
            "Two teams have one name, so --team-id would mix their tasks. "
            "Put a prefix before the target of one: PREFIX=TARGET."
        )
    return renamed


def tools_of(agent: LlmAgent) -> list[object]:
    return agent.tools  # pyright: ignore - ADK types a tool as a bare Callable


def family_of(node: _Node) -> Iterator[_Node | BaseAgent]:
    """A node, and its sub-agents at every depth."""
    yield node
    for child in node.sub_agents if isinstance(node, BaseAgent) else ():
        yield from family_of(child)


def llm_agents(node: BaseNode | None) -> Iterator[LlmAgent]:
    """Every LlmAgent at or below a node, however it is reached."""
    children: list[BaseNode] = []
    if isinstance(node, LlmAgent):
        yield node
        tools = tools_of(node)
        children += [tool.agent for tool in tools if isinstance(tool, AgentTool)]
        children += [tool.node for tool in tools if isinstance(tool, NodeTool)]
    if isinstance(node, BaseAgent):
        children += node.sub_agents
    elif isinstance(node, Workflow) and node.graph:
        children += node.graph.nodes
    for child in {id(child): child for child in children}.values():
        yield from llm_agents(child)


def _servable(root: BaseNode) -> Iterator[tuple[BaseNode, Kind]]:
    if not isinstance(root, LlmAgent):
        yield root, "workflow"
        return
    if root.mode not in _TYPED_MODES:
        yield root, "chat"
    yield from _typed_agents(root)


def _typed_agents(agent: LlmAgent) -> Iterator[tuple[BaseNode, Kind]]:
    if agent.mode in _TYPED_MODES:
        yield agent, "task" if agent.mode == "task" else "single_turn"
    for child in agent.sub_agents:
        # Any other kind of agent orders its own steps, and they are not served alone.
        if isinstance(child, LlmAgent):
            yield from _typed_agents(child)


def delegates_of(root: BaseNode) -> frozenset[str]:
    """The names of the agents below this one that are called like tools."""
    below = ((top, agent) for top in llm_agents(root) for agent, _ in _typed_agents(top))
    return frozenset(agent.name for top, agent in below if agent is not top)


def input_shape(agent: BaseNode) -> Shape | None:
    return agent.input_shape if isinstance(agent, HasShapes) else _shape(agent.input_schema)


def output_shape(agent: BaseNode) -> Shape | None:
    return agent.output_shape if isinstance(agent, HasShapes) else _shape(agent.output_schema)


def _shape(schema: Any) -> Shape | None:
    if schema is None:
        return None
    if is_type_schema(schema):
        return TypeShape(schema)
    return SchemaShape(schema_to_json_schema(schema))


def _app_name(name: str) -> str:
    """ADK is stricter about an app's name than about a folder's or an agent's."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return name if name[:1].isalpha() and name != "user" else f"team_{name}"
