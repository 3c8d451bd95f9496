"""What a host's model reads: the server's instructions, and each tool's definition."""

from typing import Any

from mcp import types
from pydantic import BaseModel, Field, StrictBool

from teamport.core import meta
from teamport.core.arguments import Parameters
from teamport.core.catalog import Tool
from teamport.core.portable import ANY_VALUE
from teamport.core.results import result_schema
from teamport.core.shapes import TypeShape
from teamport.core.task import Status
from teamport.server import card

INSTRUCTIONS = """\
Each agent's tool starts a task and returns its `status`.
- completed: the result is in `output`.
- working: make the call in `next` until the status changes. Do not start the task again.
- input_required: put `question` to the user, never answer for them, then follow `next`. \
Only the user can approve an action.
- failed or cancelled: `ran` lists the tools that may already have taken effect.
Tasks outlive this connection, until {keep_days:g} days after their last change: \
list_tasks finds them."""


class OfTask(BaseModel):
    task_id: str


class OfQuestion(OfTask):
    question_id: str


class WaitTask(OfTask):
    after: int = Field(0, description="Pass the number that `next` gave.")


class AnswerTask(OfQuestion):
    answer: Any = Field(description="The user's reply, fitting the question's `schema`.")


class ApproveTask(OfQuestion):
    action: str = Field(description="The question's `action`, exactly.")
    approved: StrictBool = Field(description="The user's own decision.")


class ListTasks(BaseModel):
    status: Status | None = None
    cursor: str | None = Field(None, description="The `next_cursor` of the page before.")


TASK_TOOL_PARAMETERS = {
    "wait_task": Parameters(TypeShape(WaitTask)),
    "answer_task": Parameters(TypeShape(AnswerTask)),
    "cancel_task": Parameters(TypeShape(OfTask)),
    "list_tasks": Parameters(TypeShape(ListTasks)),
    "approve_task": Parameters(TypeShape(ApproveTask)),
}

_TASK_LIST = {
    "type": "object",
    "properties": {
        "tasks": {"type": "array", "items": {"type": "object"}},
        "next_cursor": {"type": "string"},
    },
    "required": ["tasks"],
}


def agent_tool(tool: Tool) -> types.Tool:
    description = tool.description or f"Runs the agent {tool.agent}."
    if tool.kind == "chat":
        description += " Talks with the whole team: relay its replies, and the user's messages."
    agent = {"name": tool.prefixed_agent, "kind": tool.kind, "description": tool.description}
    return types.Tool(
        name=tool.name,
        description=description,
        input_schema=tool.parameters.schema,
        output_schema=result_schema(tool.output_schema),
        _meta={meta.AGENT: agent, "ui": {"resourceUri": card.URI}},
    )


def task_tools(*, host_may_approve: bool) -> list[types.Tool]:
    tools = [
        _task_tool(
            "wait_task",
            "Wait for a task that is `working`. Returns when it ends or needs an answer, or "
            "`working` again after a while.",
            types.ToolAnnotations(destructive_hint=False, idempotent_hint=True),
        ),
        _task_tool(
            "answer_task",
            "Pass on the user's answer to a task's question, and wait for what follows. "
            "It cannot decide an approval.",
            types.ToolAnnotations(destructive_hint=False),
        ),
        _task_tool(
            "cancel_task",
            "Stop a task. `ran` lists the tools that may already have taken effect.",
            types.ToolAnnotations(idempotent_hint=True),
        ),
        _task_tool(
            "list_tasks",
            "List your tasks, newest first, to find one from an earlier conversation.",
            types.ToolAnnotations(read_only_hint=True),
        ),
    ]
    if host_may_approve:
        approve = _task_tool(
            "approve_task",
            "Pass on the user's decision on an approval, and wait for what follows. "
            "Call it only once they have seen the action and said yes or no.",
            types.ToolAnnotations(destructive_hint=True),
        )
        approve.meta = {"anthropic/requiresUserInteraction": True}
        tools.append(approve)
    return [*tools, card.DEFINITION]


def _task_tool(name: str, description: str, annotations: types.ToolAnnotations) -> types.Tool:
    return types.Tool(
        name=name,
        description=description,
        input_schema=TASK_TOOL_PARAMETERS[name].schema,
        output_schema=_TASK_LIST if name == "list_tasks" else result_schema(ANY_VALUE),
        annotations=annotations,
    )
