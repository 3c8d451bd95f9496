"""A direct call is no way round the team's own gates."""

import pytest
from google.adk import Agent
from google.adk.apps import App
from google.adk.plugins import BasePlugin
from google.genai import types
from helpers import Bookings, single_turn_agent, start, task_agent, texts
from pydantic import BaseModel

from teamport.testing import ScriptedModel, call, connect, finish

pytestmark = pytest.mark.each_store


def refusal(text):
    return types.Content(role="model", parts=[types.Part(text=text)])


class Card(BaseModel):
    number: str


async def test_ancestors_seed_state_from_the_root_down_and_once():
    def seed(callback_context):
        trail = callback_context.state.get("trail", "")
        callback_context.state["trail"] = f"{trail}/{callback_context.agent_name}"

    model = ScriptedModel("Sure?", finish(result="Done."))
    worker = task_agent(model, instruction="You came by {trail}.")
    middle = Agent(name="middle", before_agent_callback=[seed], sub_agents=[worker])
    async with connect(
        Agent(name="desk", before_agent_callback=seed, sub_agents=[middle])
    ) as client:
        await client.answer(await start(client), "Yes")
    assert all("You came by /desk/middle." in r.config.system_instruction for r in model.requests)
    model.assert_finished()


async def test_an_ancestor_refuses(protocol):
    async def members_only(ctx):
        return None if ctx.state.get("member") else refusal("Members only.")

    model = ScriptedModel(finish(result="Welcome."))
    team = Agent(name="desk", before_agent_callback=members_only, sub_agents=[task_agent(model)])
    async with connect(team, protocol=protocol) as client:
        denied = await start(client)
        assert (denied["error"], denied["ran"]) == (
            {"code": "denied", "message": "Members only."},
            [],
        )
        assert model.requests == []
    async with connect(team, initial_state={"member": True}) as client:
        assert (await start(client))["status"] == "completed"


async def test_a_gate_that_raises_lets_nothing_through():
    model = ScriptedModel()
    team = Agent(
        name="desk", before_agent_callback=lambda ctx: 1 / 0, sub_agents=[task_agent(model)]
    )
    async with connect(team) as client:
        assert (await start(client))["error"]["code"] == "agent_error"
    assert model.requests == []


@pytest.mark.parametrize("make", [task_agent, single_turn_agent])
async def test_the_agents_own_refusal_is_neither_a_question_nor_an_output(make):
    agent = make(
        ScriptedModel(),
        name="agent",
        input_schema=Card,
        output_schema=Card,
        before_agent_callback=lambda callback_context: refusal("Closed today."),
    )
    async with connect(agent) as client:
        result = await client.call(
            "request_task_agent" if make is task_agent else "agent", number="1"
        )
    assert result["error"] == {"code": "denied", "message": "Closed today."}


async def test_a_single_turn_agents_own_callback_may_answer_from_a_cache():
    agent = single_turn_agent(
        ScriptedModel(),
        output_schema=Card,
        before_agent_callback=lambda callback_context: refusal('{"number": "42"}'),
    )
    async with connect(agent) as client:
        assert (await client.call("helper", request="Go."))["output"] == {"number": "42"}


async def test_the_parents_tool_callback_refuses_a_single_turn_agent_and_all_below_it():
    def gate(tool, args, tool_context):
        return {"error": f"{tool_context.agent_name} may not use {tool.name}."}

    helper = single_turn_agent("", sub_agents=[task_agent("")])
    team = Agent(name="desk", model=ScriptedModel(), before_tool_callback=gate, sub_agents=[helper])
    async with connect(team) as client:
        for result in await client.call("helper", request="Go."), await start(client):
            assert result["error"] == {"code": "denied", "message": "desk may not use helper."}


async def test_what_the_parents_tool_callback_takes_out_never_reaches_the_agent(store):
    def redact(tool, args, tool_context):
        args["number"] = f"****{args['number'][-2:]}"

    seen, bookings = [], Bookings()
    model = ScriptedModel(call("book", seat="1A"), "Paid.")
    helper = single_turn_agent(
        model,
        input_schema=Card,
        tools=[bookings.tool],
        before_agent_callback=lambda ctx: seen.append(ctx.user_content.parts[0].text),
    )
    team = Agent(name="desk", before_tool_callback=redact, sub_agents=[helper])
    async with connect(team, store=store) as client:
        asked = await client.call("helper", number="41112299")
    async with connect(team, store=store) as client:
        assert (await client.approve(asked))["output"] == "Paid."
    assert {*seen, *(text for r in model.requests for text in texts(r))} == {'{"number":"****99"}'}


async def test_a_filter_that_breaks_the_arguments_denies():
    helper = single_turn_agent(ScriptedModel(), input_schema=Card)
    team = Agent(
        name="desk", before_tool_callback=lambda t, args, c: args.clear(), sub_agents=[helper]
    )
    async with connect(team) as client:
        assert (await client.call("helper", number="1"))["error"]["code"] == "denied"


class Policy(BasePlugin):
    def __init__(self, refuse=None):
        super().__init__("policy")
        self.refuse, self.seen, self.closed = refuse, [], 0

    async def on_user_message_callback(self, *, invocation_context, user_message):
        text = user_message.parts[0].text.replace("secret", "[hidden]")
        return types.Content(role="user", parts=[types.Part(text=text)])

    async def before_run_callback(self, *, invocation_context):
        return refusal("Not now.") if self.refuse == "run" else None

    async def before_agent_callback(self, *, agent, callback_context):
        self.seen.append(agent.name)
        return refusal("Not now.") if self.refuse == agent.name else None

    async def close(self):
        self.closed += 1


async def test_an_apps_plugins_see_every_task_and_close_once():
    def shout(tool, args, tool_context):
        args["request"] += "!"

    policy, model = Policy(), ScriptedModel(finish(result="Done."), "Hi.")
    agents = [task_agent(""), single_turn_agent("")]
    team = Agent(name="desk", model=model, sub_agents=agents, before_tool_callback=shout)
    async with connect(App(name="app", root_agent=team, plugins=[policy])) as client:
        await start(client, "A secret.")
        await client.call("helper", request="A secret")
        assert policy.closed == 0
    assert [texts(request) for request in model.requests] == [
        ['{"goal":"A [hidden]."}'],
        ["A [hidden]!"],
    ]
    assert (policy.seen, policy.closed) == (["desk", "worker", "desk", "helper"], 1)


@pytest.mark.parametrize("refuse", ["run", "desk", "worker"])
async def test_a_plugin_refuses(refuse):
    team = Agent(name="desk", model=ScriptedModel(), sub_agents=[task_agent("")])
    async with connect(App(name="app", root_agent=team, plugins=[Policy(refuse)])) as client:
        assert (await start(client))["error"] == {"code": "denied", "message": "Not now."}
