"""The whole team as a conversation."""

import pytest
from google.adk import Agent
from google.adk.models.llm_response import LlmResponse
from helpers import (
    Bookings,
    Gate,
    books_then_waits,
    eventually,
    responses,
    single_turn_agent,
    task_agent,
    texts,
)

from teamport import RefusedError, TeamServer, mount
from teamport.testing import ScriptedModel, call, connect, finish

pytestmark = pytest.mark.each_store


async def say(client, message, after=None):
    conversation = {"conversation_id": after["output"]["conversation_id"]} if after else {}
    return await client.call("chat_desk", message=message, **conversation)


def to(agent):
    return call("transfer_to_agent", agent_name=agent)


async def test_a_conversation_has_its_own_history_and_outlives_the_server(protocol, store):
    team = Agent(name="desk", model=ScriptedModel.always(lambda request: "+".join(texts(request))))
    async with connect(team, protocol=protocol, store=store) as client:
        first, other = await say(client, "a"), await say(client, "x")
    async with connect(team, protocol=protocol, store=store) as client:
        second = await say(client, "b", first)
        with pytest.raises(RefusedError, match="conversation_id 'nope' was not found"):
            await client.call("chat_desk", message="c", conversation_id="nope")
    assert other["output"]["reply"] == "x"
    assert second["output"] == {
        "reply": "a+a+b",
        "agent": "desk",
        "conversation_id": first["output"]["conversation_id"],
        "handoffs": [],
    }
    assert second["task_id"] != first["task_id"]


@pytest.mark.parametrize("is_mounted", [False, True], ids=["local", "mounted"])
@pytest.mark.parametrize("no_peers", [False, True])
@pytest.mark.parametrize("no_parent", [False, True])
async def test_the_transfer_flags_behave_as_in_adk(no_parent, no_peers, is_mounted):
    flags = {"disallow_transfer_to_parent": no_parent, "disallow_transfer_to_peers": no_peers}

    wish = ""

    def local(request):
        offered = request.config.model_dump_json(include={"tools"})
        return to(wish) if wish and f'"{wish}"' in offered else "Here."

    if is_mounted:
        remote = ScriptedModel.always(lambda _: {"reply": "Here.", "transfer_to_agent": wish})
        server = TeamServer(single_turn_agent(remote, output_schema=dict[str, str]))
        billing = mount(server, "helper", name="billing", mode="chat", **flags)
    else:
        billing = Agent(name="billing", model=ScriptedModel.always(local), **flags)
    router = ScriptedModel.always(
        lambda r: to("billing") if texts(r) == ["Bill."] and not responses(r) else "Desk."
    )
    peer = Agent(name="peer", model=ScriptedModel.always("Peer."))

    async with connect(Agent(name="desk", model=router, sub_agents=[billing, peer])) as client:
        first = await say(client, "Bill.")
        assert first["output"]["handoffs"] == [{"source": "desk", "target": "billing"}]
        assert (await say(client, "More.", first))["output"]["agent"] == (
            "desk" if no_parent else "billing"
        )
        for wish, is_barred in (("peer", no_peers), ("desk", no_parent)):
            assert (await say(client, "Bill."))["output"]["agent"] == (
                "billing" if is_barred else wish
            )


async def test_a_delegated_tasks_question_is_the_reply_and_its_approval_a_pause(protocol):
    bookings = Bookings()
    model = ScriptedModel(
        desk=[call("helper", request="Look."), call("worker", request="Book."), "All booked."],
        helper=["For the desk's eyes."],
        worker=["Which seat?", call("book", seat="1A"), finish(result="Booked.")],
    )
    agents = [single_turn_agent(""), task_agent("", tools=[bookings.tool])]
    async with connect(
        Agent(name="desk", model=model, sub_agents=agents), protocol=protocol
    ) as client:
        asked = await say(client, "Book a seat.")
        assert (asked["output"]["reply"], asked["output"]["agent"]) == ("Which seat?", "worker")
        assert [each["target"] for each in asked["output"]["handoffs"]] == ["helper", "worker"]
        approval = await say(client, "1A", asked)
        with pytest.raises(
            RefusedError, match=f"waits for an answer in task {approval['task_id']}"
        ):
            await say(client, "Yes, go on.", asked)
        done = await client.approve(approval)
    assert (done["output"]["reply"], bookings.made) == ("All booked.", ["1A"])
    model.assert_finished()


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
async def test_a_conversation_goes_on_after_a_message_that_did_not_complete(ending):
    bookings = Bookings()
    step = call("book", seat="1A") if ending == "cancelled" else LlmResponse()
    model = ScriptedModel(
        desk=["Hello.", call("worker", request="Book."), "Never mind."], worker=[step]
    )
    team = Agent(name="desk", model=model, sub_agents=[task_agent("", tools=[bookings.tool])])
    async with connect(team) as client:
        first = await say(client, "Hi.")
        broken = await say(client, "Book.", first)
        assert (await client.call("cancel_task", task_id=broken["task_id"]))["status"] == ending
        assert (await say(client, "Leave it.", first))["output"]["reply"] == "Never mind."
    assert (bookings.made, texts(model.requests[-1])[-1]) == ([], "Leave it.")


async def test_messages_to_one_conversation_are_taken_in_order():
    gate = Gate()
    model = ScriptedModel("0", gate.before("1"), "2", "3")
    async with connect(Agent(name="desk", model=model), wait=0) as client:
        first = await client.settle(await say(client, "a"))
        queued = [await say(client, message, first) for message in "bcd"]
        await gate.reached.wait()
        assert len(model.requests) == 2
        gate.opened.set()

        async def all_taken():
            return len(model.requests) == 4

        await eventually(all_taken)  # With nobody waiting on them.
        assert [(await client.settle(each))["output"]["reply"] for each in queued] == [
            "1",
            "2",
            "3",
        ]
    assert texts(model.requests[-1]) == list("a0b1c2d")


async def test_limits_count_for_each_message():
    async with connect(
        Agent(name="desk", model=ScriptedModel.always("Hi.")), max_model_calls=1
    ) as client:
        assert (await say(client, "b", await say(client, "a")))["status"] == "completed"


async def test_an_interrupted_message_carries_on_in_the_next_server(store):
    gate, bookings = Gate(), Bookings(needs_approval=False)
    script = books_then_waits(gate)

    team = Agent(name="desk", model=ScriptedModel.always(script), tools=[bookings.tool])
    async with connect(team, store=store, wait=0) as client:
        started = await say(client, "Book.")
        await gate.reached.wait()
    gate.opened.set()
    async with connect(team, store=store) as client:
        assert (await client.settle(started))["output"]["reply"] == "Booked."
    assert bookings.made == ["1A"]


async def test_a_specialist_that_was_transferred_to_can_delegate_a_task():
    model = ScriptedModel(
        desk=[to("billing")],
        billing=[call("worker", request="Go."), "Sorted."],
        worker=["Sure?", finish(result="Ok.")],
    )
    billing = Agent(name="billing", sub_agents=[task_agent("")])
    async with connect(Agent(name="desk", model=model, sub_agents=[billing])) as client:
        assert (await say(client, "Yes.", await say(client, "Hi.")))["output"]["reply"] == "Sorted."
