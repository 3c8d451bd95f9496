"""Reads where a task stands from its session's events and its answers, and so what comes next.

It looks at nothing else, so a process that picks a task up reaches the same verdict as the one
that ran it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, cast

from google.adk import Event
from google.genai import types
from pydantic_core import to_json

from teamport.adk import internals, pauses
from teamport.adk.events import (
    FAILED,
    STAND_IN,
    WORKFLOW_END,
    is_reply,
    marked,
    text_of,
    user_message,
)
from teamport.core.catalog import Tool
from teamport.core.errors import MismatchError
from teamport.core.task import Completion, Failure, Outcome, Task


@dataclass(frozen=True)
class Send:
    message: types.Content


@dataclass(frozen=True)
class Repair:
    """The output is not valid: tell the model why."""

    problem: str
    request: str


@dataclass(frozen=True)
class Resume:
    """The last run was cut short."""


@dataclass(frozen=True)
class Reader:
    tool: Tool
    finish_key: str | None
    """The argument of `finish_task` that holds an output that is no object."""

    def next_move(
        self, events: Sequence[Event], task: Task, *, run_has_ended: bool
    ) -> Outcome | Send | Repair | Resume:
        said = [event for event in events if event.content and event.content.parts]
        if failure := next(filter(None, (marked(event, FAILED) for event in events)), None):
            return Failure.model_validate(failure)
        if said and marked(said[-1], STAND_IN):
            return self._stand_in(said[-1])
        if self.tool.kind == "workflow" and marked(events[-1], WORKFLOW_END):
            return self._workflow_output(events)
        if self.tool.kind == "task" and (outcome := self._finish(said)):
            return outcome
        if waiting := _waiting(events, task):
            return waiting
        if self.tool.kind == "single_turn" and said and (move := self._reply(said[-1])):
            return move
        if not run_has_ended:
            return Resume()
        if self.tool.kind == "workflow":
            return self._workflow_output(events)
        if self.tool.kind == "task":
            return Repair("it stopped without finishing", "Go on, and end by calling finish_task.")
        return Repair("it gave no reply", "Now give your final reply.")

    def parse_reply(self, text: str) -> Any:
        """A single_turn agent's output. Raises `MismatchError`."""
        if self.tool.output_shape is None:
            return text
        return self.tool.output_shape.conform_json(internals.strip_code_fence(text))

    def _finish(self, said: Sequence[Event]) -> Outcome | None:
        """The output of the agent's accepted `finish_task`, from the call's own arguments.

        ADK's `event.output` has lost aliases, defaults and JSON types by then.
        """
        calls: dict[str | None, types.FunctionCall] = {}
        for event in said:
            if event.author != self.tool.agent:
                continue
            calls.update({call.id: call for call in event.get_function_calls()})
            for response in filter(is_accepted_finish, event.get_function_responses()):
                if (
                    event.actions.requested_tool_confirmations
                    or event.actions.requested_auth_configs
                ):
                    return _invalid(
                        "it finished before a tool that it called had been allowed to run"
                    )
                arguments = calls[response.id].args or {}
                value = arguments.get(self.finish_key) if self.finish_key else arguments
                return _completion(self.tool.output.conform, value)
        return None

    def _reply(self, last: Event) -> Completion | Repair | None:
        if last.isolation_scope or last.branch or last.get_function_calls():
            return None  # It has more to do, or an agent that it delegated to spoke last.
        if is_reply(last):
            text = text_of(last.content)
        elif last.actions.artifact_delta and last.content and last.content.role == "model":
            text = "\n".join(last.actions.artifact_delta)  # It replied with files alone.
        elif last.actions.skip_summarization and (responses := last.get_function_responses()):
            result = responses[-1].response or {}
            value = result["result"] if result.keys() == {"result"} else result
            if value is None:
                return None
            text = value if isinstance(value, str) else to_json(value, fallback=str).decode()
        else:
            return None
        try:
            return Completion(self.parse_reply(text))
        except MismatchError as error:
            return Repair(str(error), "Reply again with the corrected JSON, and nothing around it.")

    def _stand_in(self, event: Event) -> Outcome:
        """A callback's reply is a refusal, unless it is a single_turn agent's valid output."""
        if self.tool.kind == "single_turn" and event.author == self.tool.agent:
            move = self._reply(event)
            if isinstance(move, Completion):
                return move
        return Failure(
            code="denied", message=text_of(event.content) or "The team refused the call."
        )

    def _workflow_output(self, events: Sequence[Event]) -> Outcome:
        outputs = (
            value for event in reversed(events) if (value := _root_output(event)) is not None
        )
        texts = (text_of(event.content) for event in reversed(events) if is_reply(event))
        if (output := next(chain(outputs, texts), None)) is None:
            return _invalid("it ended with neither an output nor any text")
        return _completion(self._conform, output)

    def _conform(self, value: object) -> Any:
        if isinstance(value, str):
            if not value.strip():
                raise MismatchError("it is empty")
            if self.tool.output.accepts.get("type", "string") != "string":
                return self.parse_reply(value)
        return self.tool.output.conform(value)


def is_accepted_finish(response: types.FunctionResponse) -> bool:
    return (
        response.name == internals.FINISH_TASK_TOOL_NAME
        and (response.response or {}).get("result") == internals.FINISH_TASK_SUCCESS_RESULT
    )


def _waiting(events: Sequence[Event], task: Task) -> Outcome | Send | None:
    """The first open question or, once they all have answers, the message that carries those."""
    calls = pauses.unanswered_calls(events)
    if any(call.name == internals.REQUEST_CREDENTIAL for _, call in calls):
        return Failure(
            code="sign_in_required",
            message="A tool asked for an interactive sign-in, and credentials never pass through "
            "a form or a model. Give the tool its credentials in the server's environment.",
        )
    open_pauses = [pauses.call_pause(event, call, events) for event, call in calls]
    if not open_pauses and (asked := pauses.text_pause(events)):
        open_pauses = [asked]
    replies: list[types.Part] = []
    for pause in open_pauses:
        if (answer := task.answer_to(pause.question.id)) is None:
            return pause.question
        replies.append(pause.reply(answer.value))
    return Send(user_message(*replies)) if replies else None


def _root_output(event: Event) -> object:
    """The output of a whole workflow, as opposed to that of one of its nodes."""
    if marked(event, WORKFLOW_END):
        return cast(list[object], event.output)[0]
    return None if event.node_info.path else event.output


def _completion(conform: Callable[[Any], Any], value: object) -> Outcome:
    try:
        return Completion(conform(value))
    except MismatchError as error:
        return _invalid(str(error))


def _invalid(problem: str) -> Failure:
    return Failure(code="invalid_output", message=f"The agent's output is not valid: {problem}.")
