"""Every later version must open, whole, each store in `formats/`. Never write one again.

Run as a script, this writes the store for a new format.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio
import pytest
from google.adk import Agent
from google.adk.tools import FunctionTool, ToolContext
from google.genai import types
from helpers import Gate, responses, start, task_agent, texts

from teamport.tasks.database import FORMAT_VERSION
from teamport.testing import ScriptedModel, call, connect, finish

FORMATS = Path(__file__).parent / "formats"
OPTIONS = {"team_id": "formats", "keep_days": 365_000}


def team(ran, gate=None):
    async def book(seat: str, tool_context: ToolContext) -> list[str]:
        ran.append(seat)
        if gate and seat == "interrupted":
            await gate.hold()
        await tool_context.save_artifact("ticket.txt", types.Part(text=f"Seat {seat} ✓"))
        tool_context.state["user:seats"] = [*tool_context.state.get("user:seats", []), seat]
        return tool_context.state["user:seats"]

    def script(request):
        if done := responses(request):
            return finish(result=" ".join(done[-1]["result"]))
        seat = texts(request)[-1].rpartition("seat=")[2].partition(";")[0]
        return "Which seat?" if seat == "open" else call("book", seat=seat)

    tool = FunctionTool(book, require_confirmation=lambda seat, **_: seat == "guarded")
    worker = task_agent(ScriptedModel.always(script), tools=[tool])
    echo = ScriptedModel.always(lambda request: texts(request)[0])
    return Agent(name="desk", model=echo, sub_agents=[worker])


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
async def test_a_store_of_each_format_opens_whole_and_its_tasks_carry_on(store, version):
    store.mkdir(mode=0o700)
    with closing(sqlite3.connect(store / "tasks.sqlite3")) as database:
        database.executescript((FORMATS / f"{version}.sql").read_text(encoding="utf-8"))
    results, ran = json.loads((FORMATS / f"{version}.json").read_bytes()), []
    interrupted = results.pop("interrupted")

    async with connect(team(ran), store=store, **OPTIONS) as client:
        for result in results.values():
            again = await client.call("wait_task", task_id=result["task_id"])
            assert facts(again) == facts(result)
        assert await client.read(results["done"]["artifacts"][0]["uri"]) == "Seat done ✓".encode()
        await client.answer(results["open"], "seat=answered;")
        await client.approve(results["guarded"])
        asked = await client.call("wait_task", task_id=interrupted["task_id"])
        last = await client.approve(asked)
        conversation = results["chat"]["output"]["conversation_id"]
        reply = await client.call("chat_desk", message="Again.", conversation_id=conversation)
    assert ran == ["answered", "guarded", "interrupted"]
    assert last["output"] == {"result": "done answered guarded interrupted"}
    assert "Remember me." in str(reply["output"])


def facts(result):
    return {name: value for name, value in result.items() if name != "next"}


async def write_this_format(store):
    gate, results = Gate(), {}
    async with connect(team([], gate), store=store, wait=2, **OPTIONS) as client:
        results["chat"] = await client.call("chat_desk", message="Remember me.")
        unwanted = await start(client, "seat=open;")
        results["cancelled"] = await client.call("cancel_task", task_id=unwanted["task_id"])
        for seat in ("done", "open", "guarded", "interrupted"):
            results[seat] = await start(client, f"seat={seat};")
    for result in results.values():
        result.pop("next", None)  # Its hint names this machine's paths.
    with closing(sqlite3.connect(Path(store, "tasks.sqlite3"))) as database:
        lines = [*database.iterdump(), f"PRAGMA user_version = {FORMAT_VERSION};"]
    for suffix, text in (("sql", "\n".join(lines)), ("json", json.dumps(results, indent=2))):
        with (FORMATS / f"{FORMAT_VERSION}.{suffix}").open("x", encoding="utf-8") as file:
            print(text, file=file)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        anyio.run(write_this_format, folder)
