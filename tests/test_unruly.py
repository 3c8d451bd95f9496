"""Tools and models that misbehave harm only their own task."""

import os
import signal
import subprocess
import sys
import time

import anyio
import psutil
import pytest
from google.adk import Workflow
from google.adk.models.llm_response import LlmResponse
from google.genai import types
from google.genai.errors import APIError
from helpers import TEAMPORT, Bookings, serve, start, task_agent, write
from test_stdio import HELLO, request

from teamport.adk import model_calls
from teamport.process import stalls
from teamport.testing import ScriptedModel, call, connect, finish

pytestmark = pytest.mark.each_store


def leave(**_):
    sys.exit("hunter2")


def leave_in_a_thread():
    leave()


async def leave_on_the_loop():
    leave()


@pytest.mark.parametrize("tool", [leave_in_a_thread, leave_on_the_loop])
async def test_a_tool_that_exits_fails_its_own_task(tool):
    model = ScriptedModel(call(tool.__name__), finish(result="Fine."))
    async with connect(task_agent(model, tools=[tool])) as client:
        failed = await start(client)
        assert (await start(client))["status"] == "completed"
    assert failed["error"]["code"] == "agent_error"
    assert "hunter2" not in str(failed)


async def test_a_callback_or_a_node_that_exits_fails_its_own_task():
    async with connect(task_agent(ScriptedModel(), before_model_callback=leave)) as client:
        assert (await start(client))["error"]["code"] == "agent_error"
    async with connect(Workflow(name="flow", edges=[("START", leave_in_a_thread)])) as client:
        assert (await client.call("request_task_flow", request="Go."))["status"] == "failed"


@pytest.mark.parametrize("blocks", [True, False])
async def test_an_async_tool_that_holds_up_the_loop_is_named_once(monkeypatch, caplog, blocks):
    monkeypatch.setattr(stalls, "STALL_SECONDS", 0.1)

    async def dawdle():
        time.sleep(1) if blocks else await anyio.sleep(1)  # noqa: ASYNC251 - the fault under test

    model = ScriptedModel(call("dawdle"), finish(result="Done."))
    async with connect(task_agent(model, tools=[dawdle])) as client:
        await start(client)
    assert caplog.text.count(f"dawdle ({__file__}, line") == blocks


def refusal(status):
    return APIError(status, {"error": {"message": "key hunter2"}})


@pytest.fixture
def _no_backoff(monkeypatch):
    monkeypatch.setattr(model_calls, "BACKOFF_SECONDS", (0, 0, 0))


@pytest.mark.usefixtures("_no_backoff")
async def test_a_model_that_comes_back_finishes_the_task_with_no_call_repeated():
    bookings, seen = Bookings(needs_approval=False), []
    model = ScriptedModel(
        call("book", seat="1A"), refusal(429), ConnectionError(), finish(result="Done.")
    )
    agent = task_agent(
        model, tools=[bookings.tool], after_model_callback=lambda **_: seen.append("reply")
    )
    async with connect(agent) as client:
        assert (await start(client))["output"] == {"result": "Done."}
    assert (bookings.made, len(seen)) == (["1A"], 2)


@pytest.mark.usefixtures("_no_backoff")
@pytest.mark.parametrize(("status", "tries"), [(503, 4), (400, 1)])
async def test_a_model_that_keeps_refusing_fails_plainly(status, tries):
    model = ScriptedModel.always(refusal(status))
    async with connect(task_agent(model)) as client:
        error = (await start(client))["error"]
    assert (error["code"], len(model.requests)) == ("model_error", tries)
    assert f"HTTP {status}" in error["message"]
    assert "hunter2" not in error["message"]


async def test_a_teams_own_fallback_comes_before_any_retry():
    def fall_back(**_):
        return LlmResponse(content=types.ModelContent("Try later?"))

    model = ScriptedModel.always(refusal(429))
    async with connect(task_agent(model, on_model_error_callback=fall_back)) as client:
        assert (await start(client))["question"]["message"] == "Try later?"
    assert len(model.requests) == 1


async def silence(request):
    await anyio.sleep_forever()


@pytest.mark.parametrize("booked_first", [True, False])
async def test_a_silent_model_gets_one_more_try(booked_first):
    bookings = Bookings(needs_approval=False)
    steps = [*[call("book", seat="1A")] * booked_first, silence, finish(result="Done.")]
    agent = task_agent(ScriptedModel(*steps, silence, silence), tools=[bookings.tool])
    async with connect(agent, max_silent_seconds=1.5) as client:
        assert (await start(client))["status"] == "completed"
        assert "--max-silent-seconds" in (await start(client))["error"]["message"]
    assert bookings.made == ["1A"] * booked_first


async def test_a_slow_tool_after_a_callbacks_reply_is_not_a_silent_model():
    replies = iter([types.Part.from_function_call(name="nap", args={}), None])

    def cached(**_):
        return (part := next(replies)) and LlmResponse(content=types.ModelContent([part]))

    async def nap():
        await anyio.sleep(2)

    model = ScriptedModel(finish(result="Done."))
    agent = task_agent(model, tools=[nap], before_model_callback=cached)
    async with connect(agent, max_silent_seconds=1.5) as client:
        assert (await start(client))["status"] == "completed"


STUCK = """
import subprocess, sys, time
from google.adk import Agent
from teamport.testing import ScriptedModel, call

CHILD = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(90)"

{define} stick():
    print(subprocess.Popen([sys.executable, "-c", CHILD]).pid, file=sys.stderr, flush=True)
    time.sleep(90)

model = ScriptedModel.always(call("stick"))
root_agent = Agent(name="worker", mode="task", model=model, tools=[stick])
"""


@pytest.mark.skipif(os.name != "posix", reason="POSIX signals")
@pytest.mark.parametrize("define", ["def", "async def"])
@pytest.mark.parametrize("dismissal", ["SIGTERM", "end of input"])
async def test_a_dismissed_server_leaves_with_its_children(tmp_path, define, dismissal):
    team = write(tmp_path / "team", {"agent.py": STUCK.format(define=define)})
    child = dismiss_while_stuck(team, dismissal)
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
    async with serve(team) as client:
        asked = await client.call("request_task_worker", goal="Go.")
    assert asked["question"]["action"] == "stick({})"


def dismiss_while_stuck(team, dismissal):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    go = request(2, "tools/call", name="request_task_worker", arguments={"goal": "Go."})
    with subprocess.Popen([*TEAMPORT, "serve", team], **pipes, text=True) as server:
        print(HELLO + go, end="", file=server.stdin, flush=True)
        child = psutil.Process(int(next(line for line in server.stderr if line.strip().isdigit())))
        server.send_signal(signal.SIGTERM) if dismissal == "SIGTERM" else server.stdin.close()
        assert server.wait(timeout=30) == 0  # The tool would take 90 seconds.
    return child
