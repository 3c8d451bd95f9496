"""`teamport check` finds what would go wrong, and says how to mend it."""

import json
import sys

import pytest
from google.adk import Agent
from google.adk.agents import SequentialAgent
from helpers import ROOT, single_turn_agent, task_agent, teamport, write
from pydantic import Field, create_model

from teamport import TeamServer, mount
from teamport.testing import ScriptedModel

MODEL = ScriptedModel()
WELL = {"description": "Helps."}


def problems(team, **options):
    findings = TeamServer(team, **options).check()
    assert all(finding.remedy for finding in findings)
    assert MODEL.requests == []
    return [f"{finding.level}: {finding.subject}: {finding.problem}" for finding in findings]


def made_a_task_afterwards():
    agent = Agent(name="late", model=MODEL, **WELL)
    agent.mode = "task"
    return agent


FAULTY = {
    "error: worker: It has no description": lambda: task_agent(MODEL),
    "error: worker: Its model needs GOOGLE_API_KEY": lambda: task_agent("gemini-3.5-flash", **WELL),
    "error: worker: Its model needs OPENAI_API_KEY": lambda: task_agent("gpt-4o", **WELL),
    "error: worker: Its model cannot be loaded": lambda: task_agent("anthropic/claude-x", **WELL),
    "error: late: It is a task agent with no finish_task": made_a_task_afterwards,
    "error: worker: It is a task agent inside a SequentialAgent": lambda: SequentialAgent(
        name="steps", sub_agents=[task_agent(MODEL)], **WELL
    ),
    "error: worker: Its instruction needs the state key {never_set}": lambda: task_agent(
        MODEL, instruction='Use {never_set} and {maybe?}, as in {"json": 1}.', **WELL
    ),
    "error: worker: Its input schema is too large": lambda: task_agent(
        MODEL, input_schema=create_model("Big", x=(int, Field(description="x" * 5000))), **WELL
    ),
    "warning: worker: When it is called directly, the before_model_callback of desk": lambda: Agent(
        name="desk",
        model=MODEL,
        before_model_callback=print,
        sub_agents=[task_agent("", **WELL)],
        **WELL,
    ),
}


@pytest.mark.filterwarnings("ignore:SequentialAgent is deprecated")
@pytest.mark.parametrize("expected", FAULTY)
def test_each_fault_is_found_and_nothing_else(expected):
    [found] = problems(FAULTY[expected]())
    assert found.startswith(expected)


def test_a_placeholder_that_something_sets_is_fine():
    agent = task_agent(
        MODEL, instruction="{seeded} {user:written} {draft}", output_key="dr" + "aft", **WELL
    )
    agent.before_agent_callback = lambda context: context.state.update({"user:written": 1})
    assert problems(agent, initial_state=dict(seeded=1)) == []  # noqa: C408 - not as a literal


def test_a_mount_that_is_down_or_has_drifted(tmp_path):
    pin = tmp_path / "pin.json"
    assert problems(mount(TeamServer(single_turn_agent("", **WELL)), "helper", pin=pin)) == []
    [down] = problems(mount([sys.executable, "-c", ""], "helper", pin=pin))
    [drifted] = problems(
        mount(TeamServer(single_turn_agent("", output_schema=int)), "helper", pin=pin)
    )
    assert ("Cannot reach" in down, "changed its output_schema" in drifted) == (True, True)


def test_the_bundled_teams_are_clean_given_a_key():
    done = teamport("check", ROOT / "servers", env={"GOOGLE_API_KEY": "unused"})
    assert (done.stdout, done.returncode) == ("No problems found.\n", 0)


def test_a_name_clash_is_a_finding_and_an_exit_code(tmp_path):
    team = "from google.adk import Agent\nroot_agent = Agent(name='same', mode='task')"
    done = teamport(
        "check", write(tmp_path, {"one/agent.py": team, "two/agent.py": team}), "--json"
    )
    [finding] = json.loads(done.stdout)["findings"]
    assert ("would both be the tool" in finding["problem"], done.returncode) == (True, 1)
