"""Builds the root that runs one agent alone. It works on copies: the team is never changed."""

from collections.abc import AsyncGenerator, Callable
from typing import Any, cast

from google.adk import Context, Event
from google.adk.agents import BaseAgent, LlmAgent
from google.adk.workflow import BaseNode
from google.genai import types
from typing_extensions import override

from teamport.adk.events import WORKFLOW_END, first_message, mark, text_of
from teamport.adk.internals import quicken_finish_task
from teamport.adk.nodes import with_recorded_nodes
from teamport.adk.team import family_of
from teamport.core.catalog import Kind


def root_for(agent: BaseNode, kind: Kind, *, on_admitted: Callable[..., None]) -> BaseNode:
    """`on_admitted` is called when the agent's own `before_agent_callback`s have let it run."""
    if kind == "chat":
        team = cast(BaseAgent, agent).clone()
        for member in family_of(team):
            if isinstance(member, LlmAgent):
                # Or ADK 2.17 raises when an agent that was transferred to delegates a task.
                member.rerun_on_resume = True
        return team
    if not isinstance(agent, BaseAgent):
        # Its output is validated once, by us, so that aliases and defaults survive.
        workflow = with_recorded_nodes(agent.model_copy(update={"output_schema": None}))
        return Driver(name="teamport", target=workflow)
    changes: dict[str, Any] = {
        "before_agent_callback": [*agent.canonical_before_agent_callbacks, on_admitted]
    }
    if not isinstance(agent, LlmAgent):
        return agent.clone(changes)

    changes |= {
        "disallow_transfer_to_parent": True,
        "disallow_transfer_to_peers": True,
        "input_schema": None,  # Already applied, and validators must not compound.
        "parallel_worker": None,
    }
    if kind == "task":
        quicken_finish_task(clone := agent.clone(changes))
        return Driver(name="teamport", target=_under_ancestors(clone, agent))
    # ADK refuses a single_turn agent as root, and raises on its first invalid reply. As a chat
    # agent it does neither, and when told to mend a reply it still sees what its tools returned.
    changes |= {"mode": "chat", "include_contents": "default", "output_key": None}
    return _under_ancestors(agent.clone(changes), agent)


def needs_checkpoints(root: BaseNode) -> bool:
    """Whether to run it as a resumable app, which is how ADK's workflows remember their place.

    LLM agents need none, and a custom agent that was not written for it would skip its later steps.
    """
    if type(root).__module__.startswith("google.adk.") and not isinstance(root, LlmAgent):
        return True
    return isinstance(root, LlmAgent) and any(map(needs_checkpoints, root.sub_agents))


class Driver(BaseNode):
    """Runs a task agent or a Workflow from the session's first message, on every resume.

    As the root itself, either would take the answer to its question for a new input.
    """

    target: BaseNode
    rerun_on_resume: bool = True

    @override
    async def _run_impl(self, *, ctx: Context, node_input: Any) -> AsyncGenerator[Any, None]:
        is_agent = isinstance(self.target, BaseAgent)
        output = await ctx.run_node(
            self.target, first_message(ctx.session.events), run_id="task", raise_on_wait=True
        )
        if not is_agent:  # A task agent's output is read from its `finish_task` call.
            if isinstance(output, types.Content):
                output = text_of(output)
            end = Event(output=[output])
            mark(end, WORKFLOW_END)
            yield end


def _under_ancestors(clone: LlmAgent, original: LlmAgent) -> LlmAgent:
    """Give a clone copies of its ancestors, whose only line of descent leads to it.

    It inherits their model and global instruction, and a name looked up from the root finds
    the clone rather than the original, which could transfer out.
    """
    child: BaseAgent = clone
    ancestor = original.parent_agent
    while ancestor:
        child.parent_agent = ancestor.model_copy(update={"sub_agents": [child]})
        child, ancestor = child.parent_agent, ancestor.parent_agent
    return clone
