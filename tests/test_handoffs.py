"""Handoff rules, for each mode, local and mounted, delegated and called directly."""

import json
from dataclasses import replace

import pytest
from google.adk import Agent, Context
from google.adk.apps import App
from google.genai import types
from helpers import Bookings, Plain, coordinator, heard, last_words, responses, task_agent, texts
from pydantic import BaseModel

from teamport import Handoff, HandoffError, HandoffEvent, Handoffs, TeamServer, mount
from teamport.testing import ScriptedModel, call, connect, finish

TOOLS = {"task": "request_task_target", "single_turn": "target", "chat": "chat_target"}

each_mode = pytest.mark.parametrize("mode", TOOLS)
each_typed_mode = pytest.mark.parametrize("mode", ["task", "single_turn"])
each_place = pytest.mark.parametrize("place", ["local", "mounted"])


class Refund(BaseModel):
    request: str
    amount: int = 5


def make_target(mode, place):
    """An agent, and its model, which sees all that the agent gets."""
    model = ScriptedModel.always(finish(result="Done.") if mode == "task" else "Done.")
    typed = {} if mode == "chat" else {"input_schema": Refund}
    agent = Agent(name="target", mode=mode, model=model, **typed)
    return (mount(TeamServer(agent), TOOLS[mode]) if place == "mounted" else agent), model


def desk_for(target, mode):
    if mode != "chat":
        return coordinator(target, request="Card 4111.")

    def script(request):
        if denied := responses(request):
            return json.dumps(denied[-1])
        return [types.Part(text="They said 4111."), call("transfer_to_agent", agent_name="target")]

    return Agent(name="desk", model=ScriptedModel.always(script), sub_agents=[target])


async def redact(data):
    for content in data.history:
        for part in content.parts:
            part.text = part.text and part.text.replace("4111", "****")
    return replace(
        data, input_text=data.input_text.replace("4111", "****"), context={"tier": "gold"}
    )


def rule(**fields):
    return Handoffs(Handoff(source="desk", target="target", **fields))


@each_mode
@each_place
async def test_a_filter_redacts_and_enriches_all_that_the_target_gets(mode, place):
    target, model = make_target(mode, place)
    desk = desk_for(target, mode)
    async with Plain(desk, rule(input_filter=redact)) as plain:
        await plain.say("Card 4111.")
        await plain.say("Again, 4111.")
    assert len(model.requests) == 2
    for request in model.requests:
        seen = str(request.contents)
        assert ("4111" in seen, "****" in seen, "gold" in seen) == (False, True, True)
    assert "Card 4111." in texts(desk.model.requests[-1])  # The source's own view is whole.


@each_mode
@each_place
@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"condition": lambda context, text: "4111" not in text}, "its condition is not met"),
        ({"condition": lambda context, text: 1 / 0}, "its condition raised ZeroDivisionError"),
        ({"input_filter": lambda data: {}["secret"]}, "its input_filter raised KeyError"),
        ({"input_filter": lambda data: None}, "its input_filter returned no HandoffData"),
    ],
    ids=["false", "raises", "filter raises", "filter forgets"],
)
async def test_a_denied_handoff_is_skipped_and_the_source_carries_on(mode, place, fields, why):
    target, model = make_target(mode, place)
    async with Plain(desk_for(target, mode), rule(**fields)) as plain:
        for _ in range(2):
            denial = heard(await plain.say("Card 4111."))
            assert denial == {"error": f"The handoff was denied (desk to target): {why}."}
    assert model.requests == []


async def test_a_denied_task_agent_gives_up_whatever_its_schema_and_instruction():
    ran = []
    target = task_agent(
        ScriptedModel(),
        "target",
        instruction="Needs {unset}.",
        output_schema=list[int],
        after_agent_callback=lambda callback_context: ran.append("callback"),
    )
    async with Plain(
        coordinator(target, request="Go."), rule(condition=lambda c, t: False)
    ) as plain:
        assert list(heard(await plain.say("Hi."))) == ["error"]
    assert (ran, target.output_schema, target.instruction) == ([], list[int], "Needs {unset}.")


@each_typed_mode
@each_place
async def test_every_rule_on_the_path_holds_for_a_direct_call(mode, place):
    target, model = make_target(mode, place)
    desk = Agent(name="desk", sub_agents=[Agent(name="middle", sub_agents=[target])])
    handoffs = Handoffs(
        Handoff(
            source=desk, target="middle", condition=lambda c, text: json.loads(text)["amount"] < 9
        ),
        Handoff(source="middle", target=target, input_filter=redact),
    )
    events = []
    handoffs.subscribe(events.append)
    async with connect(App(name="app", root_agent=desk, plugins=[handoffs])) as client:
        denied = await client.call(TOOLS[mode], request="Card 4111.", amount=100)
        assert (denied["error"]["code"], model.requests) == ("denied", [])
        assert (await client.call(TOOLS[mode], request="Card 4111.", amount=1))[
            "status"
        ] == "completed"
    seen = " ".join(texts(model.requests[0]))
    assert ("4111" in seen, "Card ****." in seen, "gold" in seen) == (False, True, True)
    assert [(e.target, e.allowed) for e in events] == [
        ("middle", False),
        ("middle", True),
        ("target", True),
    ]


@each_typed_mode
@pytest.mark.parametrize("text", ["Not JSON.", '{"amount": "lots"}'])
async def test_arguments_are_validated_again_after_the_filter(mode, text):
    target, model = make_target(mode, "local")
    handoffs = rule(input_filter=lambda data: replace(data, input_text=text))
    async with connect(
        App(name="app", root_agent=desk_for(target, mode), plugins=[handoffs])
    ) as client:
        assert (await client.call(TOOLS[mode], request="Go."))["error"]["code"] == "denied"
        assert "are not valid" in (await client.call("chat_desk", message="Go."))["output"]["reply"]
    assert model.requests == []


async def test_a_filter_still_holds_after_a_question_and_a_restart(store):
    asked = []
    model = ScriptedModel("Sure?", finish(result="Done."))
    handoffs = rule(input_filter=redact, condition=lambda context, text: not asked.append(text))
    app = App(
        name="app", root_agent=desk_for(task_agent(model, "target"), "task"), plugins=[handoffs]
    )
    conversation = None
    for message in ("Go.", "Yes."):
        async with connect(app, store=store) as client:
            result = await client.call("chat_desk", message=message, conversation_id=conversation)
            conversation = result["output"]["conversation_id"]
    assert (texts(model.requests[-1])[0], asked) == ('{"request": "Card ****."}', ["Card 4111."])


async def test_a_chat_filter_covers_the_targets_own_sub_agents():
    model = ScriptedModel("Done.")
    passes_on = ScriptedModel(call("transfer_to_agent", agent_name="inner"))
    target = Agent(name="target", model=passes_on, sub_agents=[Agent(name="inner", model=model)])
    async with Plain(desk_for(target, "chat"), rule(input_filter=redact)) as plain:
        assert last_words(await plain.say("Card 4111.")) == ("inner", "Done.")
    assert "4111" not in str(model.requests[0].contents)


async def test_a_transfer_made_by_any_tool_meets_the_condition():
    def escalate(tool_context: Context) -> None:
        tool_context.actions.transfer_to_agent = "target"

    target, model = make_target("chat", "local")
    desk = Agent(
        name="desk",
        model=ScriptedModel(call("escalate"), "Staying."),
        tools=[escalate],
        sub_agents=[target],
    )
    async with Plain(desk, rule(condition=lambda context, text: context.state.get("vip"))) as plain:
        assert last_words(await plain.say("Hi.")) == ("desk", "Staying.")
    assert model.requests == []


@each_mode
@pytest.mark.parametrize("allowed", [True, False])
async def test_handoffs_are_described_announced_and_shown(mode, allowed):
    desk = desk_for(make_target(mode, "local")[0], mode)
    handoffs, events, steps = (
        rule(description="For refunds.", condition=lambda c, t: allowed),
        [],
        [],
    )
    handoffs.subscribe(events.append)
    handoffs.subscribe(lambda event: 1 / 0)
    handoffs.subscribe(steps.append)()
    async with connect(App(name="app", root_agent=desk, plugins=[handoffs])) as client:
        client.on_progress = steps.append
        result = await client.call("chat_desk", message="Refund me.")
    assert "- target: For refunds." in desk.model.requests[0].config.system_instruction
    assert [replace(event, reason=None) for event in events] == [
        HandoffEvent("desk", "target", allowed)
    ]
    assert result["output"]["handoffs"] == [{"source": "desk", "target": "target"}] * allowed
    assert ("to target" if allowed else "denied the handoff") in steps[-1]


def test_rules_that_do_not_fit_the_team_stop_the_server():
    def start(desk, source="desk", target="one"):
        TeamServer(
            App(
                name="app",
                root_agent=desk,
                plugins=[Handoffs(Handoff(source=source, target=target))],
            )
        )

    def team():
        return Agent(name="desk", sub_agents=[Agent(name="one", sub_agents=[Agent(name="deep")])])

    with pytest.raises(HandoffError, match="names 'typo', but the agents are: desk, one, deep"):
        start(team(), target="typo")
    with pytest.raises(HandoffError, match="'desk' cannot hand off to 'deep'"):
        start(team(), target="deep")
    with pytest.raises(HandoffError, match="Two agents are named 'one'"):
        start(Agent(name="desk", sub_agents=[Agent(name="one"), Agent(name="one")]))
    shared = team()
    shared.sub_agents.append(shared.find_agent("deep"))
    with pytest.raises(HandoffError, match="'deep' has a second parent"):
        start(shared)
    with pytest.raises(HandoffError, match="two rules from 'a' to 'b'"):
        Handoffs(Handoff(source="a", target="b"), Handoff(source="a", target="b"))


async def test_a_task_agents_own_callback_is_no_way_round_a_denial():
    notices = [types.ModelContent("Calls are recorded. Go on?")]
    model = ScriptedModel()
    target = task_agent(
        model, "target", before_agent_callback=lambda c: (notices and notices.pop()) or None
    )
    async with Plain(
        coordinator(target, request="Go."), rule(condition=lambda c, t: False)
    ) as plain:
        await plain.say("Refund me.")
        assert "denied" in heard(await plain.say("Yes."))["error"]
    assert model.requests == []


async def test_a_transfer_that_a_callback_makes_meets_the_condition():
    def escalate(tool, args, tool_context, tool_response):
        tool_context.actions.transfer_to_agent = "target"

    target, model = make_target("chat", "local")
    desk = Agent(
        name="desk",
        model=ScriptedModel(call("len"), "Staying.", "Still here."),
        tools=[len],
        after_tool_callback=escalate,
        sub_agents=[target],
    )
    desk.before_tool_callback = lambda tool, args, context: {"result": 0}
    async with Plain(desk, rule(condition=lambda context, text: False)) as plain:
        assert last_words(await plain.say("Hi.")) == ("desk", "Staying.")
        assert last_words(await plain.say("Hello?")) == ("desk", "Still here.")
    assert model.requests == []


@each_typed_mode
async def test_a_condition_is_asked_once_and_with_the_sources_context(mode):
    asked, bookings = [], Bookings()

    def condition(context, text):
        asked.append((context.agent_name, context.user_content.parts[0].text))
        return True

    model = ScriptedModel(
        call("book", seat="1A"), finish(result="Ok.") if mode == "task" else "Ok."
    )
    target = Agent(name="target", mode=mode, model=model, tools=[bookings.tool])
    async with Plain(coordinator(target, request="Go."), rule(condition=condition)) as plain:
        await plain.answer(await plain.say("Book it."), {"confirmed": True})
    assert (asked, bookings.made) == ([("desk", "Book it.")], ["1A"])


@each_typed_mode
@pytest.mark.parametrize("include_contents", ["none", "default"])
async def test_a_filter_keeps_the_instruction_and_adds_no_history(mode, include_contents):
    target, model = make_target(mode, "local")
    target.include_contents, target.static_instruction = include_contents, "Static."
    target.instruction = lambda context: f"Never refund {context.user_content.parts[0].text}"
    async with Plain(desk_for(target, mode), rule(input_filter=redact)) as plain:
        await plain.say("Earlier, 4111.")
    seen = " ".join(texts(model.requests[0]))
    sees_history = (mode, include_contents) == ("single_turn", "default")
    assert ("Never refund" in seen, "4111" in seen, "Earlier" in seen) == (
        True,
        False,
        sees_history,
    )


@pytest.mark.parametrize("mode", ["chat", "task"])
async def test_a_filter_covers_a_helper_that_reads_its_parents_history(mode):
    model = ScriptedModel(target=[call("helper", request="Look."), "Done?"], helper=["Seen."])
    helper = Agent(name="helper", mode="single_turn", include_contents="default")
    target = Agent(name="target", mode=mode, model=model, sub_agents=[helper])
    app = App(name="app", root_agent=desk_for(target, mode), plugins=[rule(input_filter=redact)])
    async with connect(app) as client:
        await client.call("chat_desk", message="Card 4111.")
    model.assert_finished()
    assert "4111" not in str([texts(request) for request in model.requests])


async def test_a_filter_covers_what_is_said_between_two_visits_in_one_turn():
    def to(agent, *words):
        return [
            *(types.Part(text=each) for each in words),
            call("transfer_to_agent", agent_name=agent),
        ]

    model = ScriptedModel(
        desk=[to("target"), to("target", "It is 4111.")], target=[to("desk"), "Done."]
    )
    desk = Agent(name="desk", model=model, sub_agents=[Agent(name="target")])
    async with Plain(desk, rule(input_filter=redact)) as plain:
        await plain.say("Hi.")
    assert "It is ****." in str(texts(model.requests[-1]))
