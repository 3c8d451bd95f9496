"""What outlives a server: tasks, state, artifacts and memory."""

import sqlite3
import stat
import sys
from base64 import b64decode
from contextlib import closing

import pytest
from google.adk import Context
from google.adk.artifacts import InMemoryArtifactService
from google.adk.tools import get_user_choice, request_input
from google.genai import types
from helpers import Bookings, responses, single_turn_agent, start, task_agent, texts
from mcp import MCPError

from teamport import RefusedError, StoreError, TeamServer
from teamport.tasks.database import FORMAT_VERSION
from teamport.testing import ScriptedModel, call, connect, finish

pytestmark = pytest.mark.each_store

PNG = b"\x89PNG\r\n\x1a\n\x00\xff"


async def draw(tool_context: Context) -> str:
    await tool_context.save_artifact("notes/é 1.txt", types.Part(text="First."))
    await tool_context.save_artifact("notes/é 1.txt", types.Part(text="Second."))
    await tool_context.save_artifact(
        "map.png", types.Part.from_bytes(data=PNG, mime_type="image/png")
    )
    return "drawn"


async def test_each_kind_of_pause_resumes_in_a_new_server(store):
    bookings = Bookings()
    model = ScriptedModel(
        "Which day?",
        call("get_user_choice", options=["Aisle"]),
        call("adk_request_input", message="Name?"),
        call("book", seat="1A"),
        finish(result="Done."),
    )
    agent = task_agent(model, tools=[get_user_choice, request_input, bookings.tool])
    async with connect(agent, store=store) as client:
        result = await start(client)
    for answer in ("Monday", "Aisle", "Kim", True):
        async with connect(agent, store=store) as client:
            assert await client.call("wait_task", task_id=result["task_id"]) == result
            result = await (client.approve if answer is True else client.answer)(result, answer)
    assert (result["status"], bookings.made) == ("completed", ["1A"])
    assert texts(model.requests[-1])[1:] == ["Which day?", "Monday"]


@pytest.mark.parametrize("own_service", [False, True])
async def test_artifacts_are_linked_readable_and_survive_a_restart(protocol, store, own_service):
    agent = task_agent(ScriptedModel(call("draw"), "Good?"), tools=[draw])
    service = InMemoryArtifactService() if own_service else None
    async with connect(agent, protocol=protocol, store=store, artifact_service=service) as client:
        raw = await client.mcp.call_tool("request_task_worker", {"goal": "Draw."})
    notes, picture = raw.structured_content["artifacts"]
    assert (notes["name"], notes["mime_type"]) == ("notes/é 1.txt", "text/plain")
    assert [block.type for block in raw.content] == [
        "text",
        "resource_link",
        "resource_link",
        "image",
    ]
    assert b64decode(raw.content[-1].data) == PNG

    async with connect(agent, protocol=protocol, store=store) as client:
        assert [await client.read(each["uri"]) for each in (notes, picture)] == [b"Second.", PNG]
        listed = (await client.mcp.list_resources()).resources
        assert [resource.uri for resource in listed] == [notes["uri"], picture["uri"]]
        for uri in (
            picture["uri"] + "x",
            "teamport://tasks/nope/artifacts/map.png",
            "file:///etc/passwd",
        ):
            with pytest.raises(MCPError, match="Resource not found"):
                await client.read(uri)


async def test_a_large_image_is_only_linked():
    image = types.Part.from_bytes(data=PNG * 100_000, mime_type="image/png")
    model = ScriptedModel([types.Part(text="Here."), image])
    async with connect(single_turn_agent(model)) as client:
        raw = await client.mcp.call_tool("helper", {"request": "Draw."})
        assert [block.type for block in raw.content] == ["text", "resource_link"]
        assert await client.read(raw.content[1].uri) == PNG * 100_000


async def test_a_reply_that_is_only_an_image_completes_with_it():
    model = ScriptedModel(types.Part.from_bytes(data=PNG, mime_type="image/png"))
    async with connect(single_turn_agent(model)) as client:
        result = await client.call("helper", request="Draw.")
    assert result["output"] == result["artifacts"][0]["name"]


def counter():
    def count(tool_context: Context) -> dict:
        for key in ("app:n", "user:n", "n"):
            tool_context.state[key] = tool_context.state.get(key, 0) + 1
        return {key: tool_context.state[key] for key in ("app:n", "user:n", "n")}

    def script(request):
        return responses(request)[0] if responses(request) else call("count")

    return single_turn_agent(
        ScriptedModel.always(script), tools=[count], output_schema=dict[str, int]
    )


async def count_once(**options):
    async with connect(counter(), **options) as client:
        return (await client.call("helper", request="Count."))["output"]


async def test_user_and_app_state_carry_from_task_to_task_within_a_team(store):
    await count_once(store=store)
    assert await count_once(store=store) == {"app:n": 2, "user:n": 2, "n": 1}
    assert await count_once(store=store, team_id="other") == {"app:n": 1, "user:n": 1, "n": 1}


async def test_initial_state_seeds_each_session_but_undoes_no_tasks_work(store):
    seed = {"user:n": 10, "n": 10}
    assert await count_once(store=store, initial_state=seed) == {"app:n": 1, "user:n": 11, "n": 11}
    assert await count_once(store=store, initial_state=seed) == {"app:n": 2, "user:n": 12, "n": 11}


async def test_memory_outlives_the_server(store):
    async def remember(callback_context):
        await callback_context.add_session_to_memory()

    async def recall(tool_context: Context) -> list[str]:
        found = await tool_context.search_memory("parrot")
        return [memory.content.parts[0].text for memory in found.memories]

    model = ScriptedModel("Noted.", call("recall"), "Found.")
    agent = single_turn_agent(model, tools=[recall], after_agent_callback=remember)
    for request in ("I have a parrot", "What pet?"):
        async with connect(agent, store=store) as client:
            await client.call("helper", request=request)
    assert responses(model.requests[-1]) == [{"result": ["I have a parrot"]}]


async def test_another_teams_task_is_not_found(store):
    agent = task_agent(ScriptedModel(call("draw"), "Good?"), tools=[draw])
    async with connect(agent, store=store, team_id="ours") as client:
        asked = await start(client)
    async with connect(agent, store=store, team_id="theirs") as client:
        assert await client.call("list_tasks") == {"tasks": []}
        with pytest.raises(RefusedError, match="was not found"):
            await client.answer(asked, "Yes")
        with pytest.raises(MCPError, match="Resource not found"):
            await client.read(asked["artifacts"][0]["uri"])


async def test_a_waiting_task_whose_agent_has_gone_says_so(store, monkeypatch):
    monkeypatch.setattr("teamport.tasks.replicas.ROLLOUT_SECONDS", 0.5)
    async with connect(task_agent(ScriptedModel("Which?")), store=store, team_id="team") as client:
        asked = await start(client)
    async with connect(task_agent("", name="renamed"), store=store, team_id="team") as client:
        assert (await client.answer(asked, "That."))["error"]["code"] == "team_changed"


@pytest.mark.skipif(sys.platform != "linux", reason="XDG folders and POSIX modes")
@pytest.mark.folder_store
async def test_the_default_store_is_in_the_users_data_folder_and_private(tmp_path, monkeypatch):
    monkeypatch.delenv("TEAMPORT_STORE")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    async with connect(TeamServer(Bookings().agent)) as client:
        assert "--store" not in (await start(client))["next"]["hint"]
        folder = tmp_path / "data" / "teamport"
        modes = {
            path.name: stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.rglob("*")]
        }
    assert "tasks.sqlite3-wal" in modes
    assert set(modes.values()) == {0o600, 0o700}


@pytest.mark.folder_store
async def test_a_newer_format_is_refused_and_left_as_it_is(store):
    async with connect(Bookings().agent, store=store):
        pass
    with closing(sqlite3.connect(store / "tasks.sqlite3")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)
        database.execute("PRAGMA user_version = 99")
    before = (store / "tasks.sqlite3").read_bytes()
    with pytest.raises(StoreError, match=r"has format 99.*Upgrade teamport"):
        async with connect(Bookings().agent, store=store):
            pass
    assert (store / "tasks.sqlite3").read_bytes() == before
