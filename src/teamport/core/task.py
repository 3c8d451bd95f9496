"""A task's life, as pure transitions: each takes the task and returns what it becomes.

    working -> input_required -> working -> ... -> completed | failed | cancelled

The one way back is from `cancelled`, for a task that stopped only because its call was dropped.
"""

import secrets
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from teamport.core.catalog import Kind
from teamport.core.errors import RefusedError
from teamport.core.questions import Answer, Question

Status = Literal["working", "input_required", "completed", "failed", "cancelled"]
ErrorCode = Literal[
    "invalid_output",
    "model_error",
    "agent_error",
    "remote_error",
    "denied",
    "limit",
    "sign_in_required",
    "team_changed",
    "internal",
]
StepKind = Literal["agent", "tool", "handoff", "rejected", "retry", "note"]
MOST_CRASHES = 5
MOST_STEPS = 200

RUNNING_TASK = ContextVar[str | None]("teamport_task", default=None)
"""The id of the task that this code is a part of, for the log."""


@dataclass(frozen=True)
class Completion:
    output: Any


class Failure(BaseModel, frozen=True):
    code: ErrorCode
    message: str


Outcome = Completion | Failure | Question
"""Where a run leaves its task: at its end, or at its next pause."""


class Artifact(BaseModel, frozen=True):
    name: str
    version: int
    mime_type: str
    size: int


class Usage(BaseModel):
    """What a task has spent, across all its pauses."""

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    invalid_finishes: int = 0
    running_seconds: float = 0


class Step(BaseModel, frozen=True):
    """Something that a task did, in words for its caller. Never a thought or an argument."""

    number: int
    """From 1, across all the task's pauses."""
    at: float
    kind: StepKind
    text: str


@dataclass(frozen=True)
class Progress:
    """All that a task has done and spent so far."""

    steps: tuple[Step, ...]
    usage: Usage
    artifacts: tuple[Artifact, ...]


class Task(BaseModel, frozen=True):
    id: str = Field(default_factory=lambda: secrets.token_hex(16))
    team: str
    caller: str
    account: str | None = None
    """Who signed in, if anyone did. One account may act for many callers."""
    tool: str
    agent: str
    kind: Kind
    contract: str
    """The tool's, when the task began."""
    conversation: str | None = None
    """For a chat message: the session that it shares with the others."""
    keep_seconds: float
    """After its last change. Its own, since servers with other settings may share the store."""
    created_at: float
    updated_at: float

    status: Status = "working"
    question: Question | None = None
    answers: tuple[Answer, ...] = ()
    output: Any = Field(default=None, exclude=True)
    """Stored apart from the rest, since it may be large."""
    error: Failure | None = None
    artifacts: tuple[Artifact, ...] = ()
    usage: Usage = Field(default_factory=Usage)
    steps: tuple[Step, ...] = ()
    """The last `MOST_STEPS`."""

    trace: dict[str, str] = {}
    """The trace of the call that last set it going."""
    worker: str | None = None
    """The process that is advancing it."""
    crashes: int = 0
    """How many workers have died on it since it last finished a step."""
    idempotency_key: str | None = None
    call_key: str | None = None
    """A digest of the call that started it, kept until the caller has received the task's id."""
    attendant: str | None = None
    """The process in which that call is waiting."""
    dropped: bool = False
    """Cancelled only because that call went away, so the same call may revive it."""

    @property
    def session(self) -> str:
        return self.conversation or self.id

    @property
    def is_working(self) -> bool:
        return self.status == "working"

    @property
    def is_over(self) -> bool:
        return self.status not in ("working", "input_required")

    def answer_to(self, question_id: str) -> Answer | None:
        return next((each for each in self.answers if each.question.id == question_id), None)

    def open_question(self, question_id: str) -> Question:
        """The question that the task waits on, which must be this one. Raises `RefusedError`."""
        if self.question and self.question.id == question_id:
            return self.question
        if self.answer_to(question_id):
            problem = "already has an answer, which stands"
        elif self.question:
            problem = f"is not open: the task waits on {self.question.id}"
        else:
            problem = f"is not open: the task is {self.status}"
        raise RefusedError(
            f"question_id {question_id[:64]!r} {problem}. Call wait_task to see where it is now."
        )

    def answered(self, answer: Answer, *, trace: dict[str, str] | None = None) -> Self:
        self.open_question(answer.question.id)
        answers = (*self.answers, answer)
        return self._with(
            status="working", question=None, answers=answers, trace=trace or self.trace
        )

    def claimed(self, worker: str, *, replacing: str | None) -> Self:
        """Give it to `worker`, unless another got there first or it keeps killing its workers."""
        if not self.is_working or self.worker != replacing:
            return self
        crashes = self.crashes + (replacing not in (None, worker))
        if crashes >= MOST_CRASHES:
            message = f"The server died {crashes} times in a row while it ran this task."
            failure = Failure(code="agent_error", message=message)
            return self._with(status="failed", error=failure, worker=None, crashes=crashes)
        return self._with(worker=worker, crashes=crashes)

    def released(self, worker: str | None) -> Self:
        """Take it from a worker that no longer runs it, unless another has it by now."""
        return self._with(worker=None) if self.worker == worker else self

    def progressed(self) -> Self:
        """It got past the step that it was at when its last worker died."""
        return self._with(crashes=0) if self.crashes else self

    def noted(self, progress: Progress) -> Self:
        return self._with(steps=progress.steps, usage=progress.usage, artifacts=progress.artifacts)

    def settled(self, outcome: Outcome | None, progress: Progress) -> Self:
        """Record how a run ended; None if it was stopped. A cancellation in the meantime stands."""
        task = self.noted(progress)._with(worker=None)
        match outcome if self.is_working else None:
            case Completion(output):
                return task._with(status="completed", output=output)
            case Failure() as failure:
                return task._with(status="failed", error=failure)
            case Question() as question:
                return task._with(status="input_required", question=question)
            case None:
                return task

    def cancelled(self) -> Self:
        if self.is_over and not self.dropped:
            return self
        return self._with(status="cancelled", question=None, dropped=False).announced()

    def announced(self) -> Self:
        """The caller now has its id, so an identical call means a new task."""
        return self._with(call_key=None, attendant=None) if self.call_key else self

    def abandoned(self) -> Self:
        """Its call went away. A caller who has the id can come back, so that task goes on."""
        if self.call_key is None:
            return self
        if self.is_working:
            return self._with(attendant=None, status="cancelled", dropped=True)
        return self._with(attendant=None)

    def rejoined(self, attendant: str) -> Self:
        """Its call came again."""
        task = self._with(status="working", dropped=False) if self.dropped else self
        return task._with(attendant=attendant) if task.call_key else task

    def _with(self, **changes: object) -> Self:
        return self.model_copy(update=changes)
