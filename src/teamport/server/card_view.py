"""What the card is told about a task."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import cast

from pydantic_core import from_json, to_json

from teamport.core.catalog import Tool
from teamport.core.questions import describe_action
from teamport.core.results import Ran, task_state
from teamport.core.shapes import JsonObject
from teamport.core.task import Task
from teamport.core.timeline import timeline


def card_view(task: Task, tool: Tool | None, ran: Sequence[Ran]) -> JsonObject:
    """`tool` is None for a task whose agent is no longer served."""
    view: JsonObject = {
        "version": task.updated_at,
        "agent": task.agent,
        "kind": task.kind,
        "result": task_state(task, ran=ran),
        "timeline": list(map(asdict, timeline(task))),
        "usage": task.usage.model_dump(),
        "artifact_sizes": {artifact.name: artifact.size for artifact in task.artifacts},
    }
    if task.status == "completed":
        view["result"]["output"] = _exact(task.output)
        if tool and tool.contract == task.contract:
            view["output_schema"] = tool.output.emits
    if task.question and task.question.action:
        view["action"] = _action(task.question.action)
    return view


def _exact(value: object) -> object:
    """Integers that JavaScript would round, as text."""
    if isinstance(value, dict):
        return {name: _exact(each) for name, each in cast(JsonObject, value).items()}
    if isinstance(value, list):
        return list(map(_exact, cast(list[object], value)))
    return str(value) if isinstance(value, int) and abs(value) >= 2**53 else value


def _action(action: str) -> JsonObject:
    """The tool, and each argument's JSON: as text, since JavaScript would round a long number.

    A mount's action may be any words. Unless its parts say exactly the same, it is shown whole.
    """
    tool, _, rest = action.partition("(")
    with suppress(ValueError):
        arguments = from_json(rest.removesuffix(")"))
        if isinstance(arguments, dict) and describe_action(tool, cast(object, arguments)) == action:
            pairs = cast(JsonObject, arguments).items()
            return {
                "tool": tool,
                "arguments": [(name, to_json(value, indent=2).decode()) for name, value in pairs],
            }
    return {"tool": action, "arguments": []}
