"""A second start lists its tools before the team has loaded."""

import json
import socket
import subprocess
import threading
from contextlib import AsyncExitStack

import anyio
import pytest
from helpers import TEAMPORT, serve, teamport, write
from mcp import types

from teamport.saved_catalog import SavedCatalog
from teamport.server.early import EarlyAnswers
from teamport.server.first_lines import FirstLines
from teamport.server.wire import Wire
from teamport.settings import Settings

TEAM = """
import os, time
from pathlib import Path
from google.adk import Agent
from teamport.testing import ScriptedModel
from .words import WORD

while Path(__file__).with_name("hold").exists():
    time.sleep(0.01)
name = os.environ.get("TEAM_AGENT", "say")
root_agent = Agent(name=name, mode="single_turn", model=ScriptedModel.always(name + WORD))
"""


@pytest.fixture
def team(tmp_path):
    return write(tmp_path / "team", {"agent.py": TEAM, "words.py": "WORD = '!'", ".env": "A=1"})


async def first_tool(client):
    with anyio.fail_after(30):
        return (await client.mcp.list_tools(cache_mode="bypass")).tools[0].name


async def start_once(team, **options):
    async with serve(team, **options) as client:
        return await client.mcp.list_tools()


def is_saved(*targets, **options):
    """Asked in a new process, as a server would: its `sys.path` is a part of the key."""
    code = (
        "import json, sys; from teamport.saved_catalog import SavedCatalog as C;"
        "from teamport.settings import Settings as S;"
        "print(bool(C(sys.argv[2:], S.read(**json.loads(sys.argv[1]))).read()))"
    )
    words = [TEAMPORT[0], "-c", code, json.dumps(options), *map(str, targets)]
    return subprocess.run(words, capture_output=True, check=True).stdout.strip() == b"True"


async def test_tools_are_listed_while_the_team_loads_and_a_call_waits_for_it(team, protocol):
    listed = await start_once(team, protocol="2025-03-26")
    (team / "hold").touch()
    heard = []

    async def on_message(message):
        heard.append(message)

    async def say():
        heard.append((await client.call("say", request="Go."))["output"])

    with anyio.fail_after(60):
        async with serve(team, protocol=protocol, on_message=on_message) as client:
            tools = (await client.mcp.list_tools()).tools
            assert [tool.name for tool in tools] == [tool.name for tool in listed.tools]
            async with anyio.create_task_group() as group:
                group.start_soon(say)
                await anyio.wait_all_tasks_blocked()
                (team / "hold").unlink()
    assert heard == ["say!"]


@pytest.mark.filterwarnings("ignore:.*ping")
async def test_a_ping_is_answered_while_the_team_loads(team):
    await start_once(team)
    (team / "hold").touch()
    async with serve(team, protocol="2025-11-25") as client:
        with anyio.fail_after(20):
            await client.mcp.send_ping()
        assert await first_tool(client) == "say"
        (team / "hold").unlink()


async def test_a_list_that_turns_out_wrong_is_announced_and_saved_anew(team, protocol):
    await start_once(team, protocol=protocol)
    (team / "hold").touch()
    told, renamed = anyio.Event(), {"env": {"TEAM_AGENT": "shout"}, "protocol": protocol}

    async def on_message(message):
        if isinstance(message, types.ToolListChangedNotification):
            told.set()

    async def listen():
        async with client.mcp.listen(tools_list_changed=True) as changes:
            await anext(aiter(changes))
        told.set()

    async with serve(team, on_message=on_message, **renamed) as client, AsyncExitStack() as stack:
        assert await first_tool(client) == "say"
        if protocol >= "2026":
            (await stack.enter_async_context(anyio.create_task_group())).start_soon(listen)
            await anyio.wait_all_tasks_blocked()
        (team / "hold").unlink()
        with anyio.fail_after(30):
            await told.wait()
        assert await first_tool(client) == "shout"
        assert (await client.call("shout", request="Go."))["output"] == "shout!"

    (team / "hold").touch()
    async with serve(team, **renamed) as client:
        assert await first_tool(client) == "shout"
        (team / "hold").unlink()


async def test_it_is_keyed_to_the_sources_the_options_and_the_installed_versions(
    team, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(write(tmp_path / "lib", {"a-1.dist-info/RECORD": ""})))
    await start_once(team)
    assert is_saved(team)
    assert not is_saved(team, approvals="host")
    assert not is_saved(f"other={team}")

    (tmp_path / "lib/a-1.dist-info").rename(tmp_path / "lib/a-2.dist-info")
    assert not is_saved(team)
    (tmp_path / "lib/a-2.dist-info").rename(tmp_path / "lib/a-1.dist-info")
    for name in ("agent.py", "words.py", ".env"):
        assert is_saved(team)
        (team / name).rename(tmp_path / "kept")
        (team / name).write_text((tmp_path / "kept").read_text() + "\n")
        assert not is_saved(team)
        (tmp_path / "kept").replace(team / name)


@pytest.mark.parametrize("damage", [b"", b"{", b"[]", b'{"key": 1, "sources": 2}', b"\xff"])
def test_a_damaged_file_counts_as_none(team, store, damage):
    saved = SavedCatalog([str(team)], Settings.read())
    saved.write({"tools/list": {}})
    assert saved.read() == {"tools/list": {}}
    [file] = (store / "catalogs").iterdir()
    file.write_bytes(damage)
    assert saved.read() == {}


async def test_a_team_that_no_longer_loads_is_not_listed_again(team):
    await start_once(team)
    failed = teamport("serve", team, env={"TEAM_AGENT": "not a name"})
    assert (failed.returncode, "not a name" in failed.stderr) == (1, True)
    assert not is_saved(team)


async def test_load_first_lists_only_what_has_loaded(team):
    await start_once(team)
    async with serve(team, "--load-first", env={"TEAM_AGENT": "shout"}) as client:
        assert await first_tool(client) == "shout"


def sockets():
    """The server's end does not block: a host may set that, and so do we if it is both ways."""
    host, server = socket.socketpair()
    host.settimeout(10)
    server.setblocking(False)
    return host, server


async def test_a_split_line_stays_whole_on_a_descriptor_that_does_not_block():
    (host, server), lines, has_begun = sockets(), [], threading.Event()
    with host, server:
        host.sendall(b"first\nsec")
        reader = FirstLines(server.fileno(), lambda line: (lines.append(line), has_begun.set()))
        has_begun.wait()
        reader.stop()
        await anyio.sleep(0.05)  # For it to find nothing more to read.
        host.sendall(b"ond\n")
        rest = await reader.rest()
    assert lines + rest == ["first", "second"]


def test_a_long_list_arrives_whole_on_a_descriptor_that_does_not_block():
    (host, server), result = sockets(), {"tools": ["x" * 5_000_000]}
    with server, host, host.makefile() as replies:
        host.sendall(b'{"id": 1, "method": "tools/list"}\n')
        host.shutdown(socket.SHUT_WR)
        wire = Wire(server.fileno(), server.fileno())
        early = EarlyAnswers(wire, {"tools/list None; ": result}, print)
        assert json.loads(replies.readline())["result"] == result
        early.stop()
