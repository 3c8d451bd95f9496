"""The catalog: which agents are served, under which names, taking and giving what."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, Field
from pydantic_core import from_json, to_json

from teamport.core.arguments import Parameters
from teamport.core.errors import SetupError
from teamport.core.portable import fingerprint, portable_output
from teamport.core.shapes import JsonObject, Shape, TypeShape

Kind = Literal["task", "single_turn", "workflow", "chat"]

TASK_TOOL_NAMES = (
    "wait_task",
    "answer_task",
    "cancel_task",
    "list_tasks",
    "approve_task",
    "task_card",
)
_LONGEST_NAME = 48


class Goal(BaseModel):
    goal: str = Field(min_length=1, description="What the agent should achieve.")
    background: str | None = Field(None, description="Anything else that it should know.")


class Request(BaseModel):
    request: str = Field(min_length=1, description="What you want, in plain words.")


class Message(BaseModel):
    message: str = Field(min_length=1, description="What the user says.")
    conversation_id: str | None = Field(
        None, description="From an earlier reply, to go on with that conversation."
    )


class Edge(BaseModel):
    source: str
    target: str


class Reply(BaseModel):
    reply: str
    agent: str = Field(description="Who replied.")
    conversation_id: str = Field(description="Pass it with the next message.")
    handoffs: list[Edge]


class TextResult(BaseModel):
    result: str = Field(description="The agent's report.")


_REQUEST = Parameters(TypeShape(Request))
_DEFAULT_INPUTS: dict[Kind, Parameters] = {
    "task": Parameters(TypeShape(Goal)),
    "single_turn": _REQUEST,
    "workflow": _REQUEST,
    "chat": Parameters(TypeShape(Message)),
}
_VERBS: dict[Kind, str] = {
    "task": "request_task_",
    "single_turn": "",
    "workflow": "request_task_",
    "chat": "chat_",
}
_DEFAULT_OUTPUTS: dict[Kind, Shape] = {
    "task": TypeShape(TextResult),
    "single_turn": TypeShape(str),
    "workflow": TypeShape(Any),
    "chat": TypeShape(Reply),
}


@dataclass(frozen=True, kw_only=True)
class Tool:
    """One served agent, as callers see it."""

    team: str
    """The team's id in the store."""
    team_name: str
    prefix: str | None
    agent: str
    kind: Kind
    description: str
    input_shape: Shape | None
    output_shape: Shape | None

    @property
    def prefixed_agent(self) -> str:
        return f"{self.prefix}_{self.agent}" if self.prefix else self.agent

    @cached_property
    def name(self) -> str:
        return _portable(_VERBS[self.kind] + self.prefixed_agent)

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.input_shape) if self.input_shape else _DEFAULT_INPUTS[self.kind]

    @property
    def output(self) -> Shape:
        return self.output_shape or _DEFAULT_OUTPUTS[self.kind]

    @cached_property
    def output_schema(self) -> JsonObject:
        """As published."""
        return portable_output(self.output.emits)

    @cached_property
    def contract(self) -> str:
        """Changes when the agent's mode or schemas do, but not with their wording."""
        schemas = fingerprint(self.parameters.schema, self.output_schema)
        return hashlib.sha256(self.kind.encode() + schemas).hexdigest()[:16]

    @property
    def takes_plain_text(self) -> bool:
        return self.parameters is _REQUEST

    def opening(self, arguments: JsonObject) -> str:
        """Check a call's arguments, and return the message that the agent starts from."""
        value = self.parameters.parse(arguments, tool=self.name)
        if self.takes_plain_text:
            return value["request"]
        if self.kind == "chat":
            return value["message"]
        if self.kind == "workflow":
            # A workflow validates its input itself, and validators must not compound.
            value = self.parameters.unwrap(arguments)
        elif self.input_shape is None and value["background"] is None:
            del value["background"]
        return to_json(value).decode()

    def as_text(self, arguments: JsonObject) -> str:
        """What a handoff rule is shown: the words of an untyped call, else its arguments."""
        if self.input_shape:
            return to_json(arguments).decode()
        return "\n\n".join(filter(None, map(arguments.get, self.parameters.schema["properties"])))

    def as_arguments(self, text: str) -> Any:
        """The reverse of `as_text`, still unchecked. Raises `ValueError`."""
        return (
            from_json(text) if self.input_shape else {self.parameters.schema["required"][0]: text}
        )


def build_catalog(
    tools: Iterable[Tool], *, only: Sequence[str] = (), exclude: Sequence[str] = ()
) -> dict[str, Tool]:
    """Choose the tools to serve, by name. Raises `SetupError` on a clash or an unknown choice."""
    tools = list(tools)
    for option, names in (("--only", only), ("--exclude", exclude)):
        for name in names:
            if not any(_goes_by(tool, [name]) for tool in tools):
                agents = ", ".join(tool.prefixed_agent for tool in tools)
                raise SetupError(f"{option} names '{name}', but the agents are: {agents}.")

    catalog: dict[str, Tool] = {}
    for tool in tools:
        if (not only or _goes_by(tool, only)) and not _goes_by(tool, exclude):
            _check_name_is_free(tool, catalog.get(tool.name))
            catalog[tool.name] = tool
    if not catalog:
        raise SetupError("--only and --exclude leave no agent to serve.")
    return catalog


def _goes_by(tool: Tool, names: Sequence[str]) -> bool:
    return any(name in (tool.agent, tool.prefixed_agent, tool.name) for name in names)


def _check_name_is_free(tool: Tool, rival: Tool | None) -> None:
    ours = f"agent '{tool.agent}' of team '{tool.team_name}'"
    prefix_it = f"Put a prefix before its target: {tool.team_name}=TARGET."
    if tool.name in TASK_TOOL_NAMES:
        raise SetupError(f"The {ours} would hide teamport's own tool '{tool.name}'. {prefix_it}")
    if rival:
        remedy = "Rename one of them." if rival.team == tool.team else prefix_it
        raise SetupError(
            f"The agent '{rival.agent}' of team '{rival.team_name}' and the {ours} "
            f"would both be the tool '{tool.name}'. {remedy}"
        )


def _portable(name: str) -> str:
    """Keep a name that hosts take. Mend any other, with a digest that keeps it unique."""
    mended = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if mended == name and len(name) <= _LONGEST_NAME:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    return f"{mended[: _LONGEST_NAME - len(digest) - 1]}_{digest}"
