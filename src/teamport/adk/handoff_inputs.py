"""What a handoff's target is given: where ADK keeps it, and how to put a filtered version there."""

import json
from collections.abc import Sequence
from typing import Any, cast

from google.adk import Event
from google.adk.agents import BaseAgent
from google.genai import types
from pydantic_core import from_json, to_json

from teamport.adk.events import text_of, user_message
from teamport.adk.handoff_rules import DeniedError, HandoffData
from teamport.adk.team import input_shape
from teamport.core.errors import MismatchError
from teamport.core.shapes import JsonObject


def arguments_as_text(target: BaseAgent, arguments: JsonObject) -> str:
    if target.input_schema is None and isinstance(request := arguments.get("request"), str):
        return request
    return to_json(arguments, fallback=str).decode()


def text_as_arguments(target: BaseAgent, data: HandoffData) -> JsonObject:
    """The arguments that a filter left, validated again. Raises `DeniedError`."""
    if (shape := input_shape(target)) is None:
        return {"request": data.input_text}
    try:
        shape.conform_json(data.input_text)
    except MismatchError as error:
        why = f"after its input_filter, the arguments are not valid: {error}"
        raise DeniedError(data.source_agent_name, data.target_agent_name, why) from None
    return cast(dict[str, Any], from_json(data.input_text))


def as_adk_words_it(arguments: JsonObject) -> str:
    """A task agent's first message, which ADK makes from the call that delegated to it."""
    return json.dumps(arguments, ensure_ascii=False)


def conversation(events: Sequence[Event]) -> list[types.Content]:
    """What has been said in the open, outside any delegation."""
    return [
        types.Content(role=event.content.role, parts=[types.Part(text=text)])
        for event in events
        if event.content and not (event.branch or event.isolation_scope)
        if (text := text_of(event.content))
    ]


def find_input(contents: Sequence[types.Content], text: str) -> int | None:
    """The place of the last user message that says this."""
    places = (i for i, each in enumerate(contents) if each.role == "user" and text_of(each) == text)
    return max(places, default=None)


def split_turn(
    contents: list[types.Content], input_text: str
) -> tuple[list[types.Content], list[types.Part], list[types.Content]]:
    """Part a chat agent's request into its history, its input's files, and its own turn so far."""
    place = find_input(contents, input_text)
    own = len(contents)
    while own and (contents[own - 1].role == "model" or _is_tool_result(contents[own - 1])):
        own -= 1
    history = [each for i, each in enumerate(contents[:own]) if i != place]
    files = [] if place is None else [p for p in contents[place].parts or () if p.text is None]
    return history, files, contents[own:]


def with_task_input(
    contents: list[types.Content], original: str, data: HandoffData
) -> list[types.Content]:
    for place, content in enumerate(contents):
        first, *rest = content.parts or [types.Part()]
        if content.role == "user" and first.text == original:
            return [
                *contents[:place],
                *data.history,
                as_message(data, *rest),
                *contents[place + 1 :],
            ]
    return contents


def sees_history(agent: BaseAgent) -> bool:
    """ADK shows a single_turn agent the conversation only if it asks for that."""
    has_asked = "include_contents" in agent.model_fields_set
    mode = getattr(agent, "mode", None), getattr(agent, "include_contents", None)
    return has_asked and mode == ("single_turn", "default")


def last_user_message(events: Sequence[Event]) -> types.Content | None:
    from_user = (
        each for each in reversed(events) if each.author == "user" and not each.node_info.path
    )
    return next((each.content for each in from_user if text_of(each.content)), None)


def _is_tool_result(content: types.Content) -> bool:
    return any(part.function_response for part in content.parts or ())


def as_message(data: HandoffData, *files: types.Part) -> types.Content:
    return user_message(data.input_text, *files, *data.context_parts())
