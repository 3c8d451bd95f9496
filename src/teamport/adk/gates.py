"""The team's own gates, which a direct call passes as a delegated one would.

From the root down: each ancestor's `before_agent_callback`s and, on the way into a single_turn
agent, its parent's `before_tool_callback`s. The App's plugins come first at each, as in ADK.
The handoff rule of each edge holds too.
"""

import copy
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

from google.adk import Context
from google.adk.agents import BaseAgent, InvocationContext, LlmAgent
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.events import EventActions
from google.adk.plugins import BasePlugin
from google.adk.tools import AgentTool
from google.adk.workflow import BaseNode
from google.genai import types
from pydantic_core import to_json

from teamport.adk.events import DIRECT_CALL, text_of
from teamport.adk.handoff_rules import DeniedError
from teamport.adk.handoffs import Handoffs
from teamport.adk.internals import run_callbacks
from teamport.adk.team import tools_of
from teamport.core.catalog import Tool
from teamport.core.shapes import JsonObject


class Gates:
    def __init__(self, agent: BaseNode, tool: Tool, plugins: Sequence[BasePlugin]) -> None:
        path: list[BaseAgent] = []
        step = agent if isinstance(agent, BaseAgent) else None
        while step:
            path.insert(0, step)
            step = step.parent_agent
        self._agent = agent
        self._tool = tool
        self._handoffs = [plugin for plugin in plugins if isinstance(plugin, Handoffs)]
        self._edges = [
            (parent, child)
            for parent, child in pairwise(path)
            if isinstance(parent, LlmAgent)
            and (plugins or parent.before_agent_callback or parent.before_tool_callback)
        ]

    def __bool__(self) -> bool:
        return bool(self._edges)

    async def refusal(
        self,
        invocation: InvocationContext,
        arguments: JsonObject,
        actions: EventActions,
        shown: list[types.Part],
    ) -> str | None:
        """Why a gate refuses, or None. Gates may change `arguments`, and add to the other two."""
        for parent, child in self._edges:
            as_parent = invocation.model_copy(update={"agent": parent})
            context = Context(as_parent, event_actions=actions, function_call_id=DIRECT_CALL)
            refusal = await _enter(parent, context, as_parent)
            if refusal is None:
                refusal = await self._apply_rules(parent, child, as_parent, arguments, shown)
            if refusal is None and getattr(child, "mode", None) == "single_turn":
                # A gate farther up sees the arguments, but they are not its to filter.
                seen = arguments if child is self._agent else copy.deepcopy(arguments)
                refusal = await _delegate(parent, child, seen, context, as_parent)
            _ = context.actions  # Reading this is what records changes made inside state values.
            if refusal is not None:
                return refusal or f"{parent.name} refused the call."
        return None

    async def _apply_rules(
        self,
        source: BaseAgent,
        target: BaseAgent,
        invocation: InvocationContext,
        arguments: JsonObject,
        shown: list[types.Part],
    ) -> str | None:
        for handoffs in self._handoffs:
            text, context = self._tool.as_text(arguments), ReadonlyContext(invocation)
            try:
                data = await handoffs.hand_over(source.name, target.name, context, text)
                if data and data.input_text != text:
                    filtered = dict(self._tool.as_arguments(data.input_text))
                    arguments.clear()
                    arguments.update(filtered)
            except DeniedError as denial:
                return str(denial)
            except (ValueError, TypeError):
                why = "its input_filter left arguments that are no JSON object"
                return str(DeniedError(source.name, target.name, why))
            if data:
                shown += [types.Part(text=text_of(each)) for each in data.history]
                shown += data.context_parts()
        return None


async def _enter(agent: LlmAgent, context: Context, invocation: InvocationContext) -> str | None:
    content = await invocation.plugin_manager.run_before_agent_callback(
        agent=agent, callback_context=context
    ) or await run_callbacks(agent.canonical_before_agent_callbacks, callback_context=context)
    return text_of(content) if content else None


async def _delegate(
    parent: LlmAgent,
    child: BaseAgent,
    arguments: JsonObject,
    context: Context,
    invocation: InvocationContext,
) -> str | None:
    own_tools = (tool for tool in tools_of(parent) if isinstance(tool, AgentTool))
    tool = next((tool for tool in own_tools if tool.agent is child), None) or AgentTool(child)
    response: Any = await invocation.plugin_manager.run_before_tool_callback(
        tool=tool, tool_args=arguments, tool_context=context
    )
    if response is None:
        response = await run_callbacks(
            parent.canonical_before_tool_callbacks, tool=tool, args=arguments, tool_context=context
        )
    if response is None:
        return None
    if isinstance(response, dict) and len(fields := cast(JsonObject, response)) == 1:
        [response] = fields.values()
    return response if isinstance(response, str) else to_json(response, fallback=str).decode()
