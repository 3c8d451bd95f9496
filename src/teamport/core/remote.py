"""What a mount knows of a remote tool, and the steps of a call to it."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from teamport.core.catalog import Kind
from teamport.core.questions import Question
from teamport.core.shapes import JsonObject


class Contract(BaseModel, frozen=True):
    """A remote tool, as it describes itself. This is what `pin=` keeps."""

    tool: str
    agent: str
    description: str
    kind: Kind | None
    """Of the agent behind a teamport tool. None for any other."""
    input_schema: JsonObject
    output_schema: JsonObject | None
    is_repeatable: bool

    def drift(self, now: "Contract") -> list[str]:
        """Which of the parts that a caller relies on have changed."""
        parts = ("kind", "input_schema", "output_schema")
        return [part for part in parts if getattr(self, part) != getattr(now, part)]


@dataclass(frozen=True, kw_only=True)
class RemoteCall:
    contract: Contract
    arguments: JsonObject
    key: str
    """The same each time this call is sent or picked up, and never the same for another."""
    end_user: str
    conversation: str
    """The parent's session. An older server may keep one conversation for each connection."""


@dataclass(frozen=True)
class File:
    name: str
    mime_type: str
    data: bytes


@dataclass(frozen=True)
class Done:
    output: Any
    files: list[File] = field(default_factory=list[File])


@dataclass(frozen=True)
class Asks:
    question: Question
    handle: JsonObject
    """What it takes to get the answer to the same remote call. Stored in the parent's session."""
    files: list[File] = field(default_factory=list[File])


Step = Done | Asks
