"""`Handoffs`: the plugin that holds a team to its handoff rules.

ADK hands work over in three ways, and each has its own place to be stopped and filtered:

    chat         a transfer      stopped at the tool; filtered at each of the target's model calls
    single_turn  a tool call     stopped and filtered at the tool
    task         a delegation    no tool callback sees it, so a denied target gives up at once
"""

import inspect
import logging
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

from google.adk import Context, Event
from google.adk.agents import BaseAgent, InvocationContext, LlmAgent
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools import AgentTool, BaseTool
from google.genai import types
from typing_extensions import override

from teamport.adk import handoff_inputs as inputs
from teamport.adk import internals
from teamport.adk.deliveries import Delivery, deliver, deliveries, delivery_for
from teamport.adk.events import DIRECT_CALL, delegating_call, text_of
from teamport.adk.handoff_rules import (
    DeniedError,
    Handoff,
    HandoffData,
    HandoffEvent,
    check_rules,
)
from teamport.adk.team import HasShapes
from teamport.core.errors import HandoffError
from teamport.core.shapes import JsonObject

logger = logging.getLogger(__name__)

_TRANSFER = "transfer_to_agent"
_DENIED = "teamport:denied:"


class Handoffs(BasePlugin):
    """Applies handoff rules, under any Runner. Put it in the App's `plugins`.

    Raises:
        HandoffError: The rules do not fit the team. `TeamServer` finds that at start, and a plain
            Runner at its first run.
    """

    def __init__(self, *rules: Handoff, name: str = "handoffs") -> None:
        super().__init__(name)
        self._rules = {rule.edge: rule for rule in rules}
        if len(self._rules) < len(rules):
            source, target = next(r.edge for r in rules if self._rules[r.edge] is not r)
            raise HandoffError(f"There are two rules from '{source}' to '{target}'. Make them one.")
        self._listeners: list[Callable[[HandoffEvent], object]] = []
        self._is_checked = False
        self._transfers_allowed: deque[tuple[str | None, str]] = deque(maxlen=1000)

    @property
    def rules(self) -> list[Handoff]:
        return list(self._rules.values())

    def subscribe(self, listener: Callable[[HandoffEvent], object]) -> Callable[[], None]:
        """Hear of every handoff, with a rule or not. Returns the function that unsubscribes."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def check(self, root: object) -> None:
        if not isinstance(root, BaseAgent):
            raise HandoffError("Handoffs apply to agents and their sub-agents, not to a Workflow.")
        check_rules(self.rules, root)
        self._is_checked = True

    async def hand_over(
        self,
        source: str,
        target: str,
        context: ReadonlyContext,
        input_text: str,
        history: list[types.Content] | None = None,
    ) -> HandoffData | None:
        """Apply an edge's rule and tell the listeners. None if it has no filter.

        Raises:
            DeniedError: The rule does not allow it.
        """
        rule, data = self._rules.get((source, target)), None
        try:
            if rule:
                await rule.check(context, input_text)
                data = await rule.filter(input_text, history or ()) if rule.input_filter else None
        except DeniedError as denial:
            await self._announce(HandoffEvent(source, target, allowed=False, reason=str(denial)))
            raise
        await self._announce(HandoffEvent(source, target, allowed=True))
        return data

    async def filtered_for_chat(self, context: Context, agent: BaseAgent) -> HandoffData | None:
        """The user's message as the rules on the way to a chat agent leave it, with no history."""
        return await self._filter_chat(context, agent, [])

    @override
    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        if not self._is_checked and isinstance(agent := invocation_context.agent, BaseAgent):
            self.check(agent.root_agent)

    @override
    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: JsonObject, tool_context: Context
    ) -> JsonObject | None:
        if tool.name == _TRANSFER:
            return await self._transfer(str(tool_args.get("agent_name")), tool_context)
        is_single_turn = isinstance(tool, AgentTool) and getattr(tool.agent, "mode", "") != "task"
        if not is_single_turn or tool_context.function_call_id == DIRECT_CALL:
            return None
        assert isinstance(tool, AgentTool)
        target = tool.agent
        events, call_id = tool_context.session.events, tool_context.function_call_id
        history = inputs.conversation(events) if inputs.sees_history(target) else []
        text = inputs.arguments_as_text(target, tool_args)
        found = delegating_call(events, target.name, f"{target.name}@{call_id}")
        try:
            if delivery := await self._delegate(
                tool_context.agent_name, target, tool_context, text, history, found
            ):
                arguments = inputs.text_as_arguments(target, delivery.data)
                tool_args.clear()
                tool_args.update(arguments)
                deliver((target.name, call_id), delivery)
        except DeniedError as denial:
            return {"error": str(denial)}
        return None

    @override
    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: JsonObject, tool_context: Context, result: JsonObject
    ) -> JsonObject | None:
        """Any tool can transfer, by setting this action."""
        target = tool_context.actions.transfer_to_agent
        if (
            target
            and tool.name != _TRANSFER
            and (denial := await self._transfer(target, tool_context))
        ):
            tool_context.actions.transfer_to_agent = None
            return denial | {"result": result}
        return None

    @override
    async def before_agent_callback(
        self, *, agent: BaseAgent, callback_context: Context
    ) -> types.Content | None:
        if isinstance(agent, LlmAgent) and agent.mode == "task":
            await self._enter_task(agent, callback_context)
            return None
        # An agent's own `after_tool_callback` can transfer too, after all plugins have been asked.
        events = callback_context.session.events
        last = next((event for event in reversed(events) if event.content), None)
        if last is None or last.actions.transfer_to_agent != agent.name:
            return None
        calls = [(response.id, agent.name) for response in last.get_function_responses()]
        if calls and not any(call in self._transfers_allowed for call in calls):
            said = text_of(inputs.last_user_message(events))
            try:
                await self.hand_over(
                    last.author, agent.name, _as_source(callback_context, last.author), said
                )
            except DeniedError as denial:
                callback_context.actions.transfer_to_agent = last.author
                return types.ModelContent(str(denial))
        return None

    @override
    async def before_model_callback(
        self, *, callback_context: Context, llm_request: LlmRequest
    ) -> LlmResponse | None:
        agent = callback_context.get_invocation_context().agent
        assert isinstance(agent, BaseAgent)
        if guidance := list(self._guidance(agent.name)):
            llm_request.append_instructions(["When to hand off:\n" + "\n".join(guidance)])
        try:
            llm_request.contents = await self._filtered(
                llm_request.contents, agent, callback_context
            )
        except DeniedError as denial:
            return LlmResponse(content=types.ModelContent(str(denial)))
        return None

    async def _filtered(
        self, contents: list[types.Content], agent: BaseAgent, context: Context
    ) -> list[types.Content]:
        given = text_of(context.user_content)
        if any(self._chat_rules(context, agent)):
            history, files, own = inputs.split_turn(contents, given)
            if data := await self._filter_chat(context, agent, history):
                contents = [*data.history, inputs.as_message(data, *files), *own]
        for delivery in deliveries():
            if delivery.replaces:
                # ADK shows a task agent's input to the agents below it, too.
                contents = inputs.with_task_input(contents, delivery.replaces, delivery.data)
        own = delivery_for(agent.name, context)
        if isinstance(own, Delivery) and not own.replaces:
            place = inputs.find_input(contents, given) or 0
            before = [*contents[:place], *own.data.history]
            if inputs.sees_history(agent):
                before = (await own.rule.filter(own.given, contents[:place])).history
            # Its arguments were filtered before ADK validated them and worded them as `given`.
            message = inputs.as_message(replace(own.data, input_text=given))
            contents = [*before, message, *contents[place + 1 :]]
        return contents

    async def _delegate(
        self,
        source: str,
        target: BaseAgent,
        context: Context,
        text: str,
        history: list[types.Content],
        delegation: tuple[Event, types.FunctionCall] | None,
    ) -> Delivery | None:
        """ADK enters a typed target again after each answer. Only the first time is a handoff."""
        rule, events = self._rules.get((source, target.name)), context.session.events
        has_begun = False
        if delegation:
            turn, call = delegation
            branch = f"{target.name}@{call.id}"
            has_begun = f"{_DENIED}{turn.id}" not in context.state and any(
                event.content and branch in (event.branch or "")
                for event in events[events.index(turn) :]
            )
        if has_begun:
            data = await rule.filter(text, history) if rule and rule.input_filter else None
        else:
            data = await self.hand_over(
                source, target.name, _as_source(context, source), text, history
            )
        return Delivery(data, rule, text) if data and rule else None

    async def _enter_task(self, agent: LlmAgent, context: Context) -> None:
        if (found := delegating_call(context.session.events, agent.name, context.branch)) is None:
            return
        (turn, call), place = found, (agent.name, context.isolation_scope)
        text = inputs.arguments_as_text(agent, call.args or {})
        try:
            if delivery := await self._delegate(turn.author, agent, context, text, [], found):
                shown = inputs.as_adk_words_it(inputs.text_as_arguments(agent, delivery.data))
                data = replace(delivery.data, input_text=shown)
                replaces = inputs.as_adk_words_it(call.args or {})
                deliver(place, replace(delivery, data=data, replaces=replaces))
                if context.user_content:  # Made for this run alone; instructions and tools read it.
                    context.user_content.parts = [types.Part(text=shown)]
        except DeniedError as denial:
            deliver(place, denial)
            if agent.before_agent_callback:  # It may yet speak, and so keep the delegation open.
                context.state[f"{_DENIED}{turn.id}"] = True
            if not isinstance(agent, HasShapes):  # A mount reads its delivery itself.
                internals.make_it_give_up(agent, str(denial))

    async def _transfer(self, target: str, context: Context) -> JsonObject | None:
        text, history = text_of(context.user_content), inputs.conversation(context.session.events)
        try:
            await self.hand_over(
                context.agent_name,
                target,
                _as_source(context, context.agent_name),
                text,
                history[:-1],
            )
        except DeniedError as denial:
            return {"error": str(denial)}
        self._transfers_allowed.append((context.function_call_id, target))
        return None

    async def _filter_chat(
        self, context: Context, agent: BaseAgent, history: list[types.Content]
    ) -> HandoffData | None:
        data, text, shown = None, text_of(context.user_content), dict[str, object]()
        for rule in reversed(list(self._chat_rules(context, agent))):
            data = await rule.filter(text, history)
            text, history, shown = data.input_text, data.history, shown | data.context
        return data and replace(data, context=shown)

    def _chat_rules(self, context: Context, agent: BaseAgent | None) -> Iterator[Handoff]:
        """The filters of the transfers that led to a chat agent and to each of its ancestors."""
        while agent and inputs.sees_history(agent):
            agent = agent.parent_agent
        while agent and getattr(agent, "mode", None) not in ("task", "single_turn"):
            for event in reversed(context.session.events):
                if event.actions.transfer_to_agent == agent.name:
                    rule = self._rules.get((event.author, agent.name))
                    if rule and rule.input_filter:
                        yield rule
                    if not agent.find_sub_agent(event.author):  # A return lifts no filter.
                        break
            agent = agent.parent_agent

    def _guidance(self, source: str) -> Iterator[str]:
        for (start, target), rule in self._rules.items():
            if start == source and rule.description:
                yield f"- {target}: {rule.description}"

    async def _announce(self, event: HandoffEvent) -> None:
        for listener in list(self._listeners):
            try:
                if inspect.isawaitable(heard := listener(event)):
                    await heard
            except Exception:
                logger.exception("A listener to handoffs raised")


def _as_source(context: Context, source: str) -> ReadonlyContext:
    """A condition always sees the source's context, wherever ADK lets us ask it."""
    invocation = context.get_invocation_context()
    if isinstance(agent := invocation.agent, BaseAgent) and agent.name != source:
        said = inputs.last_user_message(context.session.events)
        changes = {"agent": agent.root_agent.find_agent(source), "user_content": said}
        invocation = invocation.model_copy(update=changes)
    return ReadonlyContext(invocation)
