"""Reads where a task stands from its session's events and its answers, and so what comes next.

It looks at nothing else, so a process that picks a task up reaches the same verdict as the one
that ran it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from google.adk import Event
from google.genai import types
from pydantic_core import to_json

from teamport.adk import internals, pauses
from teamport.adk.events import (
    FAILED,
    MOUNT,
    STAND_IN,
    WORKFLOW_END,
    is_reply,
    marked,
    text_of,
    user_message,
)
from teamport.core.catalog import Tool
from teamport.core.errors import MismatchError
from teamport.core.questions import Question
from teamport.core.shapes import JsonObject
from teamport.core.task import Completion, Failure, Outcome, Task


@dataclass(frozen=True)
class Send:
    message: types.Content
    before: Sequence[Event] = ()
    """More answers, to be put in the session ahead of it."""


@dataclass(frozen=True)
class Repair:
    """The output is not valid: tell the model why."""

    problem: str
    request: str


@dataclass(frozen=True)
class Resume:
    """The last run was cut short."""


Move = Outcome | Send | Repair | Resume


@dataclass(frozen=True)
class Reader:
    tool: Tool
    finish_key: str | None
    """The argument of `finish_task` that holds an output that is no object."""
    delegates: frozenset[str]
    """The agents below it that are called like tools."""
    task_agents: frozenset[str]
    resumes_one_branch: bool
    """Given an answer, ADK runs only the branch of a ParallelAgent that asked."""

    def own_events(self, events: Sequence[Event], task: Task) -> Sequence[Event]:
        return events

    def next_move(self, events: Sequence[Event], task: Task, *, run_has_ended: bool) -> Move:
        said = [event for event in events if event.content and event.content.parts]
        if outcome := marked_failure(events) or self._mounted(said):
            return outcome
        if said and marked(said[-1], STAND_IN):
            return self._stand_in(said[-1])
        if self.tool.kind == "workflow" and marked(events[-1], WORKFLOW_END):
            return self._workflow_output(events)
        if self.tool.kind == "task" and (outcome := self._finish(said)):
            return outcome
        if waiting := self._awaited_calls(events, task) or _awaited_text(events, task):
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

    def _awaited_calls(self, events: Sequence[Event], task: Task) -> Outcome | Send | None:
        return awaited_calls(events, task, one_branch_at_a_time=self.resumes_one_branch)

    def _mounted(self, said: Sequence[Event]) -> Outcome | None:
        """The served agent may itself be a mount, which has validated its own output."""
        for event in reversed(said):
            if event.author == self.tool.agent and (state := cast(Any, marked(event, MOUNT))):
                if "error" in state:
                    return Failure(code="remote_error", message=state["error"])
                return Completion(state["output"]) if "output" in state else None
        return None

    def _finish(self, said: Sequence[Event]) -> Outcome | None:
        """The output of the agent's accepted `finish_task`, from the call's own arguments.

        ADK's `event.output` has lost aliases, defaults and JSON types by then.
        """
        for event in said:
            if event.author == self.tool.agent and _has_finished(event):
                if event.actions.requested_tool_confirmations:
                    return invalid("it finished before a tool that it called was allowed to run")
                arguments = _finish_arguments(event, said)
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
        last = next((e for e in reversed(events) if is_reply(e) or _has_finished(e)), None)
        if pauses.open_questions(events) or (
            last and last.author in self.task_agents and is_reply(last)
        ):
            return invalid(
                "a task agent asked a question in a place where ADK cannot wait for the answer, "
                "such as a SequentialAgent or a parallel worker. Make it a node of a Workflow"
            )
        if tool := pauses.approved_but_not_run(events):
            message = f"ADK ended the workflow without making the approved call to {tool}."
            return Failure(code="agent_error", message=message)
        outputs = (_root_output(event) for event in reversed(events))
        output = next((value for value in outputs if value is not None), None)
        if output is None and last:
            output = text_of(last.content) if is_reply(last) else _finish_arguments(last, events)
        if output is None:
            return invalid("it ended with neither an output nor any text")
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


def marked_failure(events: Sequence[Event]) -> Failure | None:
    failure = next(filter(None, (marked(event, FAILED) for event in events)), None)
    return Failure.model_validate(failure) if failure else None


def awaited_calls(
    events: Sequence[Event], task: Task, *, one_branch_at_a_time: bool
) -> Outcome | Send | None:
    """The first open question or, once they all have answers, the messages that carry those."""
    calls = pauses.unanswered_calls(events)
    if any(call.name == internals.REQUEST_CREDENTIAL for _, call in calls):
        return Failure(
            code="sign_in_required",
            message="A tool asked for an interactive sign-in, and credentials never pass through "
            "a form or a model. Give the tool its credentials in the server's environment.",
        )
    # ADK shows a message to one branch only, and acts on approvals only if they came last.
    groups: dict[tuple[bool, str | None], tuple[Event, list[types.Part]]] = {}
    for event, call in calls:
        pause = pauses.call_pause(event, call, events)
        if (answer := task.answer_to(pause.question.id)) is None:
            return pause.question
        group = call.name == internals.REQUEST_CONFIRMATION, event.branch
        groups.setdefault(group, (event, []))[1].append(pause.reply(answer.value))
    answers = [
        Event(
            author="user",
            content=user_message(*parts),
            invocation_id=asked.invocation_id,
            branch=asked.branch,
            isolation_scope=asked.isolation_scope,
        )
        for _, (asked, parts) in sorted(groups.items(), key=lambda group: group[0][0])
    ]
    if one_branch_at_a_time:
        answers = [answer for answer in answers if answer.branch == answers[0].branch]
    return Send(answers[-1].content, answers[:-1]) if answers and answers[-1].content else None


def _awaited_text(events: Sequence[Event], task: Task) -> Question | Send | None:
    if (pause := pauses.text_pause(events)) is None:
        return None
    answer = task.answer_to(pause.question.id)
    return Send(user_message(pause.reply(answer.value))) if answer else pause.question


def _has_finished(event: Event) -> bool:
    return any(map(is_accepted_finish, event.get_function_responses()))


def _finish_arguments(finished: Event, events: Sequence[Event]) -> JsonObject:
    """What the `finish_task` that this event accepts was called with."""
    accepted = next(filter(is_accepted_finish, finished.get_function_responses()))
    earlier = reversed(events[: events.index(finished)])
    calls = (call for event in earlier for call in event.get_function_calls())
    return next(call.args or {} for call in calls if call.id == accepted.id)


def _root_output(event: Event) -> object:
    """The output of a whole workflow, as opposed to that of one of its nodes."""
    if marked(event, WORKFLOW_END):
        return cast(list[object], event.output)[0]
    return None if event.node_info.path else event.output


def _completion(conform: Callable[[Any], Any], value: object) -> Outcome:
    try:
        return Completion(conform(value))
    except MismatchError as error:
        return invalid(str(error))


def invalid(problem: str) -> Failure:
    return Failure(code="invalid_output", message=f"The agent's output is not valid: {problem}.")
