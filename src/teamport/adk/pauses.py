"""Finds what a session is waiting for, as questions, and words their answers as ADK wants them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

from google.adk import Event
from google.genai import types
from pydantic_core import to_json, to_jsonable_python

from teamport.adk import internals
from teamport.adk.events import ARGUMENTS, MOUNT, is_output, is_reply, marked, text_of
from teamport.core.questions import Question, describe_action
from teamport.core.shapes import JsonObject, is_json_schema

_TEXT_OR_OBJECT = {"anyOf": [{"type": "string"}, {"type": "object"}]}


@dataclass(frozen=True)
class Pause:
    question: Question
    reply: Callable[[Any], types.Part]
    """From a checked answer to the part that resumes the run."""


def unanswered_calls(events: Sequence[Event]) -> list[tuple[Event, types.FunctionCall]]:
    """The long-running calls that no user has answered. A tool's own response is only interim."""
    waiting: dict[str | None, tuple[Event, types.FunctionCall]] = {}
    for event in events:
        if event.long_running_tool_ids:
            for call in event.get_function_calls():
                if call.id in event.long_running_tool_ids:
                    waiting[call.id] = event, call
        elif waiting and event.author == "user":
            for response in event.get_function_responses():
                waiting.pop(response.id, None)
    return list(waiting.values())


def call_pause(event: Event, call: types.FunctionCall, events: Sequence[Event]) -> Pause:
    source, arguments = f"{event.id}/{call.id}", to_jsonable_python(call.args or {}, fallback=str)
    word: Callable[[Any], JsonObject] = _as_response
    if call.name == internals.REQUEST_CONFIRMATION:
        wanted, details = arguments["originalFunctionCall"], arguments["toolConfirmation"]
        real = cast(JsonObject, marked(event, ARGUMENTS) or {})
        action = wanted["name"], real.get(wanted["id"], wanted.get("args", {}))
        question, word = _approval(source, action, details.get("hint"), details.get("payload"))
    elif (call.id or "").startswith(internals.NODE_CONFIRMATION_ID_PREFIX):
        details = arguments["payload"]
        action, payload = (
            (details["tool_name"], details["args"]),
            details.get("confirmation_payload"),
        )
        question, word = _approval(source, action, arguments.get("message"), payload)
    elif call.name == internals.REQUEST_INPUT:
        question = _input(source, arguments, event)
    elif call.name == internals.GET_USER_CHOICE:
        question = _choice(source, arguments.get("options"), event)
    else:
        question = _long_running(source, call, events[events.index(event) :])

    def reply(answer: Any) -> types.Part:
        response = types.FunctionResponse(id=call.id, name=call.name, response=word(answer))
        return types.Part(function_response=response)

    return Pause(question, reply)


def text_pause(events: Sequence[Event]) -> Pause | None:
    """ADK gives a text answer to the task agent that spoke last."""
    asked = open_questions(events)
    last = next((e for e in reversed(events) if e.isolation_scope and e.content), None)
    if not asked or (last is not asked[-1] and last and last.author == "user"):
        return None  # Or another question has just had its answer, which must be heard first.
    question = Question.text(asked[-1].id, text_of(asked[-1].content).strip())
    return Pause(question, lambda answer: types.Part(text=answer))


def open_questions(events: Sequence[Event]) -> list[Event]:
    """A task agent asks by ending its turn with text. These have had no answer; oldest first."""
    last_said: dict[str, Event] = {}
    finished: set[str] = set()
    for event in events:
        if (scope := event.isolation_scope) and event.content and scope not in finished:
            last_said.pop(scope, None)
            last_said[scope] = event
            if internals.is_finish_task_terminal_fr(event):
                finished.add(scope)
    for event, _ in unanswered_calls(events):  # Its text only comments on the call that it awaits.
        last_said.pop(event.isolation_scope or "", None)
    # A single_turn agent shares the scope of the task that called it, but its text is output.
    return [event for event in last_said.values() if is_reply(event) and not is_output(event)]


def approved_but_not_run(events: Sequence[Event]) -> str | None:
    """The name of a tool that the user approved, and that ADK then never came back to."""
    wanted: dict[str | None, JsonObject] = {}
    approved: dict[str | None, str] = {}
    for event in events:
        for call in event.get_function_calls():
            if (
                call.name == internals.REQUEST_CONFIRMATION
                and call.args
                and not marked(event, MOUNT)
            ):
                wanted[call.id] = call.args["originalFunctionCall"]
        for response in event.get_function_responses():
            approved.pop(response.id, None)
            if (original := wanted.get(response.id)) and (response.response or {}).get("confirmed"):
                approved[original["id"]] = original["name"]
    return next(iter(approved.values()), None)


def _approval(
    source: str, action: tuple[str, JsonObject], hint: str | None, payload: object
) -> tuple[Question, Callable[[bool], JsonObject]]:
    # ADK's stock hints speak to programmers, of FunctionResponses.
    if not hint or hint.startswith("Please approve or reject the tool call"):
        hint = f"Approve this call to {action[0]}?"

    def word(approved: bool) -> JsonObject:
        # A yes is a yes to the payload as shown, which the tool may go on to read.
        shown = {"payload": payload} if approved and payload is not None else {}
        return {"confirmed": approved, **shown}

    return Question.approval(source, _paragraphs(hint, payload), describe_action(*action)), word


def _input(source: str, arguments: JsonObject, event: Event) -> Question:
    message = arguments.get("message") or text_of(event.content) or f"{event.author} needs input."
    message = _paragraphs(str(message), arguments.get("payload"))
    schema = arguments.get("response_schema")
    if isinstance(schema, dict):  # A model may have written it, so it may be no schema at all.
        internals.lowercase_schema_types(schema := cast(JsonObject, schema))
        if schema and is_json_schema(schema):
            return Question.typed(source, message, schema)
    return Question.text(source, message)


def _choice(source: str, options: object, event: Event) -> Question:
    message = text_of(event.content).strip() or "Choose one."
    if not options or not isinstance(options, list):
        return Question.text(source, _paragraphs(message, options or None))
    choices = list(dict.fromkeys(map(str, cast(list[object], options))))
    return Question.typed(source, message, {"type": "string", "enum": choices})


def _long_running(source: str, call: types.FunctionCall, since: Sequence[Event]) -> Question:
    def notes() -> Iterator[object]:
        for event in since:
            yield text_of(event.content).strip() or None
            for response in event.get_function_responses():
                if response.id == call.id:
                    yield response.response

    ask = f"What is the final result of {describe_action(call.name or '', call.args or {})}?"
    return Question.typed(source, _paragraphs(*notes(), ask), _TEXT_OR_OBJECT)


def _as_response(answer: Any) -> JsonObject:
    return cast(JsonObject, answer) if isinstance(answer, dict) else {"result": answer}


def _paragraphs(*values: object) -> str:
    return "\n\n".join(
        value if isinstance(value, str) else to_json(value, fallback=str).decode()
        for value in values
        if value is not None
    )
