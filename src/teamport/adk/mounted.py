"""`MountedAgent`: an ADK agent whose work is a call to a remote tool.

It keeps nothing itself. How far a call has got is marked on its own events, so it carries on
under any Runner, in any process that has the session.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, cast

from google.adk import Context, Event
from google.adk.agents import InvocationContext, LlmAgent
from google.adk.sessions import Session
from google.adk.tools import FunctionTool, transfer_to_agent
from google.adk.workflow import BaseNode
from google.genai import types
from pydantic import Field
from pydantic_core import to_json
from typing_extensions import override

from teamport.adk import internals, mount_events
from teamport.adk.events import MOUNT, delegating_call, mark, marked
from teamport.adk.mount_inputs import arguments_for
from teamport.adk.pauses import unanswered_calls
from teamport.adk.run import CURRENT
from teamport.adk.team import HasShapes, llm_agents
from teamport.client.faults import MAY_HAVE_RUN
from teamport.client.remote import Remote
from teamport.core.digests import digest
from teamport.core.errors import RefusedError, RemoteError, TeamportError
from teamport.core.questions import Question
from teamport.core.remote import Asks, Contract, Done, File, RemoteCall, Step
from teamport.core.shapes import JsonObject, SchemaShape, Shape

Mode = Literal["task", "single_turn", "chat"]


class MountedAgent(LlmAgent, HasShapes):
    remote: Remote = Field(exclude=True, repr=False)
    contract: Contract
    role: Mode
    """Its mode as mounted. Served alone, a single_turn agent's `mode` is changed."""
    accepts: SchemaShape = Field(exclude=True, repr=False)

    @property
    @override
    def input_shape(self) -> Shape:
        return self.accepts

    @property
    @override
    def output_shape(self) -> Shape:
        schema = self.contract.output_schema
        return SchemaShape({"description": "What the tool returned."} if schema is None else schema)

    @override
    async def _run_async_impl(self, ctx: InvocationContext) -> AsyncGenerator[Event, None]:
        async for event in _Exchange(self, ctx).events():
            event.author, event.invocation_id, event.branch = (
                self.name,
                ctx.invocation_id,
                ctx.branch,
            )
            yield event


class _Exchange:
    """One entry of ADK into a mounted agent: from its last mark to its next question or its end."""

    def __init__(self, agent: MountedAgent, invocation: InvocationContext) -> None:
        self._agent = agent
        self._invocation = invocation
        self._context = Context(invocation)
        self._events = invocation.session.events
        self._marks = list(_marks(self._events, agent.name))

        if delegation := delegating_call(self._events, agent.name, invocation.branch):
            place = delegation[0].id, delegation[1].id
        else:  # A loop may come to the same agent again, which is a new call.
            here = (invocation.invocation_id, invocation.branch, invocation.node_path)
            ended = [e for e, state in self._marks if "output" in state or "error" in state]
            place = *here, sum((e.invocation_id, e.branch) == here[:2] for e in ended)
        self._key = digest(invocation.session.id, agent.name, *place)
        self._context.function_call_id = self._key

    async def events(self) -> AsyncGenerator[Event]:
        ours = [(event, state) for event, state in self._marks if state["key"] == self._key]
        last, state = ours[-1] if ours else (None, JsonObject())
        if "output" in state or "error" in state:  # Its parent was cut off before it heard.
            for event in await self._end(state):
                yield event
            return
        try:
            answered = None
            if last is None and self._agent.role == "chat":  # The user may have ignored a question.
                await _cancel_open_calls(self._agent, self._invocation.session)
            if last and "question" in state:
                question = Question.model_validate(state["question"])
                given = mount_events.answer_to(
                    last, question, self._events[self._events.index(last) :]
                )
                if given is mount_events.NO_ANSWER and last.long_running_tool_ids:
                    yield last.model_copy(update={"id": Event.new_id()})  # Still open.
                    return
                try:
                    answered = state["handle"], question.check(given)
                except RefusedError:
                    yield self._ask(Asks(question, state["handle"]))
                    return
            call = _call(self._agent, self._invocation.session, self._key, await self._arguments())
            if not call.contract.is_repeatable and not self._agent.remote.is_under_way(call):
                if state.get("is_sent"):
                    raise RemoteError(
                        f"The call to {self._agent.remote.label} was interrupted. {MAY_HAVE_RUN}"
                    )
                yield self._marked(Event(), {"is_sent": True})
            step = await self._advance(call, answered)
        except TeamportError as error:  # Never raised on: the delegation would stay open.
            ending = await self._end({"error": str(error)})
        else:
            await self._save(step.files)
            ending = (
                [self._ask(step)]
                if isinstance(step, Asks)
                else await self._end({"output": step.output})
            )
        ending[0].actions.artifact_delta.update(self._context.actions.artifact_delta)
        for event in ending:
            yield event

    async def _arguments(self) -> JsonObject:
        arguments = await arguments_for(
            self._agent, self._agent.role, self._agent.accepts, self._context
        )
        if self._agent.role == "chat" and self._agent.contract.kind == "chat":
            for _, state in reversed(self._marks):
                if "conversation_id" in state.get("error", "") and "not found" in state["error"]:
                    break  # The server has lost it, so this message starts another.
                if "output" in state:
                    arguments["conversation_id"] = state["output"]["conversation_id"]
                    break
        return arguments

    async def _advance(self, call: RemoteCall, answered: tuple[JsonObject, Any] | None) -> Step:
        remote, run = self._agent.remote, CURRENT.get(None)
        if run and run.session is not self._invocation.session:
            run = None
        if run:  # So that `ran` lists it. The marks, not the ledger, keep it from being repeated.
            await run.begin_call(
                call.contract.tool,
                call.arguments,
                self._context,
                is_repeatable=True,
                shown_as=f"{call.contract.tool} on its server",
            )
        try:
            step = await remote.advance(call, answered, run.job.report if run else None)
            if run and isinstance(step, Done):
                await run.effects.finished(self._context, None)
        except asyncio.CancelledError:
            # A sibling's pause, or a server's closing, only puts this call off.
            ours = [e for e in self._events if e.invocation_id == self._invocation.invocation_id]
            if not (unanswered_calls(ours) or (run and run.job.is_suspended)):
                await remote.cancel(call, answered[0] if answered else None)
            raise
        finally:
            if run:
                run.effects.ended(self._context)
        return step

    async def _save(self, files: Sequence[File]) -> None:
        if self._invocation.artifact_service is None:
            return
        for file in files:
            part = types.Part.from_bytes(data=file.data, mime_type=file.mime_type)
            if file.mime_type == "text/plain":
                with suppress(UnicodeDecodeError):
                    part = types.Part(text=file.data.decode())
            if await self._context.load_artifact(file.name) != part:  # Each result lists them all.
                await self._context.save_artifact(file.name, part)

    def _ask(self, step: Asks) -> Event:
        # Outside a task's scope, the user's next words would not come back here.
        may_use_text = self._agent.role == "task" and bool(self._invocation.isolation_scope)
        event = mount_events.asks(step.question, may_use_text=may_use_text)
        return self._marked(event, {"question": step.question.model_dump(), "handle": step.handle})

    async def _end(self, state: JsonObject) -> list[Event]:
        output = {"error": state["error"]} if "error" in state else state["output"]
        match self._agent.role:
            case "task":
                events = list(mount_events.finishes(output, has_failed="error" in state))
            case "single_turn":
                events = [mount_events.says(to_json(output).decode())]
            case "chat":
                events = [await self._chat_reply(state)]
        self._marked(events[-1], state)
        return events

    async def _chat_reply(self, state: JsonObject) -> Event:
        output = state.get("error") or state["output"]
        fields = cast(JsonObject, output) if isinstance(output, dict) else {}
        said = fields.get("reply", fields["result"] if fields.keys() == {"result"} else output)
        event = mount_events.says(said if isinstance(said, str) else to_json(said).decode())
        # With no model to decide, it hands back when it fails, or when its output asks to.
        parent = self._agent.parent_agent
        target = parent.name if parent and "error" in state else fields.get("transfer_to_agent")
        if target in [each.name for each in internals.transfer_targets(self._agent)]:
            refusal = await self._invocation.plugin_manager.run_before_tool_callback(
                tool=FunctionTool(transfer_to_agent),
                tool_args={"agent_name": target},
                tool_context=self._context,
            )
            event.actions.transfer_to_agent = target if refusal is None else None
        return event

    def _marked(self, event: Event, state: JsonObject) -> Event:
        mark(event, MOUNT, state | {"key": self._key})
        return event


async def cancel_open_calls(root: BaseNode, session: Session) -> None:
    """Cancel the remote calls that wait for an answer which this session will never give."""
    for agent in llm_agents(root):
        if isinstance(agent, MountedAgent):
            await _cancel_open_calls(agent, session)


async def _cancel_open_calls(agent: MountedAgent, session: Session) -> None:
    open_calls: dict[str, JsonObject] = {}
    for _, state in _marks(session.events, agent.name):
        if agent.role == "chat":
            open_calls.clear()  # Each message cancelled whatever the one before it left open.
        open_calls[state["key"]] = state
    for key, state in open_calls.items():
        if "handle" in state:
            await agent.remote.cancel(_call(agent, session, key, {}), state["handle"])


def _marks(events: Sequence[Event], agent: str) -> Iterator[tuple[Event, JsonObject]]:
    for event in events:
        if event.author == agent and (state := marked(event, MOUNT)):
            yield event, cast(JsonObject, state)


def _call(agent: MountedAgent, session: Session, key: str, arguments: JsonObject) -> RemoteCall:
    return RemoteCall(
        contract=agent.contract,
        arguments=arguments,
        key=digest(session.app_name, session.user_id, key),
        end_user=digest(session.app_name, session.user_id),
        conversation=digest(session.app_name, session.user_id, session.id),
    )
