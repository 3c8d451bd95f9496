"""Small readings of ADK events that several modules share."""

from collections.abc import Sequence

from google.adk import Event
from google.genai import types

# What an event may be marked as.
FAILED = "failed"
"""It ends its task, with the failure that the mark holds."""
STAND_IN = "stand_in"
"""A callback said it, in place of running the agent."""
WORKFLOW_END = "workflow_end"
"""Its output is a list of one: the Workflow's."""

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


def mark(event: Event, note: str, value: object = True) -> None:
    """Store something with an event that cannot be read from the event itself."""
    event.custom_metadata = {**(event.custom_metadata or {}), f"{_MARK}:{note}": value}


def marked(event: Event, note: str) -> object:
    return (event.custom_metadata or {}).get(f"{_MARK}:{note}")
