"""The one result that every tool returns, and the schema that describes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, TypedDict, get_args
from urllib.parse import quote, unquote

from teamport.core.questions import Question
from teamport.core.shapes import JsonObject
from teamport.core.task import Artifact, Status, Task

ARTIFACT_URI = "teamport://tasks/{task_id}/artifacts/{name}"


class Ran(TypedDict):
    """A tool call that may already have taken effect."""

    tool: str
    outcome: Literal["finished", "unknown"]


@dataclass(frozen=True)
class ApprovalRoute:
    """How a person's decision reaches a task when no form carries it."""

    command: str
    """The terminal command, with `{task_id}` where the id goes."""
    host_may_approve: bool
    has_card: bool = False


def task_result(
    task: Task,
    *,
    approvals: ApprovalRoute,
    ran: Sequence[Ran] = (),
    progress: str | None = None,
    after: int = 0,
) -> JsonObject:
    result = task_state(task, ran=ran)
    if task.status == "working":
        result["progress"] = progress or "Working."
        result["next"] = _wait(task, after, "Still running. Call this to keep waiting.")
    elif task.question:
        result["next"] = _how_to_answer(task, task.question, approvals, after)
    return result


def task_state(task: Task, *, ran: Sequence[Ran] = ()) -> JsonObject:
    """The result, without the parts that tell a model what to do next."""
    result: JsonObject = {"status": task.status, "task_id": task.id}
    if task.status == "completed":
        result["output"] = task.output
    elif task.question:
        result["question"] = _question(task.question)
    elif task.is_over:
        if task.error:
            result["error"] = task.error.model_dump()
        result["ran"] = list(ran)
    if task.artifacts:
        result["artifacts"] = [
            {"name": each.name, "mime_type": each.mime_type, "uri": artifact_uri(task, each)}
            for each in task.artifacts
        ]
    return result


def result_schema(output: JsonObject) -> JsonObject:
    """The schema of a result whose `output` has this one."""
    parts = {
        "status": {"type": "string", "enum": list(get_args(Status))},
        "task_id": {"type": "string"},
        "output": output,
        "progress": {"type": "string"},
        "question": {"type": "object", "description": "What to put to the user."},
        "next": {"type": "object", "description": "The call to make next, with a hint."},
        "error": {"type": "object", "description": "Why it failed: a code and a message."},
        "ran": _list_of_objects("Tools that may already have taken effect."),
        "artifacts": _list_of_objects("Files that it made, as resources."),
    }
    return {"type": "object", "properties": parts, "required": ["status", "task_id"]}


def task_summary(task: Task) -> JsonObject:
    return {
        "task_id": task.id,
        "tool": task.tool,
        "status": task.status,
        "created_at": timestamp(task.created_at),
        "updated_at": timestamp(task.updated_at),
    }


def artifact_uri(task: Task, artifact: Artifact) -> str:
    return ARTIFACT_URI.format(task_id=task.id, name=quote(artifact.name, safe=""))


def parse_artifact_uri(uri: str) -> tuple[str, str] | None:
    """The task id and the name in an artifact's URI."""
    match uri.split("/"):
        case ["teamport:", "", "tasks", task_id, "artifacts", name]:
            return task_id, unquote(name)
        case _:
            return None


def _question(question: Question) -> JsonObject:
    shown = {
        "id": question.id,
        "kind": question.kind,
        "message": question.message,
        "schema": question.answer_schema,
    }
    return shown | {"action": question.action} if question.action else shown


def _how_to_answer(
    task: Task, question: Question, approvals: ApprovalRoute, after: int
) -> JsonObject:
    ids = {"task_id": task.id, "question_id": question.id}
    if question.kind != "approval":
        hint = "Put the question to the user, then call this with their reply added as `answer`."
        return {"tool": "answer_task", "arguments": ids, "hint": hint}
    if approvals.host_may_approve:
        hint = "Show the user the action, then call this with their decision added as `approved`."
        if approvals.has_card:
            hint += " If they decide on the task's card instead, call wait_task."
        return {
            "tool": "approve_task",
            "arguments": ids | {"action": question.action},
            "hint": hint,
        }
    command = approvals.command.replace("{task_id}", task.id)
    ask = (
        "Ask them to press Approve or Refuse on the task's card or, if they see none,"
        if approvals.has_card
        else "Show them the action, and ask them"
    )
    hint = f"Only the user can decide this. {ask} to run in a terminal: {command}"
    return _wait(task, after, f"{hint}\nOnce they have, call this.")


def _wait(task: Task, after: int, hint: str) -> JsonObject:
    # `after` only keeps the calls distinct: some hosts take identical calls for a loop.
    arguments = {"task_id": task.id, "after": after + 1}
    return {"tool": "wait_task", "arguments": arguments, "hint": hint}


def _list_of_objects(description: str) -> JsonObject:
    return {"type": "array", "items": {"type": "object"}, "description": description}


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
