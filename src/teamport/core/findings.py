"""What `teamport check` reports."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from pydantic_core import to_json

from teamport.core.catalog import Tool

_LARGEST_SCHEMA = 4000
"""Codex strips the detail from a tool's input schema at about this many bytes."""


@dataclass(frozen=True)
class Finding:
    subject: str
    problem: str
    remedy: str
    level: Literal["error", "warning"] = "error"


def check_tools(tools: Iterable[Tool]) -> Iterator[Finding]:
    for tool in tools:
        if not tool.description.strip():
            yield Finding(
                tool.agent,
                f"It has no description, so a host's model cannot tell when to call {tool.name}.",
                "Give the agent description=.",
            )
        if (size := len(to_json(tool.parameters.schema))) > _LARGEST_SCHEMA:
            yield Finding(
                tool.agent,
                f"Its input schema is too large: {size:,} bytes, and Codex strips one past about "
                f"{_LARGEST_SCHEMA:,}.",
                "Shorten its descriptions, or split the agent.",
            )
