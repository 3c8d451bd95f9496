"""The real process, on its standard streams."""

import json
import os
import signal
import subprocess
import sys

import anyio
import pytest
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from helpers import TEAMPORT, Gate, responses, serve, single_turn_agent, texts, write
from mcp import MCPError, StdioServerParameters

from teamport.testing import ScriptedModel, call, connect

TEAM = """
import atexit, os, signal, subprocess, sys
from pathlib import Path
from google.adk import Agent, Context
from google.genai import types
from teamport.testing import ScriptedModel, call, finish

HERE = Path(__file__).parent
print("noise at import")
atexit.register(print, "noise at exit")

async def book(tool_context: Context) -> str:
    print("noise in a tool")
    child = "import sys; print('noise in a child', sys.stdin.read())"
    subprocess.run([sys.executable, "-c", child])
    with (HERE / "journal").open("a") as journal:
        journal.write("booked\\n")
    await tool_context.save_artifact("ticket.txt", types.Part(text="Seat 1A"))
    return "booked"

def script(request):
    parts = [part for content in request.contents for part in content.parts]
    if len(parts) == 1:
        return call("book")
    if os.environ.get("DIE"):
        os.kill(os.getpid(), signal.SIGKILL)
    return "Anything else?" if len(parts) == 3 else finish(result=parts[-1].text)

root_agent = Agent(name="worker", mode="task", model=ScriptedModel.always(script), tools=[book])

if __name__ == "__main__":
    from teamport import TeamServer
    TeamServer(root_agent).run()
"""


@pytest.fixture
def team(tmp_path):
    return write(tmp_path / "team", {"agent.py": TEAM})


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}) + "\n"


HELLO = request(
    1,
    "initialize",
    protocolVersion="2025-06-18",
    capabilities={},
    clientInfo={"name": "t", "version": "1"},
)


@pytest.mark.parametrize("started_by", ["the command", "a script"])
def test_stdout_carries_the_protocol_alone(team, started_by):
    command = (
        [*TEAMPORT, "serve", team]
        if started_by == "the command"
        else [sys.executable, team / "agent.py"]
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with subprocess.Popen(command, **pipes, text=True, cwd=team.anchor, env=environment) as server:
        server.stdin.write(HELLO + "not JSON\n")
        server.stdin.write(
            request(2, "tools/call", name="request_task_worker", arguments={"goal": "Go."})
        )
        server.stdin.flush()
        replies = []
        while not replies or replies[-1].get("id") != 2:
            replies.append(json.loads(server.stdout.readline()))
        rest, log = server.communicate()
    assert replies[-1]["result"]["structuredContent"]["status"] == "input_required"
    assert (rest, server.returncode) == ("", 0)
    for noise in ("at import", "in a tool", "in a child", "at exit"):
        assert f"noise {noise}" in log


def test_streams_that_the_loop_cannot_watch_are_served_through_threads(team, tmp_path):
    (tmp_path / "in").write_text(HELLO)
    with (tmp_path / "in").open() as stdin:
        done = subprocess.run(
            [*TEAMPORT, "serve", team], stdin=stdin, capture_output=True, check=True
        )
    assert json.loads(done.stdout)["result"]["serverInfo"]["name"] == "teamport"


async def test_a_waiting_task_and_its_artifacts_survive_a_restart(team, protocol):
    async with serve(team, protocol=protocol) as client:
        asked = await client.call("request_task_worker", goal="Go.")
    async with serve(team, protocol=protocol) as client:
        large = "é" * 1_500_000
        done = await client.call("answer_task", **asked["next"]["arguments"], answer=large)
        assert done["output"] == {"result": large}
        assert await client.read(done["artifacts"][0]["uri"]) == b"Seat 1A"


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="POSIX signals")
async def test_after_the_server_is_killed_the_same_call_books_once(team):
    async with serve(team, env={"DIE": "1"}) as client:
        with pytest.raises(MCPError, match="Connection closed"):
            await client.call("request_task_worker", goal="Go.")
    async with serve(team) as client:
        assert (await client.call("request_task_worker", goal="Go."))["status"] == "input_required"
        assert len((await client.call("list_tasks"))["tasks"]) == 1
    assert (team / "journal").read_text() == "booked\n"


async def test_two_calls_share_a_toolset_and_one_ends_first(tmp_path):
    remote = """
        import os
        from mcp.server.mcpserver import MCPServer
        server = MCPServer("remote")
        server.add_tool(lambda: os.getpid(), name="pid")
        server.run()
    """
    write(tmp_path, {"remote.py": remote})
    command = StdioServerParameters(command=sys.executable, args=[str(tmp_path / "remote.py")])
    toolset = McpToolset(connection_params=StdioConnectionParams(server_params=command, timeout=60))
    gate, pids = Gate(), []

    async def script(request):
        calls, is_slow = len(responses(request)), texts(request) == ["slow"]
        if calls == 1 and is_slow:
            await gate.hold()
        if calls < 1 + is_slow:
            return call("pid")
        pids.extend(each["content"][0]["text"] for each in responses(request))
        return "Done."

    async def ask(request):
        assert (await client.call("helper", request=request))["output"] == "Done."

    agent = single_turn_agent(ScriptedModel.always(script), tools=[toolset])
    async with connect(agent) as client, anyio.create_task_group() as group:
        group.start_soon(ask, "slow")
        await gate.reached.wait()
        await ask("quick")
        gate.opened.set()
    assert (len(pids), len(set(pids))) == (3, 1)
    with pytest.raises(OSError):  # noqa: PT011 - its kind depends on the platform
        os.kill(int(pids[0]), 0)
