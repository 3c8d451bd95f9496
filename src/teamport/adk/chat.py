"""Reads one message of a conversation. Its session also holds every message before it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from google.adk import Event
from typing_extensions import override

from teamport.adk import internals
from teamport.adk.events import TASK, is_output, is_reply, marked, text_of
from teamport.adk.handoff_rules import is_denial
from teamport.adk.reading import Move, Reader, Resume, invalid, marked_failure
from teamport.core.task import Completion, Task


@dataclass(frozen=True)
class ChatReader(Reader):
    @override
    def own_events(self, events: Sequence[Event], task: Task) -> Sequence[Event]:
        first = next((i for i, event in enumerate(events) if marked(event, TASK) == task.id), None)
        return () if first is None else events[first:]

    @override
    def next_move(self, events: Sequence[Event], task: Task, *, run_has_ended: bool) -> Move:
        if move := marked_failure(events) or self._awaited_calls(events, task):
            return move
        # A specialist's text question is simply the reply.
        replies = [event for event in events if is_reply(event) and not is_output(event)]
        if not run_has_ended and not _ends_with(replies, events):
            return Resume()
        if not replies:
            return invalid("the team ended its turn without a reply")
        return Completion(
            {
                "reply": "\n\n".join(text_of(event.content) for event in replies),
                "agent": replies[-1].author,
                "conversation_id": task.conversation,
                "handoffs": list(_handoffs(events, self.delegates)),
            }
        )


def closing_events(events: list[Event], root: str) -> list[Event]:
    """Close the calls that a failed or cancelled message left open, or ADK would take them up."""
    # ADK leaves them open if the last event could be a task agent's question, as a bad reply can.
    end = Event(author=root, invocation_id=events[-1].invocation_id)
    return internals.build_abort_events(
        [*events, end], invocation_id=end.invocation_id, root_agent_name=root, branch=None
    )


def _ends_with(replies: Sequence[Event], events: Sequence[Event]) -> bool:
    """Whether the last thing said was a reply, and no workflow may have steps to come."""
    said = [event for event in events if event.content]
    in_workflow = any(event.actions.agent_state is not None for event in events)
    return bool(replies) and replies[-1] is said[-1] and not in_workflow


def _handoffs(events: Sequence[Event], delegates: Collection[str]) -> Iterator[dict[str, str]]:
    responses = (response for event in events for response in event.get_function_responses())
    denied = {response.id for response in responses if is_denial(response.response)}
    for event in events:
        for call in event.get_function_calls():
            if call.name and call.name in delegates and call.id not in denied:
                yield {"source": event.author, "target": call.name}
        if target := event.actions.transfer_to_agent:
            yield {"source": event.author, "target": target}
