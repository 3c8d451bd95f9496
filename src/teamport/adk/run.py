"""Advances one task from its stored state to its next pause or its end."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import aclosing
from contextvars import ContextVar
from functools import partial
from typing import NoReturn

from google.adk import Context, Event
from google.adk.sessions import Session
from google.genai import types

from teamport.adk import failures, internals
from teamport.adk.chat import closing_events
from teamport.adk.effects import Answered, Effects, Hold
from teamport.adk.events import FAILED, TASK, as_metadata, marked, user_message
from teamport.adk.exits import contain_exits
from teamport.adk.handoff_rules import is_denial
from teamport.adk.model_calls import ModelCalls
from teamport.adk.reading import Repair, Resume, Send, is_accepted_finish
from teamport.adk.recovery import Recovery
from teamport.adk.served import Served
from teamport.adk.task_files import TaskFiles
from teamport.core.questions import Question
from teamport.core.task import Failure, Outcome
from teamport.tasks.job import Job
from teamport.tasks.ledger import Entry

_PAUSED = "Paused for approval"

CURRENT: ContextVar["Run"] = ContextVar("teamport_run")
"""How the plugins, which all of an agent's runs share, find the run that they are part of."""


async def advance(job: Job, served: Served) -> Outcome | None:
    contain_exits(lambda: CURRENT.get(None) is not None)
    outcome, deserves_retry = await _attempt(job, served)
    if deserves_retry:
        job.report("The model is silent; it will be tried again", "retry")
        job.opening = None  # From what is stored, as after a restart.
        outcome, _ = await _attempt(job, served)
    is_said = job.steps and job.steps[-1].text == _PAUSED  # By a mount's server.
    if isinstance(outcome, Question) and outcome.kind == "approval" and not is_said:
        job.report(_PAUSED)
    return outcome


async def _attempt(job: Job, served: Served) -> tuple[Outcome | None, bool]:
    session = await served.open_session(job)
    entries = [] if job.opening else await job.store.ledger.entries(job.task.id)
    with served.services.sessions.holding(session):
        run = Run(job, served, session, entries)
        return await run.to_outcome(), run.deserves_retry


class Run:
    def __init__(
        self, job: Job, served: Served, session: Session, entries: Sequence[Entry]
    ) -> None:
        self.job = job
        self.served = served
        self.session = session
        self.effects = Effects(job, entries)
        self.files = TaskFiles(job, served.services, session)
        self.recovery = Recovery()
        self.is_in_callbacks = False
        """Whatever is said now, a callback says in the agent's place."""
        self.awaiting_approval: dict[str | None, object] = {}
        self.models = ModelCalls(
            served.settings.max_silent_seconds,
            on_silence=self._give_up_on_model,
            report=partial(job.report, kind="retry"),
        )
        self.deserves_retry = False
        allowed = served.settings.max_running_seconds
        self._clock = asyncio.timeout(allowed - job.usage.running_seconds)
        self._verdict: Outcome | None = failures.over_limit(
            f"{allowed:g} seconds of running time", "--max-running-seconds"
        )
        """The outcome if the run is cut short."""
        self._is_halted = False
        self._stored_before = {event.id for event in session.events if job.task.crashes}
        """A replay of one of these is no progress since the last crash."""

    async def to_outcome(self) -> Outcome | None:
        CURRENT.set(self)
        started = time.monotonic()
        try:
            async with self._clock:
                for event in self._own_events():
                    await self.files.keep_saved(event)
                return await self._drive()
        except TimeoutError:
            if not self._clock.expired():
                raise
            return self._verdict
        finally:
            self.models.close()
            self.job.usage.running_seconds += time.monotonic() - started

    async def halt(self, verdict: Outcome | None) -> NoReturn:
        """End the run from anywhere inside it, leaving its session as it is now.

        By cancellation, because ADK would catch an exception, and retry or tell the model.
        """
        self._cut_short(verdict)
        await asyncio.Future[None]()
        raise AssertionError("only cancellation ends that wait")

    def _cut_short(self, verdict: Outcome | None, *, deserves_retry: bool = False) -> None:
        if not self._is_halted and not self._clock.expired():
            self._is_halted, self._verdict, self.deserves_retry = True, verdict, deserves_retry
            self._clock.reschedule(0)

    def _give_up_on_model(self) -> None:
        # A workflow or a custom agent has code of its own, which a new attempt might run again.
        is_safe = not self.served.has_own_steps and not self.effects.are_under_way
        silence = failures.silence(self.served.settings.max_silent_seconds)
        self._cut_short(silence, deserves_retry=is_safe)

    async def opening(self) -> str:
        job = self.job
        return job.opening or self.served.reader.tool.opening(
            await job.store.tasks.arguments(job.task.id)
        )

    async def count_model_call(self) -> None:
        allowed = self.served.settings.max_model_calls
        if self.job.usage.model_calls >= allowed:
            await self.halt(failures.over_limit(f"{allowed} model calls", "--max-model-calls"))
        self.job.usage.model_calls += 1

    def count_tokens(self, spent: types.GenerateContentResponseUsageMetadata) -> None:
        usage = self.job.usage
        usage.input_tokens += (spent.prompt_token_count or 0) + (
            spent.tool_use_prompt_token_count or 0
        )
        usage.output_tokens += (spent.candidates_token_count or 0) + (
            spent.thoughts_token_count or 0
        )

    async def begin_call(
        self,
        name: str,
        arguments: object,
        context: Context,
        *,
        is_repeatable: bool,
        shown_as: str = "",
    ) -> Answered | None:
        """Let a call that may have effects start, or return the result to use in its place."""
        is_repeatable = is_repeatable or name in self.served.settings.repeatable
        verdict = await self.effects.begin(name, arguments, context, is_repeatable=is_repeatable)
        if isinstance(verdict, Hold):
            await self.effects.wait_for_others(context)
            await self.halt(verdict.question)
        decision = context.tool_confirmation
        if verdict is None and (decision is None or decision.confirmed):
            caller = context.event_author if context.node else context.agent_name
            self.job.report(
                f"{caller} calls {shown_as or name}{', as approved' if decision else ''}", "tool"
            )
        return verdict

    async def _drive(self) -> Outcome | None:
        has_run = False
        while True:
            if events := self._own_events():
                move = self.served.reader.next_move(events, self.job.task, run_has_ended=has_run)
            else:
                await self._close_unfinished_message()
                move = Send(user_message(await self.opening()))
            match move:
                case Send(message, before):
                    for event in before:
                        await self.served.services.sessions.append_event(self.session, event)
                case Repair(problem, request):
                    await self._count_invalid_finish(self.job.task.agent, problem)
                    message = user_message(f"Your output is not valid: {problem}. {request}")
                case Resume() if self.served.can_resume:
                    message = None
                case Resume():
                    return failures.CANNOT_RESUME
                case outcome:
                    return outcome
            if await self.job.should_stop():
                return None
            if events and not isinstance(move, Repair):
                self.recovery.prepare(self.session.events, message)
            if failure := await self._run_once(message):
                return failure
            has_run = True

    def _own_events(self) -> Sequence[Event]:
        return self.served.reader.own_events(self.session.events, self.job.task)

    async def _close_unfinished_message(self) -> None:
        events = self.session.events
        last = next(filter(None, (marked(event, TASK) for event in reversed(events))), None)
        if last and await self.job.store.tasks.status(str(last)) != "completed":
            for event in closing_events(events, self.job.task.agent):
                await self.served.services.sessions.append_event(self.session, event)

    async def _run_once(self, message: types.Content | None) -> Failure | None:
        config, task = self.served.run_config, self.job.task
        if task.conversation:
            config = config.model_copy(update={"custom_metadata": as_metadata(TASK, task.id)})
        stream = self.served.runner.run_async(
            user_id=self.session.user_id,
            session_id=self.session.id,
            new_message=message,
            invocation_id=None if message else self.session.events[-1].invocation_id,
            run_config=config,
        )
        try:
            async with aclosing(stream):
                # ADK stores each event, then waits for us: this is the gap between two steps.
                async for event in stream:
                    await self._after_step(event)
        except (Exception, SystemExit) as error:
            if broken := failures.store_error_in(error):
                raise broken from None
            is_from_model = error is self.models.last_error
            return failures.crash(
                error, self.job.task, self.served.team, is_from_model=is_from_model
            )
        return None

    async def _after_step(self, event: Event) -> None:
        await self.files.keep_saved(event)
        if failure := marked(event, FAILED):
            await self.halt(Failure.model_validate(failure))
        if event.long_running_tool_ids:
            await self.effects.paused(event)
        if target := event.actions.transfer_to_agent:
            self.job.report(f"{event.author} hands over to {target}", "handoff")
        for call in event.get_function_calls():
            if call.name in self.served.reader.delegates:
                self.job.report(f"{event.author} hands work to {call.name}", "handoff")
        responses = event.get_function_responses()
        if (event.content or event.output is not None) and event.id not in self._stored_before:
            await self.job.note_progress()
        if any(is_denial(response.response) for response in responses):
            self.job.report("A rule of the team denied the handoff", "handoff")
        if not any(map(is_accepted_finish, responses)):
            for response in responses:
                if problem := _rejection(response):
                    await self._count_invalid_finish(event.author, problem)
        if not self.effects.are_under_way and await self.job.should_stop():
            await self.halt(None)

    async def _count_invalid_finish(self, agent: str, problem: str) -> None:
        allowed = self.served.settings.max_invalid_finishes
        self.job.usage.invalid_finishes += 1
        if self.job.usage.invalid_finishes > allowed:
            message = (
                f"{agent} gave no valid output within the limit of {allowed} corrections "
                f"(--max-invalid-finishes). The last fault: {problem}"
            )
            await self.halt(Failure(code="invalid_output", message=message))
        self.job.report(f"{agent}'s output was rejected as invalid; it is trying again", "rejected")


def _rejection(response: types.FunctionResponse) -> str | None:
    """Why ADK turned an output down, if it did."""
    if response.name not in (internals.FINISH_TASK_TOOL_NAME, internals.SET_MODEL_RESPONSE):
        return None
    result = response.response or {}
    error = result.get("error") if result.keys() == {"error"} else None
    if response.name == internals.SET_MODEL_RESPONSE and not str(error).startswith("Validation"):
        return None  # A valid output is echoed, and may have a field called `error`.
    return internals.summarise_rejection(str(error)) if error else None
