"""Small readings of ADK events that several modules share."""

from collections.abc import Sequence

from google.adk import Event
from google.genai import types

# What an event may be marked as.
FAILED = "failed"
"""It ends its task, with the failure that the mark holds."""
STAND_IN = "stand_in"
"""A callback said it, in place of running the agent."""
TASK = "task"
"""The id of the chat message that it is part of."""
MOUNT = "mount"
"""How far a mounted agent's call has got."""
ARGUMENTS = "arguments"
"""For each call that it asks approval of: its arguments, as the team's callbacks left them."""
WORKFLOW_END = "workflow_end"
"""Its output is a list of one: the Workflow's."""

DIRECT_CALL = "teamport-direct-call"
"""The function call id that gates see, where no parent has made a call."""

_MARK = "teamport"


def text_of(content: types.Content | None) -> str:
    """What it says, without the model's thoughts."""
    parts = content.parts if content and content.parts else ()
    return "".join(part.text for part in parts if part.text and not part.thought)


def user_message(*parts: types.Part | str) -> types.Content:
    return types.Content(
        role="user", parts=[types.Part(text=p) if isinstance(p, str) else p for p in parts]
    )


def first_message(events: Sequence[Event]) -> types.Content | None:
    return next((event.content for event in events if event.author == "user"), None)


def is_reply(event: Event) -> bool:
    """Whether an agent ended its turn here with something to say."""
    return (
        event.author != "user"
        and bool(text_of(event.content).strip())
        and not event.get_function_calls()
        and not event.has_trailing_code_execution_result()
    )


def is_output(event: Event) -> bool:
    """Whether it is a result for a parent or the next node, rather than words for the user."""
    return event.output is not None or bool(event.node_info.message_as_output)


def delegating_call(
    events: Sequence[Event], agent: str, branch: str | None
) -> tuple[Event, types.FunctionCall] | None:
    """The call that an agent is running under. ADK ends its branch with `name@call_id`."""
    if branch:
        for event in reversed(events):
            for call in event.get_function_calls():
                if call.name == agent and branch.endswith(f"{agent}@{call.id}"):
                    return event, call
    return None


def as_metadata(note: str, value: object) -> dict[str, object]:
    return {f"{_MARK}:{note}": value}


def mark(event: Event, note: str, value: object = True) -> None:
    """Store something with an event that cannot be read from the event itself."""
    event.custom_metadata = (event.custom_metadata or {}) | as_metadata(note, value)


def marked(event: Event, note: str) -> object:
    return (event.custom_metadata or {}).get(f"{_MARK}:{note}")
