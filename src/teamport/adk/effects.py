"""Keeps a task's calls in the ledger, so that none takes effect twice unasked.

A run that was cut short makes again every call of the step that was under way, finished or not.
Here the finished ones are answered from the ledger, and one whose outcome is unknown becomes an
approval.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from google.adk import Context, Event
from google.adk.tools import BaseTool

from teamport.adk import internals
from teamport.core.questions import Question, describe_action
from teamport.tasks.job import Job
from teamport.tasks.ledger import Entry

_WITHOUT_EFFECTS = {
    internals.FINISH_TASK_TOOL_NAME,
    internals.GET_USER_CHOICE,
    internals.REQUEST_INPUT,
    internals.SET_MODEL_RESPONSE,
    "exit_loop",
    "transfer_to_agent",
}
_OUTCOME_UNKNOWN = (
    "This call was interrupted, and its outcome is unknown: it may have taken effect. "
    "The user chose not to run it again."
)


@dataclass(frozen=True)
class Hold:
    """The call must not start: the task has been stopped, or must first ask this."""

    question: Question | None = None


@dataclass(frozen=True)
class Answered:
    """The call must not run, and this is its result."""

    result: object


class Effects:
    def __init__(self, job: Job, entries: Sequence[Entry]) -> None:
        self._job = job
        self._ledger = job.store.ledger
        self._earlier = {entry.key: entry for entry in entries}
        self._under_way: dict[Context, Entry] = {}
        self._raised: dict[Context, Entry] = {}
        self._one_ended = asyncio.Event()
        self._turns_that_ask: set[str] = set()

    @property
    def are_under_way(self) -> bool:
        return bool(self._under_way)

    async def wait_for_others(self, context: Context) -> None:
        """Wait until no call is under way, but for those that this one is a part of."""
        while any(not _is_inside(context.branch, other) for other in self._under_way):
            self._one_ended.clear()
            await self._one_ended.wait()

    async def begin(
        self, name: str, arguments: object, context: Context, *, is_repeatable: bool
    ) -> Hold | Answered | None:
        """Mark a call as started and return None, or say why it must not run."""
        key = _key(context)
        earlier = self._earlier.get(key)
        if earlier and earlier.is_finished:
            _restore_actions(earlier, context)
            return Answered(earlier.result)

        attempt = earlier.attempt + 1 if earlier else 1
        action = describe_action(name, arguments)
        unknown = (each.action for each in self._earlier.values() if not each.is_finished)
        if not is_repeatable and (earlier or action in unknown):
            message = f"A call to {name} was interrupted, and may have taken effect. Run it again?"
            question = Question.approval(f"{key}/{attempt}", message, action)
            if (answer := self._job.task.answer_to(question.id)) is None:
                return Hold(question)
            if not answer.value:
                return Answered({"error": _OUTCOME_UNKNOWN})

        self._job.has_started_no_tool = False
        entry = self._under_way[context] = Entry(key=key, tool=name, action=action, attempt=attempt)
        if self._job.is_suspended or not await self._ledger.start(self._job.task.id, entry):
            self.ended(context)
            return Hold()
        self._earlier.pop(key, None)
        return None

    async def finished(self, context: Context, result: object) -> None:
        if (entry := self._under_way.get(context) or self._raised.pop(context, None)) is None:
            return
        actions, decision = context.actions, context.tool_confirmation
        if actions.requested_tool_confirmations or actions.requested_auth_configs:
            self._turns_that_ask.add(entry.key.rpartition("/")[0])
            await self._ledger.forget(self._job.task.id, entry)
        elif decision and not decision.confirmed:
            await self._ledger.forget(self._job.task.id, entry)
        else:
            lasting = {k: v for k, v in actions.state_delta.items() if not k.startswith("temp:")}
            outcome = {
                "is_finished": True,
                "result": result,
                "state_delta": lasting,
                "artifact_delta": actions.artifact_delta,
                "ends_turn": actions.skip_summarization,
                "escalates": actions.escalate,
                "transfers_to": actions.transfer_to_agent,
            }
            await self._ledger.update(self._job.task.id, entry.model_copy(update=outcome))
        self.ended(context)

    def raised(self, context: Context) -> None:
        """One of the team's callbacks may yet turn the error into a result."""
        if entry := self._under_way.get(context):
            self._raised[context] = entry
        self.ended(context)

    def ended(self, context: Context) -> None:
        """The call is no longer under way. Unless it finished, its outcome stays unknown."""
        self._under_way.pop(context, None)
        self._one_ended.set()

    async def paused(self, event: Event) -> None:
        """A node, or a tool that runs one, pauses without returning: it has only asked."""
        for context, entry in list(self._under_way.items()):
            is_its_node = context.node and context.node_path == event.node_info.path
            if is_its_node or _is_inside(event.branch, context):
                await self._ledger.forget(self._job.task.id, entry)
                self.ended(context)

    async def turn_is_paused(self, context: Context) -> bool:
        """Whether another call of the same model turn is waiting for a person."""
        turn = _turn_of(context)
        if turn is None or len(turn.get_function_calls()) == 1:
            return False
        await asyncio.sleep(0)  # Let the other calls start.
        await self.wait_for_others(context)
        return bool(turn.long_running_tool_ids) or turn.id in self._turns_that_ask


def has_effects(tool: BaseTool) -> bool:
    # A bare BaseTool is ADK's stand-in for a name that the model made up.
    return not (
        tool.name in _WITHOUT_EFFECTS
        or isinstance(tool, internals.DELEGATION_TOOLS)
        or type(tool) is BaseTool
    )


def _is_inside(branch: str | None, call: Context) -> bool:
    return f"@{call.function_call_id}" in (branch or "")


def _turn_of(context: Context) -> Event | None:
    for event in reversed(context.session.events):
        if (event.branch, event.author) == (context.branch, context.agent_name) and any(
            call.id == context.function_call_id for call in event.get_function_calls()
        ):
            return event
    return None


def _key(context: Context) -> str:
    """The same on a replay. A call's id alone is not enough: models reuse ids such as `call_0`."""
    if context.node:
        return context.node_path
    turn = _turn_of(context)
    return f"{turn.id if turn else context.node_path}/{context.function_call_id}"


def _restore_actions(entry: Entry, context: Context) -> None:
    context.state.update(entry.state_delta)
    actions = context.actions
    actions.artifact_delta.update(entry.artifact_delta)
    actions.skip_summarization = entry.ends_turn
    actions.escalate = entry.escalates
    actions.transfer_to_agent = entry.transfers_to
