"""What happened in a task, in order. The card and `teamport tasks show` both print this."""

from dataclasses import dataclass
from typing import Literal

from pydantic_core import to_json

from teamport.core.questions import Answer, Via
from teamport.core.task import Status, StepKind, Task

_PLACES: dict[Via, str] = {
    "form": "in a form",
    "card": "on the card",
    "tool": "through the host",
    "terminal": "at a terminal",
}
_LONGEST_QUESTION = 80
_LONGEST_DETAIL = 500


@dataclass(frozen=True)
class Moment:
    at: float
    kind: StepKind | Status | Literal["started", "answered", "approved", "refused"]
    text: str
    detail: str | None = None


def timeline(task: Task) -> list[Moment]:
    middle = [Moment(step.at, step.kind, step.text) for step in task.steps]
    if task.steps and (lost := task.steps[0].number - 1):
        middle.insert(0, Moment(task.steps[0].at, "note", f"Earlier steps not kept: {lost:,}"))
    middle += map(_answered, task.answers)
    # The ends are not sorted with the rest: replicas' clocks may differ.
    moments = [Moment(task.created_at, "started", f"{task.agent} starts")]
    moments += sorted(middle, key=lambda moment: moment.at)
    if task.is_over:
        reason = f": {task.error.code}" if task.error else ""
        moments.append(Moment(task.updated_at, task.status, task.status.capitalize() + reason))
    return moments


def _answered(answer: Answer) -> Moment:
    who = (answer.by or "").partition("~")[0]  # The rest of an account's id is for machines.
    how = f"by {who} {_PLACES[answer.via]}" if who else _PLACES[answer.via]
    if answer.question.kind == "approval":
        kind = "approved" if answer.value else "refused"
        detail = _cut(answer.question.action or answer.question.message, _LONGEST_DETAIL)
    else:
        kind = "answered"
        asked = _cut(answer.question.message.partition("\n")[0], _LONGEST_QUESTION)
        said = answer.value if isinstance(answer.value, str) else to_json(answer.value).decode()
        detail = f"{asked} → {_cut(said, _LONGEST_DETAIL)}"
    return Moment(answer.at, kind, f"{kind.capitalize()} {how}", detail)


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}…"
