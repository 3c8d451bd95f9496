"""Draws teams: who is in them, and every way that work can pass between them.

It reads the objects alone. No model is called and no toolset is opened.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.tools import AgentTool
from google.adk.workflow import DEFAULT_ROUTE, START, BaseNode, Edge, JoinNode, Workflow

from teamport.adk import internals
from teamport.adk.handoff_rules import Handoff
from teamport.adk.handoffs import Handoffs
from teamport.adk.mounted import MountedAgent
from teamport.adk.team import Team, tools_of
from teamport.core.diagram import Box, Link, mermaid


def graph(teams: Sequence[Team]) -> str:
    """The teams as Mermaid. Raises `HandoffError` if a team's rules do not fit it."""
    drawings = [_Drawing(team) for team in teams]
    boxes: list[Box] = []
    for team, drawing in zip(teams, drawings, strict=True):
        needs_frame = len(teams) > 1 and len(drawing.boxes) > 1
        name = team.prefix or team.app.name
        boxes += [Box("group", name, inside=drawing.boxes)] if needs_frame else drawing.boxes
    return mermaid(boxes, [link for drawing in drawings for link in drawing.links])


class _Drawing:
    def __init__(self, team: Team) -> None:
        self.boxes: list[Box] = []
        self.links: list[Link] = []
        self._served_as = {id(agent): tool.name for tool, agent in team.agents}
        self._drawn: dict[int, Box] = {}
        self._agents: list[BaseAgent] = []
        self._rules = {rule.edge: rule for rule in _rules_of(team)}
        self._draw(team.root, self.boxes)
        self._link_transfers()
        if isinstance(team.root, BaseAgent):
            self._link_dead_rules(team.root)

    def _draw(self, node: BaseNode, place: list[Box]) -> Box:
        if box := self._drawn.get(id(node)):
            return box
        box = self._drawn[id(node)] = self._box(node)
        place.append(box)
        if isinstance(node, LlmAgent):
            self._draw_team_of(node, box, place)
        elif isinstance(node, Workflow) and node.graph:
            self._draw_edges(node.graph.edges, box)
        elif isinstance(node, BaseAgent):
            self._draw_steps(node, box)
        return box

    def _box(self, node: BaseNode) -> Box:
        served = [f"served as {name}"] if (name := self._served_as.get(id(node))) else []
        if isinstance(node, MountedAgent):
            origin = f"mounts {node.contract.tool} of {node.remote.label}"
            return Box("mount", node.name, [node.role, *served, origin])
        if isinstance(node, LlmAgent):
            tools = [f"tools: {names}"] if (names := ", ".join(_tool_names(node))) else []
            return Box("agent", node.name, [node.mode or "chat", *served, *tools])
        if isinstance(node, Workflow | BaseAgent):
            return Box("group", node.name, [type(node).__name__, *served])
        return Box("step", node.name, ["join", *served] if isinstance(node, JoinNode) else served)

    def _draw_team_of(self, agent: LlmAgent, box: Box, place: list[Box]) -> None:
        self._agents.append(agent)
        for child in agent.sub_agents:
            self._draw(child, place)
        for callee in filter(None, map(_callee, tools_of(agent))):
            target = self._draw(callee, place)
            if rule := self._rules.pop((agent.name, callee.name), None):
                self.links.append(Link("rule", box, target, ["calls", *_terms(rule)]))
            else:
                self.links.append(Link("call", box, target, ["calls"]))

    def _draw_edges(self, edges: Sequence[Edge], group: Box) -> None:
        # Every Workflow shares ADK's one START, and each needs its own in the picture.
        group.inside.append(start := Box("start", "start"))
        for edge in edges:
            is_first = edge.from_node.name == START.name
            source = start if is_first else self._draw(edge.from_node, group.inside)
            target = self._draw(edge.to_node, group.inside)
            self.links.append(Link("call", source, target, _routes(edge)))

    def _draw_steps(self, agent: BaseAgent, group: Box) -> None:
        """Only ADK's own classes say in which order their sub-agents run."""
        steps = [self._draw(child, group.inside) for child in agent.sub_agents]
        # By name, since ADK has deprecated these classes.
        classes = {each.__name__ for each in type(agent).__mro__}
        if classes & {"SequentialAgent", "LoopAgent"}:
            self.links += [Link("call", *pair) for pair in pairwise(steps)]
        if "LoopAgent" in classes and steps:
            self.links.append(Link("call", steps[-1], steps[0], ["again"]))

    def _link_transfers(self) -> None:
        for agent in self._agents:
            if isinstance(agent, MountedAgent) and agent.role != "chat":
                continue  # It has no model here that could ask for a transfer.
            for target in internals.transfer_targets(agent):
                if id(target) not in self._drawn:
                    continue  # The team is a branch of a larger tree.
                ends = self._drawn[id(agent)], self._drawn[id(target)]
                if rule := self._rules.pop((agent.name, target.name), None):
                    self.links.append(Link("rule", *ends, _terms(rule)))
                else:
                    self.links.append(Link("transfer", *ends))

    def _link_dead_rules(self, root: BaseAgent) -> None:
        """The rules that are left lie where the flags allow no transfer."""
        for edge in self._rules:
            source, target = (self._drawn[id(root.find_agent(name))] for name in edge)
            self.links.append(Link("dead_rule", source, target, ["a rule, but no transfer"]))


def _rules_of(team: Team) -> Iterator[Handoff]:
    for plugin in team.app.plugins:
        if isinstance(plugin, Handoffs):
            plugin.check(team.root)
            yield from plugin.rules


def _callee(tool: object) -> BaseNode | None:
    """The agent or node behind a tool. ADK gives each typed sub-agent such a tool."""
    if isinstance(tool, AgentTool):
        return tool.agent
    return tool.node if isinstance(tool, internals.NodeTool) else None


def _tool_names(agent: LlmAgent) -> Iterator[str]:
    for tool in tools_of(agent):
        if not (_callee(tool) or isinstance(tool, internals.FinishTaskTool)):
            yield _name(tool)


def _terms(rule: Handoff) -> list[str]:
    terms = [rule.description] if rule.description else []
    if rule.condition:
        terms.append(f"if {_name(rule.condition)}")
    if rule.input_filter:
        terms.append(f"filter: {_name(rule.input_filter)}")
    return terms


def _routes(edge: Edge) -> list[str]:
    if edge.route is None:
        return []
    routes = edge.route if isinstance(edge.route, list) else [edge.route]
    return [", ".join("otherwise" if each == DEFAULT_ROUTE else str(each) for each in routes)]


def _name(thing: object) -> str:
    """Of a tool, a function, or else its class: a toolset would have to be opened to list it."""
    name = getattr(thing, "name", None) or getattr(thing, "__name__", type(thing).__name__)
    return str(name).replace("<lambda>", "a lambda")
