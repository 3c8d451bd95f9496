"""How much a server takes on, and how long it keeps it."""

import sqlite3
import sys
import time
from contextlib import closing

import anyio
import pytest
from google.adk.tools import ToolContext
from google.genai import types
from helpers import Gate, eventually, responses, serve, start, task_agent, texts, write

from teamport import RefusedError
from teamport.testing import ScriptedModel, call, connect, finish

pytestmark = pytest.mark.each_store

DAY = 86400


async def test_tasks_queue_past_one_limit_and_are_refused_past_the_other():
    gate = Gate()
    model = ScriptedModel.always(gate.before(finish(result="Done.")))
    async with connect(task_agent(model), max_running=1, max_queued=1, wait=0.1) as client:
        started = [await start(client, goal) for goal in ("One.", "Two.")]
        with pytest.raises(RefusedError, match="--max-queued"):
            await start(client, "Three.")
        await gate.reached.wait()
        assert len(model.requests) == 1
        gate.opened.set()
        for result in started:
            while result["status"] == "working":
                result = await client.call("wait_task", task_id=result["task_id"])
            assert result["status"] == "completed"


async def test_concurrent_calls_each_get_their_own_answer():
    model = ScriptedModel.always(lambda request: finish(result=texts(request)[-1]))
    answers = {}

    async def ask(goal):
        answers[goal] = (await start(client, goal))["output"]["result"]

    async with connect(task_agent(model), max_running=7) as client, anyio.create_task_group() as tg:
        for number in range(100):
            tg.start_soon(ask, f"<{number}>")
    assert len(answers) == 100
    assert all(goal in answer for goal, answer in answers.items())


RUNAWAY = """
    import asyncio, resource
    from google.adk import Agent
    from teamport.testing import ScriptedModel, call, finish

    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

    async def idle(seconds: int) -> None:
        await asyncio.sleep(seconds)

    def script(request):
        goal = request.contents[0].parts[0].text
        return finish() if "botch" in goal else call("idle", seconds=99 * ("stall" in goal))

    root_agent = Agent(name="worker", mode="task", model=ScriptedModel.always(script), tools=[idle])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the server's memory")
async def test_each_limit_holds_in_a_server_with_a_gigabyte_of_memory(tmp_path):
    team, nested = write(tmp_path / "team", {"agent.py": RUNAWAY}), []
    for _ in range(100):
        nested = [nested]
    async with serve(team) as client:
        for goal, limit in (("x" * 20_000_000, "--max-argument-bytes"), (nested, "--max-nesting")):
            with pytest.raises(RefusedError, match=limit):
                await start(client, goal)
        for goal, limit in (("loop", "--max-model-calls"), ("botch", "--max-invalid-finishes")):
            assert limit in (await client.settle(await start(client, goal)))["error"]["message"]
    options = ["--max-running-seconds=2", "--max-running=1", "--max-queued=0", "--wait=0"]
    async with serve(team, *options) as client:
        stalled = await start(client, "stall")
        with pytest.raises(RefusedError, match="--max-queued"):
            await start(client, "stall too")
        assert "--max-running-seconds" in (await client.settle(stalled))["error"]["message"]


async def save(tool_context: ToolContext) -> int:
    await tool_context.save_artifact("note.txt", types.Part(text="private words"))
    tool_context.state["user:saves"] = tool_context.state.get("user:saves", 0) + 1
    return tool_context.state["user:saves"]


def saver():
    def script(request):
        done = responses(request)
        return finish(result=str(done[-1]["result"])) if done else call("save")

    return task_agent(ScriptedModel.always(script), tools=[save])


async def test_an_expired_task_goes_whole_and_says_so_while_its_users_state_stays(
    store, monkeypatch, request
):
    async with connect(saver(), store=store) as client:
        old = await start(client, "private words")
    async with connect(saver(), store=store, keep_days=60) as client:
        kept = await start(client, "Other.")
        assert "60 days" in client.mcp.instructions
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 31 * DAY)

    # A server that keeps its own tasks for a day does not shorten the others' time.
    async with connect(saver(), store=store, keep_days=1) as client:
        await eventually(lambda: client.server.store.database.read("SELECT 1 FROM expired"))
        with pytest.raises(RefusedError, match="has expired"):
            await client.call("wait_task", task_id=old["task_id"])
        assert await client.call("wait_task", task_id=kept["task_id"]) == kept
        assert (await start(client))["output"] == {"result": "3"}
    if isinstance(store, str):
        rows = request.getfixturevalue("postgres").dump(store)
    else:
        with closing(sqlite3.connect(next(store.glob("*.sqlite3")))) as database:
            rows = list(database.iterdump())
    [trace] = [row for row in rows if old["task_id"] in row]
    assert "expired" in trace.split()[2]
