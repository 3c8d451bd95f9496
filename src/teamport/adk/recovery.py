"""Readies a session whose last run was cut short, so that ADK carries on from the same step.

By itself, ADK 2.17 picks a step up again only if its event is the very last one, and takes any
node that has emitted anything for finished. All this changes only the session that is in memory.
"""

from collections.abc import Iterator
from typing import Any

from google.adk import Context, Event
from google.adk.events.event import NodeInfo
from google.adk.models.llm_response import LlmResponse
from google.genai import types

from teamport.adk import internals
from teamport.adk.events import is_output, text_of
from teamport.adk.pauses import open_questions

_Speaker = tuple[str, str | None, str | None]
"""An agent's name, branch and scope: one line of conversation with a model."""


class Recovery:
    def __init__(self) -> None:
        self._taken_back: dict[_Speaker, Event] = {}

    def prepare(self, events: list[Event], message: types.Content | None) -> None:
        """Take back each model turn whose calls got no response, to be replayed in its place."""
        is_answering, is_text = message is not None, bool(text_of(message))
        for turn in list(_unanswered_turns(events)):
            # ADK finds its way to an agent that asked a question through the call that reached it.
            if not (is_answering and _has_delegated(turn, events)):
                events.remove(turn)
                self._taken_back[_speaker(turn)] = turn
        # ADK runs every waiting task agent on a resume. Those with no answer just ask again.
        for question in open_questions(events)[: -1 if is_text else None]:
            place = events.index(question)
            events[place:] = [
                e for e in events[place:] if e.isolation_scope != question.isolation_scope
            ]
            self._taken_back[_speaker(question)] = question
        events.extend(list(_interruptions(events)))

    def replay(self, context: Context) -> LlmResponse | None:
        """The turn that was taken back from this agent, in place of a new call to its model."""
        turn = self._taken_back.get((context.agent_name, context.branch, context.isolation_scope))
        return LlmResponse(content=turn.content) if turn else None

    def identify(self, event: Event) -> None:
        """Give a replayed turn its old id, by which the ledger knows its calls."""
        if (
            event.content
            and event.content.role == "model"
            and (turn := self._taken_back.pop(_speaker(event), None))
        ):
            event.id = turn.id


def put_input_first(events: list[Event]) -> None:
    """ADK hands a single_turn node its input anew, after its history, so it would start over."""
    given = events[-1]
    if given.author == "user" and given.node_info.path and not given.get_function_responses():
        place = (given.node_info.path, given.branch)
        first = next(
            i for i, each in enumerate(events) if (each.node_info.path, each.branch) == place
        )
        events.insert(first, events.pop())


def _speaker(event: Event) -> _Speaker:
    return event.author, event.branch, event.isolation_scope


def _unanswered_turns(events: list[Event]) -> Iterator[Event]:
    open_turns: dict[_Speaker, Event] = {}
    for event in events:
        if responses := {response.id for response in event.get_function_responses()}:
            open_turns = {
                speaker: turn
                for speaker, turn in open_turns.items()
                if responses.isdisjoint(call.id for call in turn.get_function_calls())
            }
        elif event.get_function_calls() and not event.long_running_tool_ids:
            open_turns[_speaker(event)] = event
        elif event.long_running_tool_ids:  # It asks about the turn before it, or is itself a pause.
            open_turns.pop(_speaker(event), None)
    yield from open_turns.values()


def _has_delegated(turn: Event, events: list[Event]) -> bool:
    ids = [call.id for call in turn.get_function_calls()]
    return any(f"@{id_}" in (event.branch or "") for event in events for id_ in ids)


def _interruptions(events: list[Event]) -> Iterator[Event]:
    """An error for each workflow node that was running, which is what makes ADK run it again."""
    checkpoints: dict[tuple[str, str | None], dict[str, Any]] = {}
    last_event: dict[str, Event] = {}
    for event in events:
        if nodes := (event.actions.agent_state or {}).get("nodes"):
            checkpoints.setdefault((event.author, event.branch), {}).update(nodes)
        elif (path := event.node_info.path) and not _is_result(last_event.get(path)):
            last_event[path] = event
    running = {
        (workflow, name)
        for (workflow, _), nodes in checkpoints.items()
        for name, node in nodes.items()
        if node["status"] == internals.NODE_RUNNING
    }
    for path, event in last_event.items():
        names = tuple(step.partition("@")[0] for step in path.split("/")[-2:])
        if names in running and not _is_result(event) and not event.long_running_tool_ids:
            yield Event(
                invocation_id=event.invocation_id,
                author=event.author,
                branch=event.branch,
                node_info=NodeInfo(path=path),
                error_code="INTERRUPTED",
            )


def _is_result(event: Event | None) -> bool:
    return event is not None and (is_output(event) or event.actions.route is not None)
