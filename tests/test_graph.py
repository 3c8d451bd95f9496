"""`teamport graph`: what it says of a team, and that Mermaid draws it so."""

import re
from textwrap import dedent

import pytest
from google.adk import Agent, Workflow
from google.adk.agents import LoopAgent, ParallelAgent
from google.adk.apps import App
from google.adk.tools import AgentTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.workflow import DEFAULT_ROUTE
from helpers import ROOT, teamport

from teamport import Handoff, Handoffs
from teamport.adk.graphing import graph
from teamport.adk.team import Team

pytestmark = pytest.mark.filterwarnings("ignore:.*Agent is deprecated:DeprecationWarning")

AWKWARD = [
    '"]; click n1 "javascript:throw 1" <img src=x onerror="throw 2"> &amp; #35;',
    "`**bold**` _slanted_ [link](javascript:x) www.example.com $$x^2$$ fa:fa-car \\n",
    "%%{init: {}}%% a | b --> c; style n1 fill:#f00; direction TB",
    "1. first",
    "- item",
    "---",
    "航班 ✈",
]


def drawn(team):
    return graph([Team.of(team, location=ROOT)])


def test_the_command_prints_agents_with_their_modes_tools_and_mounts():
    assert teamport("graph", ROOT / "servers/travel", ROOT / "servers/concierge").stdout == dedent(
        """\
        flowchart LR
          subgraph n1["<b>travel</b>"]
            n2("<b>travel_desk</b><br>chat<br>served as chat_travel_desk")
            n3("<b>weather_checker</b><br>single_turn<br>served as weather_checker<br>\
tools: look_up_climate")
            n4("<b>flight_booker</b><br>task<br>served as request_task_flight_booker<br>\
tools: search_flights, book_flight")
          end
          subgraph n5["<b>concierge</b>"]
            n6("<b>concierge</b><br>chat<br>served as chat_concierge")
            n7[["<b>trip_weather</b><br>single_turn<br>served as trip_weather<br>\
mounts weather_checker of the team 'travel'"]]
            n8[["<b>trip_booker</b><br>task<br>served as request_task_trip_booker<br>\
mounts request_task_flight_booker of the team 'travel'"]]
          end
          n2 -->|"calls"| n3
          n2 -->|"calls"| n4
          n3 -.-> n2
          n4 -.-> n2
          n6 -->|"calls"| n7
          n6 -->|"calls"| n8
        """
    )


@pytest.mark.parametrize("page", ["README.md", "docs/graph.md"])
def test_the_graphs_in_the_docs_are_what_their_commands_print(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    shown = re.findall(r"teamport graph (\S+)\n```\n\n```mermaid\n(.*?)```", text, re.DOTALL)
    assert len(shown) == text.count("```mermaid") > 0
    for target, picture in shown:
        assert teamport("graph", target, cwd=ROOT).stdout == picture


def test_transfers_follow_the_flags_and_carry_their_rules():
    def is_paid(context, text): ...

    def redact(data): ...

    shut = Agent(name="shut", disallow_transfer_to_parent=True, disallow_transfer_to_peers=True)
    helper = AgentTool(Agent(name="helper"))
    desk = Agent(name="desk", sub_agents=[Agent(name="free", tools=[helper]), shut])
    rules = Handoffs(
        Handoff(
            source=desk, target=shut, description="Bills.", condition=is_paid, input_filter=redact
        ),
        Handoff(source=shut, target=desk),
    )
    assert drawn(App(name="desk", root_agent=desk, plugins=[rules])) == dedent(
        """\
        flowchart LR
          n1("<b>desk</b><br>chat<br>served as chat_desk")
          n2("<b>free</b><br>chat")
          n3("<b>helper</b><br>chat")
          n4("<b>shut</b><br>chat")
          n2 -->|"calls"| n3
          n1 <-.-> n2
          n1 ==>|"Bills.<br>if is_paid<br>filter: redact"| n4
          n2 -.-> n4
          n4 --x|"a rule, but no transfer"| n1"""
    )


def test_a_toolset_is_named_but_never_opened():
    class Shop(BaseToolset):
        async def get_tools(self, readonly_context=None):
            raise AssertionError("It was opened.")

    assert "tools: Shop" in drawn(Agent(name="desk", tools=[Shop()]))


def routed(*routes):
    """A workflow that has a step for each route, and a workflow inside it for all others."""

    def sort(): ...

    def file(): ...

    steps = {route: Agent(name=f"step_{number}") for number, route in enumerate(routes)}
    rest = Workflow(name="rest", edges=[("START", file)])
    return Workflow(name="flow", edges=[("START", sort), (sort, steps | {DEFAULT_ROUTE: rest})])


def test_a_workflow_has_its_edges_their_routes_and_the_workflows_inside_it():
    assert drawn(routed("urgent")) == dedent(
        """\
        flowchart LR
          subgraph n1["<b>flow</b> · Workflow · served as request_task_flow"]
            n2(("<b>start</b>"))
            n3["<b>sort</b>"]
            n4("<b>step_0</b><br>single_turn")
            subgraph n5["<b>rest</b> · Workflow"]
              n6(("<b>start</b>"))
              n7["<b>file</b>"]
            end
          end
          n2 --> n3
          n3 -->|"urgent"| n4
          n6 --> n7
          n3 -->|"otherwise"| n5"""
    )


def test_a_loop_orders_its_steps_and_a_parallel_agent_does_not():
    checks = ParallelAgent(name="checks", sub_agents=[Agent(name="facts"), Agent(name="tone")])
    loop = LoopAgent(name="edit", sub_agents=[Agent(name="writer"), checks])
    links = [line.strip() for line in drawn(loop).splitlines() if "->" in line]
    assert links == ["n2 --> n3", 'n3 -->|"again"| n2']


@pytest.mark.node
async def test_mermaid_draws_every_team_and_shows_awkward_words_as_they_are():
    from browser import bundled, chromium_page

    def unspaced(labels):  # Mermaid drops the spaces at which it wraps a line.
        return sorted(label.replace(" ", "") for label in labels)

    bold = ".node [font-weight=bold]"
    names = ["end", "graph", "_x_", "__init__", "o", "style"]
    keywords = Agent(name="subgraph", sub_agents=[Agent(name=name) for name in names])
    async with chromium_page() as page:
        await page.add_script_tag(content=bundled("draw_mermaid.mjs"))

        async def labels(text, selector):
            await page.evaluate("text => draw(text)", text)
            assert await page.locator("svg :is(a, img, image, [font-style], math)").count() == 0
            return unspaced(await page.locator(selector).all_text_contents())

        everyone = await labels(teamport("graph", ROOT / "servers").stdout, bold)
        assert {"trip_booker", "researcher", "diagnosis", "flight_booker"} < set(everyone)
        assert await labels(drawn(keywords), bold) == sorted(["subgraph", *names])
        routes = await labels(drawn(routed(*AWKWARD, "a\u202eb\x1b\nc")), ".edgeLabel")
    assert routes == unspaced([*AWKWARD, "a\\u202eb\\x1b c", "otherwise"])
