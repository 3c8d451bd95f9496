"""The two plugins through which a run sees and steers ADK.

A plugin that returns something hides the step from those after it. So `Observer` goes before the
team's own plugins, and `Gatekeeper`, which must see what they have done, goes after them.
"""

from contextlib import suppress
from typing import Any, cast

from google.adk import Context, Event
from google.adk.agents import BaseAgent, InvocationContext
from google.adk.events import EventActions
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.sessions import Session
from google.adk.tools import BaseTool
from google.genai import types
from pydantic_core import from_json, to_json
from typing_extensions import override

from teamport.adk import failures, internals
from teamport.adk.effects import has_effects
from teamport.adk.events import ARGUMENTS, FAILED, STAND_IN, is_reply, mark, text_of
from teamport.adk.model_calls import speaker_of
from teamport.adk.recovery import put_input_first
from teamport.adk.run import CURRENT, Run
from teamport.core.errors import MismatchError, RefusedError
from teamport.core.repeatable import is_repeatable
from teamport.core.shapes import JsonObject
from teamport.core.task import Failure

_FINISHED_TOO_SOON = {
    "error": "finish_task was ignored, because another call of the same turn waits for the user. "
    "Call it again, by itself, once you have that call's result."
}


def admitted(callback_context: Context) -> None:
    """The served agent's last `before_agent_callback`: no other has answered in its place."""
    CURRENT.get().is_in_callbacks = False


class Observer(BasePlugin):
    def __init__(self) -> None:
        super().__init__("teamport_observer")

    @override
    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        if run := _run_of(invocation_context.session):
            run.is_in_callbacks = True

    @override
    async def before_agent_callback(self, *, agent: BaseAgent, callback_context: Context) -> None:
        if (run := _run_of(callback_context.session)) is None:
            return
        put_input_first(run.session.events)
        # Elsewhere a handoff has already named it.
        if agent.name != run.job.task.agent and run.served.has_own_steps:
            run.job.report(f"{agent.name} is working", "agent")
        if agent.name == run.job.task.agent and agent.before_agent_callback:
            run.is_in_callbacks = admitted in agent.canonical_before_agent_callbacks

    @override
    async def after_agent_callback(self, *, agent: BaseAgent, callback_context: Context) -> None:
        run = _run_of(callback_context.session)
        if run and run.job.task.kind == "single_turn" and agent.name == run.job.task.agent:
            run.is_in_callbacks = True

    @override
    async def before_model_callback(
        self, *, callback_context: Context, llm_request: LlmRequest
    ) -> LlmResponse | None:
        run = CURRENT.get()
        if (replayed := run.recovery.replay(callback_context)) is None:
            await run.count_model_call()
        return replayed

    @override
    async def after_model_callback(
        self, *, callback_context: Context, llm_response: LlmResponse
    ) -> None:
        run = CURRENT.get()
        models = run.models
        models.ended(speaker_of(callback_context))
        if llm_response.usage_metadata and not llm_response.partial:
            run.count_tokens(llm_response.usage_metadata)
        if not (llm_response.error_code or llm_response.partial or _has_substance(llm_response)):
            llm_response.error_code = failures.EMPTY_REPLY  # Or ADK makes no event of it at all.
        if llm_response.error_code:
            models.error_codes.add(llm_response.error_code)

    @override
    async def on_model_error_callback(
        self, *, callback_context: Context, llm_request: LlmRequest, error: Exception
    ) -> None:
        models = CURRENT.get().models
        models.ended(speaker_of(callback_context))
        models.last_error = error

    @override
    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: JsonObject, tool_context: Context
    ) -> JsonObject | None:
        if (run := _run_of(tool_context.session)) is None or run.is_in_callbacks:
            return None
        if tool.name == internals.FINISH_TASK_TOOL_NAME:
            # ADK would finish, and drop the question: a booking reported but never made.
            too_soon = await run.effects.turn_is_paused(tool_context)
            return dict(_FINISHED_TOO_SOON) if too_soon else None
        if not has_effects(tool):
            return None
        is_safe = is_repeatable(tool, getattr(tool, "func", None))
        answered = await run.begin_call(tool.name, tool_args, tool_context, is_repeatable=is_safe)
        if answered is None:
            return None
        if answered.result is None:
            # Returning None would run the tool. An empty response leaves a long-running call open.
            return {} if tool.is_long_running else {"result": None}
        return cast(JsonObject, answered.result)

    @override
    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: JsonObject, tool_context: Context, result: JsonObject
    ) -> None:
        run, asks = CURRENT.get(), bool(tool_context.actions.requested_tool_confirmations)
        await run.effects.finished(tool_context, result)
        if asks:
            tool_context.actions.skip_summarization = True  # Or the model goes on without a yes.
            run.awaiting_approval[tool_context.function_call_id] = tool_args
        if (asks or tool.is_long_running) and _run_of(tool_context.session):
            await run.effects.wait_for_others(tool_context)  # The pause would cut them off.

    @override
    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: JsonObject, tool_context: Context, error: Exception
    ) -> None:
        CURRENT.get().effects.raised(tool_context)

    @override
    async def on_event_callback(
        self, *, invocation_context: InvocationContext, event: Event
    ) -> None:
        # One of the agent's callbacks may have answered in the model's place.
        CURRENT.get().models.ended((invocation_context.session.id, event.branch, event.author))
        if event.partial or (run := _run_of(invocation_context.session)) is None:
            return
        run.recovery.identify(event)
        is_from_model = event.error_code in run.models.error_codes
        if failure := failures.bad_reply(event, is_from_model=is_from_model):
            mark(event, FAILED, failure.model_dump())
        elif event.content and event.content.role != "user":
            await run.files.save_inline(event)
        if event.long_running_tool_ids and run.awaiting_approval:
            mark(event, ARGUMENTS, dict(run.awaiting_approval))
        if event.content and run.is_in_callbacks:
            mark(event, STAND_IN)
        if (
            (key := run.served.output_key)
            and event.author == run.job.task.agent
            and is_reply(event)
        ):
            with suppress(MismatchError):
                event.actions.state_delta[key] = run.served.reader.parse_reply(
                    text_of(event.content)
                )


class Gatekeeper(BasePlugin):
    def __init__(self) -> None:
        super().__init__("teamport_gatekeeper")

    @override
    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        if (run := _run_of(invocation_context.session)) is None:
            return
        # Once anything follows the opening message, the gates have been passed.
        if run.served.gates and len(run.session.events) == 1:
            await _pass_gates(run, invocation_context)
        run.is_in_callbacks = False

    @override
    async def before_model_callback(
        self, *, callback_context: Context, llm_request: LlmRequest
    ) -> None:
        CURRENT.get().models.started(speaker_of(callback_context))

    @override
    async def on_model_error_callback(
        self, *, callback_context: Context, llm_request: LlmRequest, error: Exception
    ) -> LlmResponse | None:
        return await CURRENT.get().models.retry(callback_context, llm_request, error)


async def _pass_gates(run: Run, invocation: InvocationContext) -> None:
    sessions, tool = run.served.services.sessions, run.served.reader.tool
    opening = run.session.events[0].content
    assert opening is not None
    given = await _arguments_of(run, text_of(opening))
    arguments, actions = from_json(to_json(given)), EventActions()  # A quick deep copy.
    shown: list[types.Part] = []
    refusal = await run.served.gates.refusal(invocation, arguments, actions, shown)
    if refusal is None and (arguments != given or shown):
        try:
            # In place, so that nothing of the run still holds what a gate took out.
            opening.parts = [types.Part(text=tool.opening(arguments)), *shown]
        except RefusedError as error:
            refusal = f"The team changed the arguments into ones that are not valid. {error}"
        else:
            await sessions.rewrite(run.session, 0)

    event = Event(invocation_id=invocation.invocation_id, author=tool.agent, actions=actions)
    failure = None if refusal is None else Failure(code="denied", message=refusal)
    if failure:
        mark(event, FAILED, failure.model_dump())
    await sessions.append_event(run.session, event)
    if failure:
        await run.halt(failure)


async def _arguments_of(run: Run, message: str) -> JsonObject:
    """The call's arguments, unless one of the team's plugins has rewritten the opening message."""
    if message == await run.opening():
        return await run.job.store.tasks.arguments(run.job.task.id)
    if not run.served.reader.tool.takes_plain_text:
        with suppress(ValueError):
            rewritten: Any = from_json(message)
            return run.served.reader.tool.parameters.wrap(rewritten)
    return {"request": message}


def _run_of(session: Session) -> Run | None:
    """None inside an AgentTool, whose private session is a part of one tool call."""
    run = CURRENT.get()
    return run if session is run.session else None


def _has_substance(response: LlmResponse) -> bool:
    parts = response.content.parts if response.content and response.content.parts else ()
    return any(
        not part.thought and (part.text.strip() if part.text is not None else part.model_fields_set)
        for part in parts
    )
