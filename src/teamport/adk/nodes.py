"""Puts a Workflow's function nodes in the ledger: they have effects, and no plugin sees them."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from google.adk import Context, Event, Workflow
from google.adk.workflow import BaseNode, Edge, FunctionNode
from google.genai import types
from typing_extensions import override

from teamport.adk import internals
from teamport.adk.events import text_of
from teamport.adk.run import CURRENT
from teamport.core.repeatable import is_repeatable


def with_recorded_nodes(node: BaseNode) -> BaseNode:
    """A copy of a Workflow, and of those inside it, whose function nodes are recorded."""
    if isinstance(node, Workflow) and node.graph:
        copies = {each.name: with_recorded_nodes(each) for each in node.graph.nodes}
        edges = [
            Edge(from_node=copies[e.from_node.name], to_node=copies[e.to_node.name], route=e.route)
            for e in node.graph.edges
        ]
        graph = node.graph.model_copy(update={"nodes": list(copies.values()), "edges": edges})
        return node.model_copy(update={"graph": graph})
    if not isinstance(node, FunctionNode):
        return node
    if node.rerun_on_resume and not (node.require_confirmation or node.auth_config):
        return node  # Its author has said that it may run again.
    same = {name: getattr(node, name) for name in _AS_THE_NODE}
    return _Recorded(function=node, **same)


_AS_THE_NODE = (
    "name",
    "description",
    "rerun_on_resume",
    "wait_for_output",
    "retry_config",
    "timeout",
    "state_schema",
)


class _Recorded(BaseNode):
    function: FunctionNode

    @override
    async def _run_impl(self, *, ctx: Context, node_input: Any) -> AsyncGenerator[Event, None]:
        run = CURRENT.get()
        given = text_of(node_input) if isinstance(node_input, types.Content) else node_input
        is_safe = is_repeatable(self.function, internals.function_of(self.function))
        if answered := await run.begin_call(self.name, given, ctx, is_repeatable=is_safe):
            yield Event(output=answered.result)
            return
        try:
            async with aclosing(self.function.run(ctx=ctx, node_input=node_input)) as events:
                async for event in events:
                    yield event
            await run.effects.finished(ctx, None)
        finally:
            run.effects.ended(ctx)
