"""`--reload`, in the real process."""

from contextlib import AsyncExitStack

import anyio
import pytest
from helpers import eventually, serve, teamport, write
from mcp import types

TEAM = """
import os, time
from pathlib import Path
from google.adk import Agent
from teamport.testing import ScriptedModel, call, finish
from .words import WORD

def hold() -> str:
    while not Path(__file__).with_name("go").exists():
        time.sleep(0.01)
    return WORD

def slowly(request):
    heard = request.contents[-1].parts[0].function_response
    return heard.response["result"] if heard else call("hold")

def asking(request):
    return "Sure?" if len(request.contents) == 1 else finish(result=WORD)

def agent(name, mode, step, **fields):
    return Agent(name=name, mode=mode, model=ScriptedModel.always(step), **fields)

root_agent = Agent(name="desk", sub_agents=[
    agent("say", "single_turn", WORD + os.environ["MARK"]),
    agent("slow", "single_turn", slowly, tools=[hold]),
    agent("stays", "task", asking, description="Old."),
    agent("goes", "task", asking),
    agent("changes", "task", asking),
])
"""


@pytest.fixture
def team(tmp_path):
    return write(
        tmp_path / "team", {"agent.py": TEAM, "words.py": "WORD = 'old'", ".env": "MARK=."}
    )


async def says(client, text):
    async def check():
        result = await client.mcp.call_tool("say", {"request": "Go."})
        return text in str(result.content) and result

    return await eventually(check)


async def test_edits_show_and_a_broken_one_keeps_the_last_good_team(team):
    async with serve(team, "--reload") as client:
        await says(client, "old.")
        write(team, {"words.py": "WORD = 'new'"})
        await says(client, "new.")
        write(team, {".env": "MARK=!"})
        await says(client, "new!")

        write(team, {"words.py": "\nWORD = oops"})
        kept = await says(client, "words.py, line 2: NameError")
        assert kept.structured_content["output"] == "new!"
        write(team, {"words.py": "WORD = 'mended'"})
        assert len((await says(client, "mended!")).content) == 1


async def test_the_host_is_told_running_tasks_finish_and_waiting_ones_learn_of_changes(
    team, protocol
):
    told = anyio.Event()

    async def on_message(message):
        if isinstance(message, types.ToolListChangedNotification):
            told.set()

    async with (
        serve(team, "--reload", "--wait", "0", protocol=protocol, on_message=on_message) as client,
        AsyncExitStack() as stack,
    ):
        assert client.mcp.server_capabilities.tools.list_changed
        if protocol >= "2026":
            changes = await stack.enter_async_context(client.mcp.listen(tools_list_changed=True))
        running = await client.call("slow", request="Go.")
        names = ("stays", "goes", "changes")
        waiting = [
            await client.settle(await client.call(f"request_task_{n}", goal="Go.")) for n in names
        ]

        edited = TEAM.replace('"goes"', '"came"').replace("Old.", "New.")
        edited = edited.replace(
            '"changes", "task", asking', '"changes", "task", asking, output_schema=int'
        )
        write(team, {"agent.py": edited})
        await (anext(aiter(changes)) if protocol >= "2026" else told.wait())
        assert "request_task_came" in [tool.name for tool in (await client.mcp.list_tools()).tools]

        (team / "go").touch()
        assert (await client.settle(running))["output"] == "old"
        stays, goes, changes = [
            await client.settle(
                await client.call("answer_task", **each["next"]["arguments"], answer="Yes")
            )
            for each in waiting
        ]
    assert stays["status"] == "completed"
    assert (goes["error"]["code"], changes["error"]["code"]) == ("team_changed", "team_changed")
    assert (
        "is gone" in goes["error"]["message"],
        "new schemas" in changes["error"]["message"],
    ) == (True, True)


async def test_a_server_that_follows_edits_closes_its_store(team, store):
    done = teamport("serve", team, "--reload")
    assert (done.returncode, list(store.glob("*-wal"))) == (0, [])
