"""Questions that a task waits on, and the check on their answers."""

import hashlib
from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import BaseModel
from pydantic_core import to_json

from teamport.core.errors import MismatchError, RefusedError
from teamport.core.shapes import JsonObject, SchemaShape

Via = Literal["form", "card", "tool", "terminal"]


class Question(BaseModel, frozen=True):
    id: str
    kind: Literal["text", "choice", "form", "approval"]
    message: str
    answer_schema: JsonObject
    action: str | None = None
    """For an approval: the tool and its real arguments."""

    @classmethod
    def text(cls, source: str, message: str) -> Self:
        return cls.typed(source, message, {"type": "string"})

    @classmethod
    def typed(cls, source: str, message: str, schema: JsonObject) -> Self:
        kind = "choice" if "enum" in schema else "text" if _is_text(schema) else "form"
        return cls(id=question_id(source), kind=kind, message=message, answer_schema=schema)

    @classmethod
    def approval(cls, source: str, message: str, action: str) -> Self:
        return cls(
            id=question_id(source),
            kind="approval",
            message=message,
            answer_schema={"type": "boolean"},
            action=action,
        )

    def check(self, answer: Any) -> Any:
        """Return the answer as the agent should get it. Raises `RefusedError`."""
        try:
            return self._conform(answer)
        except MismatchError as error:
            raise RefusedError(
                f"The answer does not fit the question: {error}. "
                f"Answer again, to this schema: {to_json(self.answer_schema).decode()}"
            ) from None

    def _conform(self, answer: Any) -> Any:
        if isinstance(answer, str) and not answer.strip():
            raise MismatchError("it is empty")
        if _is_text(self.answer_schema) and type(answer) in (int, float):
            answer = str(answer)
        shape = SchemaShape(self.answer_schema)
        if isinstance(answer, str) and self.kind != "approval" and not _is_text(self.answer_schema):
            # Terminals, flat forms and many models can only send a structure as its JSON.
            with suppress(MismatchError):
                return shape.conform_json(answer)
        return shape.conform(answer)


class Answer(BaseModel, frozen=True):
    question: Question
    value: Any
    via: Via
    by: str | None = None
    """Who gave it: the caller, or at a terminal the system's user."""
    at: float


def question_id(source: str) -> str:
    """The id of the question that `source` raises: the same in every process that finds it."""
    return "q" + hashlib.sha256(source.encode()).hexdigest()[:10]


def describe_action(tool: str, arguments: object) -> str:
    return f"{tool}({to_json(arguments, fallback=str, bytes_mode='base64').decode()})"


def _is_text(schema: JsonObject) -> bool:
    return schema.get("type") == "string"
