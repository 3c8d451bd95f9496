"""Workflows, and agents that order their own steps, as the root."""

import anyio
import pytest
from google.adk import Agent, Context, Event, Workflow
from google.adk.agents import BaseAgent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.events import RequestInput
from google.adk.models.llm_response import LlmResponse
from google.adk.tools import exit_loop
from google.adk.workflow import FunctionNode, JoinNode, RetryConfig
from helpers import (
    Bookings,
    Gate,
    books_then_waits,
    responses,
    single_turn_agent,
    start,
    task_agent,
    texts,
)
from pydantic import BaseModel, Field

from teamport import RefusedError
from teamport.testing import ScriptedModel, call, connect, finish

# ADK still runs these three, and people's teams still hold them.
pytestmark = [
    pytest.mark.each_store,
    pytest.mark.filterwarnings("ignore:.*Agent is deprecated:DeprecationWarning"),
]


def flow(*steps, **fields):
    return Workflow(name="flow", edges=[("START", *steps)], **fields)


async def run(client, request="Go."):
    return await client.call("request_task_flow", request=request)


async def test_a_workflow_is_typed_from_its_schemas():
    class Order(BaseModel):
        count: int

    class Total(BaseModel):
        total_cents: int = Field(alias="totalCents")
        note: str | None = None

    def price(node_input: Order):
        return Total(totalCents=node_input.count * 250)

    async with connect(flow(price, input_schema=Order, output_schema=Total)) as client:
        done = await client.call("request_task_flow", count=3)
    assert done["output"] == {"totalCents": 750, "note": None}


async def test_a_workflow_output_that_breaks_its_schema_fails():
    async with connect(flow(lambda_named("bad", lambda: "many"), output_schema=int)) as client:
        assert (await run(client))["error"]["code"] == "invalid_output"


def lambda_named(name, function):
    return FunctionNode(func=function, name=name)


@pytest.mark.parametrize("output", [0, False, [], {"a": None}], ids=repr)
async def test_a_falsy_output_is_still_the_output(output):
    async with connect(flow(lambda_named("step", lambda: output))) as client:
        assert (await run(client))["output"] == output


async def test_a_workflow_with_no_output_gives_its_last_text_or_fails():
    def speak(node_input: str):
        if node_input == "Speak.":
            yield Event(message="All done.")

    async with connect(flow(speak)) as client:
        assert (await run(client, "Speak."))["output"] == "All done."
        assert (await run(client, "Hush."))["error"]["code"] == "invalid_output"


async def test_a_question_in_the_middle_repeats_no_step_and_keeps_the_input(protocol):
    ran = []

    def note(node_input: str):
        ran.append(node_input)

    model = ScriptedModel(
        helper=["The plan."], worker=["Which?", "Sure?", finish(result="That.")], writer=["Report."]
    )
    steps = note, single_turn_agent(model), task_agent(model), Agent(name="writer", model=model)
    async with connect(flow(*steps), protocol=protocol) as client:
        result = await client.answer(await client.answer(await run(client), "That."), "Yes.")
    assert (result["output"], ran) == ("Report.", ["Go."])
    assert texts(model.requests[-2]) == ["The plan.", "Which?", "That.", "Sure?", "Yes."]
    model.assert_finished()


async def test_a_wrong_answer_to_a_node_does_not_spoil_the_task():
    def ask():
        yield RequestInput(message="How many?", payload={"left": 4}, response_schema=int)

    def double(node_input: int):
        return node_input * 2

    async with connect(flow(ask, double)) as client:
        asked = await run(client)
        assert asked["question"]["message"] == 'How many?\n\n{"left":4}'
        with pytest.raises(RefusedError, match="not of type 'integer'"):
            await client.answer(asked, "a few")
        assert (await client.answer(asked, "3"))["output"] == 6


@pytest.mark.parametrize("as_tool", [True, False])
@pytest.mark.parametrize("approved", [True, False])
async def test_a_node_that_needs_confirmation_is_an_approval(as_tool, approved):
    bookings = Bookings()
    node = (
        bookings.tool
        if as_tool
        else FunctionNode(
            func=bookings.tool.func,
            require_confirmation=True,
            rerun_on_resume=True,
            parameter_binding="node_input",
        )
    )
    async with connect(flow(lambda_named("pick", lambda: {"seat": "1A"}), node)) as client:
        asked = await run(client)
        assert (asked["question"]["kind"], asked["question"]["action"]) == (
            "approval",
            'book({"seat":"1A"})',
        )
        with pytest.raises(RefusedError, match="answer_task cannot decide"):
            await client.answer(asked, {"confirmed": True})
        assert (await client.approve(asked, approved))["status"] == "completed"
    assert bookings.made == ["1A"] * approved


async def test_questions_in_parallel_branches_come_one_at_a_time():
    def asking(name):
        def ask():
            yield RequestInput(message=f"{name}?")

        return lambda_named(name, ask)

    async with connect(flow((asking("left"), asking("right")), JoinNode(name="join"))) as client:
        result = await run(client)
        for _ in range(2):
            result = await client.answer(result, result["question"]["message"].upper())
    assert result["output"] == {"left": "LEFT?", "right": "RIGHT?"}


async def test_an_empty_reply_in_one_step_is_not_passed_on_to_the_next():
    model = ScriptedModel(LlmResponse(), "Report on nothing.")
    async with connect(flow(single_turn_agent(model), Agent(name="writer", model=model))) as client:
        assert (await run(client))["error"]["code"] == "model_error"
    assert len(model.requests) == 1


async def test_a_node_keeps_its_own_retries():
    attempts = []

    def flaky():
        attempts.append(1)
        if len(attempts) == 1:
            raise ConnectionError
        return "Second time."

    node = FunctionNode(func=flaky, retry_config=RetryConfig(max_attempts=2, initial_delay=0))
    async with connect(flow(node)) as client:
        assert (await run(client))["output"] == "Second time."


async def close_at(gate, team, store, begin=run):
    async with connect(team, store=store, wait=0) as client:
        task_id = (await begin(client))["task_id"]
        await gate.reached.wait()
    gate.opened.set()
    return task_id


@pytest.mark.parametrize("again", [True, False])
async def test_an_interrupted_function_node_runs_again_only_after_a_yes(store, again):
    gate, ran = Gate(), []

    def reserve():
        ran.append("reserve")

    async def pay(ctx: Context):
        ran.append("pay")
        yield Event(message="Paying...")
        await gate.hold()
        yield "paid"

    team = flow(reserve, pay, lambda_named("report", lambda node_input: str(node_input)))
    task_id = await close_at(gate, team, store)
    async with connect(team, store=store) as client:
        asked = await client.call("wait_task", task_id=task_id)
        assert "may have taken effect" in asked["question"]["message"]
        done = await client.approve(asked, again)
    assert ("paid" if again else "outcome is unknown") in done["output"]
    assert ran == ["reserve", "pay"] + ["pay"] * again


@pytest.mark.parametrize("nested_in", ["workflow", "task agent"])
async def test_an_interrupted_single_turn_step_does_not_start_over(store, nested_in):
    gate, bookings = Gate(), Bookings(needs_approval=False)
    script = books_then_waits(gate)

    def count_visits(callback_context):
        callback_context.state["visits"] = callback_context.state.get("visits", 0) + 1

    helper = single_turn_agent(
        ScriptedModel.always(script), tools=[bookings.tool], before_agent_callback=count_visits
    )
    if nested_in == "workflow":
        team, begin = flow(helper), run
    else:
        model = ScriptedModel(call("helper", request="Book."), lambda r: finish(**responses(r)[-1]))
        team, begin = task_agent(model, sub_agents=[helper]), start
    task_id = await close_at(gate, team, store, begin)
    async with connect(team, store=store) as client:
        assert "Booked." in str((await client.call("wait_task", task_id=task_id))["output"])
    assert bookings.made == ["1A"]


async def test_a_step_that_was_cut_before_its_model_answered_is_not_skipped(store):
    gate = Gate()

    async def script(request):
        await gate.hold()
        return "The plan."

    def seed(callback_context):
        callback_context.state["seeded"] = True

    helper = single_turn_agent(ScriptedModel.always(script), before_agent_callback=seed)
    team = flow(helper, lambda_named("report", lambda node_input: f"Got {node_input}"))
    task_id = await close_at(gate, team, store)
    async with connect(team, store=store) as client:
        assert (await client.call("wait_task", task_id=task_id))["output"] == "Got The plan."


async def test_a_sequential_agent_gives_its_last_text_and_can_wait_for_approval():
    bookings = Bookings()
    model = ScriptedModel(one=["First."], two=[call("book", seat="1A"), "Second."], three=["Last."])
    steps = [
        Agent(name=name, model=model, tools=[bookings.tool]) for name in ("one", "two", "three")
    ]
    async with connect(SequentialAgent(name="flow", sub_agents=steps)) as client:
        assert (await client.approve(await run(client)))["output"] == "Last."
    assert bookings.made == ["1A"]
    model.assert_finished()


async def test_a_loop_agent_runs_until_it_exits():
    model = ScriptedModel("Draft one.", "Draft two.", call("exit_loop"))
    team = LoopAgent(name="flow", sub_agents=[Agent(name="writer", model=model, tools=[exit_loop])])
    async with connect(team) as client:
        assert (await run(client))["output"] == "Draft two."


async def test_a_parallel_agent_runs_every_branch():
    async def slower(request):
        await anyio.sleep(0.05)
        return "Right."

    model = ScriptedModel(left=["Left."], right=[slower])
    steps = [Agent(name=name, model=model) for name in ("left", "right")]
    async with connect(ParallelAgent(name="flow", sub_agents=steps)) as client:
        assert (await run(client))["output"] == "Right."
    model.assert_finished()


async def test_a_custom_agent_gives_its_output():
    class Counter(BaseAgent):
        async def _run_async_impl(self, ctx):
            yield Event(author=self.name, message="Counting.")
            yield Event(author=self.name, output={"letters": len(ctx.user_content.parts[0].text)})

    async with connect(Counter(name="flow")) as client:
        assert (await run(client, "four"))["output"] == {"letters": 4}


def booking_agent(name, bookings, **fields):
    def script(request):
        return f"{name} got {responses(request)}" if responses(request) else call("book", seat=name)

    return Agent(name=name, model=ScriptedModel.always(script), tools=[bookings.tool], **fields)


@pytest.mark.parametrize("shape", ["workflow", "parallel agent", "sub-agents"])
async def test_approvals_in_parallel_branches_all_take_effect(shape):
    bookings, begin = Bookings(), run
    mode = {"mode": "single_turn"} if shape == "sub-agents" else {}
    left, right = (booking_agent(name, bookings, **mode) for name in ("left", "right"))
    if shape == "workflow":
        team = flow((left, right), JoinNode(name="join"))
    elif shape == "parallel agent":
        team = ParallelAgent(name="flow", sub_agents=[left, right])
    else:
        both = [call("left", request="Go."), call("right", request="Go.")]
        model = ScriptedModel(both, finish(result="Done."))
        team, begin = task_agent(model, sub_agents=[left, right]), start
    async with connect(team) as client:
        done = await client.approve(await client.approve(await begin(client)))
    assert (done["status"], sorted(bookings.made)) == ("completed", ["left", "right"])


async def test_task_agents_in_parallel_branches_each_get_their_own_answer():
    def asking(name):
        return task_agent(ScriptedModel(f"{name}?", lambda r: finish(result=texts(r)[-1])), name)

    async with connect(flow((asking("left"), asking("right")), JoinNode(name="join"))) as client:
        result = await run(client)
        for _ in range(2):
            result = await client.answer(result, result["question"]["message"].upper())
    assert result["output"] == {"left": {"result": "LEFT?"}, "right": {"result": "RIGHT?"}}


async def test_a_workflow_that_drops_an_approved_call_does_not_complete():
    steps = SequentialAgent(name="steps", sub_agents=[booking_agent("one", Bookings())])
    async with connect(flow(steps)) as client:
        error = (await client.approve(await run(client)))["error"]
    assert "without making the approved call to book" in error["message"]


@pytest.mark.parametrize("last", ["Which city?", finish(result="Final.")], ids=["asks", "finishes"])
async def test_a_task_agent_that_ends_a_sequence_gives_its_output_but_never_its_question(last):
    model = ScriptedModel("A draft.", last)
    steps = [Agent(name="planner", model=model), task_agent(model)]
    async with connect(SequentialAgent(name="flow", sub_agents=steps)) as client:
        result = await run(client)
    assert result.get("output") == (None if last == "Which city?" else {"result": "Final."})


async def test_a_custom_agent_runs_all_its_steps_though_one_needs_approval():
    class Steps(BaseAgent):
        async def _run_async_impl(self, ctx):
            for step in self.sub_agents:
                async for event in step.run_async(ctx):
                    yield event

    guarded, free = Bookings(), Bookings(needs_approval=False)
    team = Steps(
        name="flow", sub_agents=[booking_agent("one", guarded), booking_agent("two", free)]
    )
    async with connect(team) as client:
        assert (await client.approve(await run(client)))["status"] == "completed"
    assert (guarded.made, free.made) == (["one"], ["two"])
