"""Waiting, cancelling, dropped calls, and picking a task up again."""

from contextlib import asynccontextmanager

import anyio
import pytest
from google.adk import Workflow
from google.adk.tools import ToolContext
from helpers import (
    Bookings,
    Gate,
    eventually,
    responses,
    single_turn_agent,
    start,
    status_becomes,
    task_agent,
)

from teamport import RefusedError, repeatable
from teamport.client.connecting import client_for
from teamport.tasks import life
from teamport.testing import ScriptedModel, call, connect, finish

pytestmark = pytest.mark.each_store


@asynccontextmanager
async def cancelled_afterwards(function, *arguments):
    """A call that is under way inside the block, and that the client gives up on at its end."""
    async with anyio.create_task_group() as group:
        group.start_soon(function, *arguments)
        yield
        group.cancel_scope.cancel()


class SlowBooking:
    """Books at once, then stalls at a gate: inside the tool, or in the model call after it."""

    def __init__(self, stall_in, kind="task"):
        self.made, self.gate = [], Gate()

        async def book(seat: str, tool_context: ToolContext) -> dict:
            self.made.append(seat)
            tool_context.state["seat"] = seat
            if stall_in == "tool":
                await self.gate.hold()
            return {"booked": seat}

        async def script(request):
            if not (done := responses(request)):
                return call("book", seat="12A")
            if stall_in == "model":
                await self.gate.hold()
            return str(done[-1]) if kind == "single_turn" else finish(result=str(done[-1]))

        self.model = ScriptedModel.always(script)
        make = single_turn_agent if kind == "single_turn" else task_agent
        self.team = make(self.model, name="worker", tools=[book])
        if kind == "workflow":
            self.team = Workflow(name="flow", edges=[("START", self.team)])
        self._call = {
            "task": ("request_task_worker", {"goal": "Book."}),
            "single_turn": ("worker", {"request": "Book."}),
            "workflow": ("request_task_flow", {"request": "Book."}),
        }[kind]

    async def call(self, client):
        return await client.call(self._call[0], **self._call[1])


async def has_no_worker(client, task_id):
    async def check():
        return (await client.server.store.tasks.get(task_id)).worker is None

    await eventually(check)


async def test_a_slow_task_returns_working_and_no_two_waits_are_identical(protocol):
    booking = SlowBooking("tool")
    async with connect(booking.team, protocol=protocol, wait=0.02) as client:
        result, waits = await booking.call(client), []
        await booking.gate.reached.wait()
        for _ in range(6):
            assert (result["status"], result["next"]["tool"]) == ("working", "wait_task")
            waits.append(str(result["next"]["arguments"]))
            result = await client.call("wait_task", **result["next"]["arguments"])
        assert result["progress"] == "worker calls book"
        booking.gate.opened.set()
        assert (await client.settle(result))["output"] == {"result": "{'booked': '12A'}"}
    assert len(set(waits)) == 6


@pytest.mark.parametrize(("stall_in", "outcome"), [("tool", "unknown"), ("model", "finished")])
async def test_cancel_task_stops_it_and_says_what_ran(protocol, stall_in, outcome):
    booking = SlowBooking(stall_in)
    async with connect(booking.team, protocol=protocol, wait=0) as client:
        task_id = (await booking.call(client))["task_id"]
        await booking.gate.reached.wait()
        calls_so_far = len(booking.model.requests)
        cancelled = await client.mcp.call_tool("cancel_task", {"task_id": task_id})
        booking.gate.opened.set()
        assert not cancelled.is_error
        assert cancelled.structured_content == {
            "status": "cancelled",
            "task_id": task_id,
            "ran": [{"tool": "book", "outcome": outcome}],
        }
        assert await client.call("wait_task", task_id=task_id) == cancelled.structured_content
    assert len(booking.model.requests) == calls_so_far


async def test_a_cancelled_question_takes_no_answer():
    async with connect(task_agent(ScriptedModel("Which?"))) as client:
        asked = await start(client)
        assert (await client.call("cancel_task", task_id=asked["task_id"]))["status"] == "cancelled"
        with pytest.raises(RefusedError, match="the task is cancelled"):
            await client.answer(asked, "That.")


async def test_cancelling_a_finished_task_keeps_its_result():
    async with connect(task_agent(ScriptedModel(finish(result="Done.")))) as client:
        done = await start(client)
        assert await client.call("cancel_task", task_id=done["task_id"]) == done


async def test_cancelling_a_later_call_leaves_the_task_alone(protocol):
    gate = Gate()
    model = ScriptedModel("Which?", gate.before(finish(result="Done.")))
    async with connect(task_agent(model), protocol=protocol) as client:
        asked = await start(client)
        async with cancelled_afterwards(client.answer, asked, "That."):
            await gate.reached.wait()
        assert (await client.call("list_tasks"))["tasks"][0]["status"] == "working"
        gate.opened.set()
        assert (await client.call("wait_task", task_id=asked["task_id"]))["status"] == "completed"


async def test_cancelling_the_first_call_stops_the_task_before_its_next_step(protocol):
    gate, bookings = Gate(), Bookings(needs_approval=False)
    model = ScriptedModel(gate.before(call("book", seat="1A")), finish(result="Afresh."))
    async with connect(task_agent(model, tools=[bookings.tool]), protocol=protocol) as client:
        async with cancelled_afterwards(start, client):
            await gate.reached.wait()
        task_id = await status_becomes(client, "cancelled")
        gate.opened.set()
        await has_no_worker(client, task_id)
        assert (bookings.made, len(model.requests)) == ([], 1)
        # No tool had started, so the same call is a new task.
        assert (await start(client))["task_id"] != task_id


@pytest.mark.parametrize("kind", ["task", "single_turn", "workflow"])
@pytest.mark.parametrize("stall_in", ["tool", "model"])
async def test_after_a_dropped_connection_the_same_call_books_once(protocol, stall_in, kind):
    booking = SlowBooking(stall_in, kind)
    async with connect(booking.team, protocol=protocol) as client:
        async with client_for(client.server.mcp, protocol=protocol) as first:
            dropped = type(client)(first)
            async with cancelled_afterwards(booking.call, dropped):
                await booking.gate.reached.wait()
        task_id = await status_becomes(client, "cancelled")
        booking.gate.opened.set()
        await has_no_worker(client, task_id)

        again = await booking.call(client)
        assert (again["task_id"], again["status"], booking.made) == (task_id, "completed", ["12A"])
        assert "{'booked': '12A'}" in str(again["output"])
        # Now that the caller has the id, the same call means another booking.
        assert (await booking.call(client))["task_id"] != task_id


async def test_the_same_call_rejoins_a_task_that_is_still_in_its_tool():
    booking = SlowBooking("tool")
    async with connect(booking.team) as client:
        async with cancelled_afterwards(booking.call, client):
            await booking.gate.reached.wait()
        await status_becomes(client, "cancelled")
        async with anyio.create_task_group() as group:
            group.start_soon(booking.call, client)
            await status_becomes(client, "working")
            booking.gate.opened.set()
        assert [task["status"] for task in (await client.call("list_tasks"))["tasks"]] == [
            "completed"
        ]
    assert booking.made == ["12A"]


async def test_a_dropped_task_is_not_resumed_after_ten_minutes(monkeypatch):
    booking = SlowBooking("model")
    async with connect(booking.team) as client:
        async with cancelled_afterwards(booking.call, client):
            await booking.gate.reached.wait()
        task_id = await status_becomes(client, "cancelled")
        booking.gate.opened.set()
        monkeypatch.setattr(life, "REJOIN_SECONDS", 0)
        assert (await booking.call(client))["task_id"] != task_id


async def test_identical_calls_that_are_both_alive_are_two_tasks():
    booking = SlowBooking("model")
    async with connect(booking.team) as client, anyio.create_task_group() as group:
        group.start_soon(booking.call, client)
        await booking.gate.reached.wait()
        group.start_soon(booking.call, client)

        async def both_booked():
            return len(booking.made) == 2

        await eventually(both_booked)
        booking.gate.opened.set()


async def test_calls_with_one_idempotency_key_are_one_task(protocol):
    bookings = Bookings(needs_approval=False)

    async def keyed(key):
        meta = {"teamport/idempotencyKey": key}
        result = await client.mcp.call_tool("request_task_worker", {"goal": "Book."}, meta=meta)
        return result.structured_content

    async with connect(bookings.agent, protocol=protocol) as client:
        first, again, other = await keyed("a"), await keyed("a"), await keyed("b")
    assert first == again
    assert other["task_id"] != first["task_id"]
    assert len(bookings.made) == 2


async def test_a_call_that_is_dropped_late_does_not_stop_its_retry_on_another_server(store):
    booking, results = SlowBooking("model"), []

    async def keyed(client):
        meta = {"teamport/idempotencyKey": "a"}
        result = await client.mcp.call_tool("request_task_worker", {"goal": "Book."}, meta=meta)
        results.append(result.structured_content["status"])

    async def attendant():
        return (await second.server.store.tasks.page()).tasks[0].attendant

    async def has_moved():
        return await attendant() != original

    async with connect(booking.team, store=store) as second, anyio.create_task_group() as group:
        async with (
            connect(booking.team, store=store) as first,
            cancelled_afterwards(keyed, first),
        ):
            await booking.gate.reached.wait()
            original = await attendant()
            group.start_soon(keyed, second)
            await eventually(has_moved)
        booking.gate.opened.set()
    assert (results, booking.made) == (["completed"], ["12A"])


async def interrupted(booking, store):
    """Close a server in the middle of a task, and return that task's id."""
    async with connect(booking.team, store=store, wait=0) as client:
        task_id = (await booking.call(client))["task_id"]
        await booking.gate.reached.wait()
    booking.gate.opened.set()
    return task_id


@pytest.mark.parametrize("kind", ["task", "single_turn", "workflow"])
async def test_the_next_server_carries_on_without_repeating_a_finished_call(store, kind):
    booking = SlowBooking("model", kind)
    task_id = await interrupted(booking, store)
    async with connect(booking.team, store=store) as client:
        assert (await client.call("wait_task", task_id=task_id))["status"] == "completed"
    assert booking.made == ["12A"]


@pytest.mark.parametrize("kind", ["task", "single_turn", "workflow"])
@pytest.mark.parametrize("again", [True, False])
async def test_an_interrupted_call_runs_again_only_after_a_yes(store, kind, again):
    booking = SlowBooking("tool", kind)
    task_id = await interrupted(booking, store)
    async with connect(booking.team, store=store) as client:
        asked = await client.call("wait_task", task_id=task_id)
        assert asked["question"]["action"] == 'book({"seat":"12A"})'
        assert "may have taken effect" in asked["question"]["message"]
        done = await client.approve(asked, again)
    assert ("booked" if again else "outcome is unknown") in str(done["output"])
    assert booking.made == ["12A"] * (2 if again else 1)


async def test_in_an_interrupted_batch_the_finished_call_comes_from_the_ledger(store):
    gate, ran = Gate(), []

    async def quick(tool_context: ToolContext) -> dict:
        ran.append("quick")
        tool_context.state["user:paid"] = 5
        return {"paid": 5}

    async def slow() -> dict:
        ran.append("slow")
        await gate.hold()
        return {}

    def report(tool_context: ToolContext) -> int:
        return tool_context.state["user:paid"]

    model = ScriptedModel(
        [call("quick"), call("slow")], call("slow"), call("report"), finish(result="Ok.")
    )
    agent = task_agent(model, tools=[quick, slow, report])
    async with connect(agent, store=store, wait=0) as client:
        task_id = (await start(client))["task_id"]
        await gate.reached.wait()
    async with connect(agent, store=store) as client:
        first = await client.call("wait_task", task_id=task_id)
        second = await client.approve(first, False)  # The model tries the same call again.
        assert (first["question"]["action"], second["question"]["action"]) == (
            "slow({})",
            "slow({})",
        )
        assert (await client.approve(second, False))["status"] == "completed"
    assert sorted(ran) == ["quick", "slow"]
    results = responses(model.requests[-1])
    assert (results[0], results[-1]) == ({"paid": 5}, {"result": 5})


@pytest.mark.parametrize("marked_by", ["the decorator", "the option"])
@pytest.mark.parametrize("kind", ["tool", "node"])
async def test_a_repeatable_call_runs_again_unasked(store, marked_by, kind):
    gate, ran = Gate(), []

    async def look() -> str:
        ran.append("look")
        await gate.hold()
        return "seen"

    look = repeatable(look) if marked_by == "the decorator" else look
    options = {"store": store, "repeatable": ["look"] * (marked_by == "the option")}
    if kind == "tool":
        team = task_agent(ScriptedModel(call("look"), finish(result="Ok.")), tools=[look])
    else:
        team = Workflow(name="worker", edges=[("START", look)])
    async with connect(team, wait=0, **options) as client:
        argument = "goal" if kind == "tool" else "request"
        task_id = (await client.call("request_task_worker", **{argument: "Go."}))["task_id"]
        await gate.reached.wait()
    gate.opened.set()
    async with connect(team, **options) as client:
        assert (await client.call("wait_task", task_id=task_id))["status"] == "completed"
    assert ran == ["look", "look"]
