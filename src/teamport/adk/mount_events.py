"""The ADK events by which a mounted agent asks and ends, and the answers that come back."""

import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from google.adk import Event
from google.adk.tools.tool_confirmation import ToolConfirmation
from google.genai import types
from pydantic_core import from_json

from teamport.adk import internals
from teamport.adk.events import text_of
from teamport.core.questions import Question

NO_ANSWER: Any = object()


def says(text: str) -> Event:
    return Event(content=types.ModelContent(text))


def asks(question: Question, *, may_use_text: bool) -> Event:
    """ADK's own pause for this kind of question."""
    if question.kind == "text" and may_use_text:
        return says(question.message)
    call_id = f"adk-{uuid.uuid4()}"
    if question.action:
        tool, _, arguments = question.action.removesuffix(")").partition("(")
        name = internals.REQUEST_CONFIRMATION
        details = {
            "originalFunctionCall": {
                "id": f"{call_id}-remote",
                "name": tool,
                "args": from_json(arguments),
            },
            "toolConfirmation": {"hint": question.message, "confirmed": False},
        }
    else:
        name = internals.REQUEST_INPUT
        details = {"message": question.message, "response_schema": question.answer_schema}
    call = types.Part(function_call=types.FunctionCall(id=call_id, name=name, args=details))
    return Event(content=types.ModelContent([call]), long_running_tool_ids={call_id})


def answer_to(asked: Event, question: Question, later: Sequence[Event]) -> Any:
    """What the user replied, still unchecked, or `NO_ANSWER`. Nobody else's reply counts."""
    call_id = next(iter(asked.long_running_tool_ids or ()), None)
    for event in (each for each in later if each.author == "user"):
        is_heard = call_id is None and event.isolation_scope == asked.isolation_scope
        if is_heard and (text := text_of(event.content)):
            return text
        for response in event.get_function_responses():
            if response.id == call_id and call_id:
                return _unwrap(response.response or {}, question)
    return NO_ANSWER


def finishes(output: object, *, has_failed: bool) -> Iterator[Event]:
    """How a task agent ends: with a `finish_task` call, and its response."""
    call_id, name = f"adk-{uuid.uuid4()}", internals.FINISH_TASK_TOOL_NAME
    call = types.FunctionCall(id=call_id, name=name, args={"result": output})
    yield Event(content=types.ModelContent([types.Part(function_call=call)]))
    result = (
        internals.FINISH_TASK_ERROR_RESULT if has_failed else internals.FINISH_TASK_SUCCESS_RESULT
    )
    response = types.FunctionResponse(id=call_id, name=name, response={"result": result})
    event = Event(content=types.UserContent([types.Part(function_response=response)]))
    event.actions.skip_summarization = True
    yield event


def _unwrap(response: dict[str, Any], question: Question) -> Any:
    if question.kind == "approval":
        try:
            return ToolConfirmation.from_response_dict(response).confirmed
        except ValueError:
            return None
    is_wrapped = response.keys() == {"result"} and "result" not in question.answer_schema.get(
        "properties", ()
    )
    return response["result"] if is_wrapped else response
