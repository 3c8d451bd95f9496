"""The server's side of the task card: who may answer through it, and what it is shown."""

import asyncio
import json
import re

import pytest
from cards import apps_client, wire
from helpers import Bookings, Gate, eventually, start, task_agent
from mcp.server.apps import APP_MIME_TYPE, EXTENSION_ID
from over_http import ANN, BOB, TOKENS, rpc, served

from teamport.testing import ScriptedModel, call, connect, finish

pytestmark = pytest.mark.each_store

SECRET = "teamport/secret"


@pytest.fixture(params=["legacy", "auto"])
def era(request):
    return {"mode": request.param}


async def begin(mcp, goal="Do it."):
    return (await mcp.call_tool("request_task_worker", {"goal": goal})).structured_content


async def look(mcp, **arguments):
    return await mcp.call_tool("task_card", arguments)


async def secret_of(mcp, asked):
    return (await look(mcp, task_id=asked["task_id"])).meta[SECRET]


async def answer(mcp, asked, value, **secret):
    ids = {"task_id": asked["task_id"], "question_id": asked["question"]["id"]}
    return await look(mcp, **ids, answer=value, **secret)


async def wait(mcp, asked):
    return (await mcp.call_tool("wait_task", {"task_id": asked["task_id"]})).structured_content


async def test_every_client_gets_one_list_in_which_each_agent_has_the_card(era):
    agent = Bookings().agent
    async with apps_client(agent, client=era) as mcp, connect(agent) as plain:
        tools = (await mcp.list_tools()).tools
        assert tools == (await plain.mcp.list_tools()).tools
        [page] = (await mcp.read_resource("ui://teamport/card.html")).contents
    assert {tool.name: tool.meta["ui"] for tool in tools if "ui" in (tool.meta or {})} == {
        "request_task_worker": {"resourceUri": "ui://teamport/card.html"},
        "task_card": {"visibility": ["app"]},
    }
    assert page.mime_type == "text/html;profile=mcp-app"
    assert "ui/initialize" in page.text
    assert re.findall(r"https?:|\b(?:src|href)=|^import|innerHTML", page.text, re.MULTILINE) == []


@pytest.mark.parametrize("approved", [True, False])
async def test_the_secret_decides_an_approval_once(era, approved):
    bookings = Bookings()
    async with apps_client(bookings.agent, client=era) as mcp:
        asked = await begin(mcp)
        assert "Approve or Refuse on the task's card" in asked["next"]["hint"]
        secret = await secret_of(mcp, asked)
        assert not (await answer(mcp, asked, approved, secret=secret)).is_error
        again = await answer(mcp, asked, not approved, secret=secret)
        assert "already has an answer" in again.content[0].text
        assert (await wait(mcp, asked))["status"] == "completed"
    assert bookings.made == ["12A"] * approved


async def test_nothing_that_a_model_can_see_holds_the_secret(era):
    async with apps_client(Bookings().agent, client=era) as mcp:
        first = await mcp.call_tool("request_task_worker", {"goal": "Do it."})
        asked = first.structured_content
        task = {"task_id": asked["task_id"]}
        ids = task | {"question_id": asked["question"]["id"]}
        card = wire(await look(mcp, **task))
        secret = card.pop("_meta")[SECRET]
        replies = [
            first,
            await mcp.list_tools(),
            await mcp.list_resources(),
            await mcp.read_resource("ui://teamport/card.html"),
            await mcp.call_tool("wait_task", task),
            await mcp.call_tool("list_tasks", {}),
            await mcp.call_tool("answer_task", ids | {"answer": True}),
            await answer(mcp, asked, True, secret="a guess"),
            await mcp.call_tool("cancel_task", task),
        ]
    assert len(secret) == 64
    assert secret not in json.dumps([card, *map(wire, replies)])


async def test_a_missing_wrong_or_stale_secret_changes_nothing():
    bookings = Bookings()
    model = ScriptedModel(call("book", seat="1A"), call("book", seat="2B"), call("book", seat="3C"))
    async with apps_client(task_agent(model, tools=[bookings.tool])) as mcp:
        earlier = await begin(mcp)
        stale = await secret_of(mcp, earlier)
        await answer(mcp, earlier, False, secret=stale)
        asked = await wait(mcp, earlier)
        another_tasks = await secret_of(mcp, await begin(mcp, "Another."))
        before = await look(mcp, task_id=asked["task_id"])

        for secret in [{}, *({"secret": each} for each in ("", "é" * 64, stale, another_tasks))]:
            refusal = await answer(mcp, asked, True, **secret)
            assert (refusal.is_error, refusal.structured_content) == (True, None)
            assert "secret is not this question's" in refusal.content[0].text
        for not_a_decision in ("true", 1, None):
            assert (await answer(mcp, asked, not_a_decision, secret=before.meta[SECRET])).is_error
        assert await look(mcp, task_id=asked["task_id"]) == before
    assert (asked["question"]["action"], bookings.made) == ('book({"seat":"2B"})', [])


async def test_a_client_without_apps_gets_no_secret_and_cannot_use_one(store, protocol):
    bookings = Bookings()
    options = {"store": store, "team_id": "desk"}
    async with (
        connect(bookings.agent, protocol=protocol, **options) as plain,
        apps_client(bookings.agent, **options) as mcp,
    ):
        asked = await start(plain)
        assert "card" not in asked["next"]["hint"].partition("terminal: ")[0]
        secret = await secret_of(mcp, asked)
        for refusal in (
            await look(plain.mcp, task_id=asked["task_id"]),
            await answer(plain.mcp, asked, True, secret=secret),
        ):
            assert "does not declare MCP Apps" in refusal.content[0].text
            assert secret not in json.dumps(wire(refusal))
        assert (await wait(mcp, asked))["status"] == "input_required"
    assert bookings.made == []


async def test_another_callers_task_is_not_found():
    async with apps_client(Bookings().agent) as mcp:
        task = {"task_id": (await begin(mcp))["task_id"]}
        refusal = await mcp.call_tool("task_card", task, meta={"teamport/endUser": "another"})
    assert "was not found" in refusal.content[0].text


async def test_over_http_only_its_caller_sees_a_task_and_the_timeline_names_them():
    apps = {"extensions": {EXTENSION_ID: {"mimeTypes": [APP_MIME_TYPE]}}}
    async with served(Bookings().agent, tokens=TOKENS) as url:

        async def use(token, tool, **arguments):
            call = {"name": tool, "arguments": arguments}
            return await rpc(url, "tools/call", token, declares=apps, **call)

        asked = (await use(ANN, "request_task_worker", goal="Do it."))["structuredContent"]
        task = {"task_id": asked["task_id"]}
        secret = (await use(ANN, "task_card", **task))["_meta"][SECRET]
        yes = task | {"question_id": asked["question"]["id"], "answer": True, "secret": secret}
        refusal = await use(BOB, "task_card", **yes)
        view = (await use(ANN, "task_card", **yes))["structuredContent"]
    assert "was not found" in refusal["content"][0]["text"]
    assert "Approved by ann on the card" in [moment["text"] for moment in view["timeline"]]


async def test_a_secret_outlives_its_server():
    bookings = Bookings()
    async with apps_client(bookings.agent) as mcp:
        secret = await secret_of(mcp, asked := await begin(mcp))
    async with apps_client(bookings.agent) as mcp:
        await answer(mcp, asked, True, secret=secret)
        assert (await wait(mcp, asked))["status"] == "completed"
    assert bookings.made == ["12A"]


async def test_a_call_that_still_blocks_is_found_by_its_arguments_unless_it_has_a_twin():
    gate = Gate()
    model = ScriptedModel.always(gate.before(finish(result="Done.")))
    async with apps_client(task_agent(model)) as mcp:
        calls = [asyncio.create_task(begin(mcp, goal)) for goal in ("One.", "Twin.", "Twin.")]

        async def all_have_begun():
            return len(model.requests) == 3

        await eventually(all_have_begun)
        one, twin = [
            await look(mcp, call={"tool": "request_task_worker", "arguments": {"goal": goal}})
            for goal in ("One.", "Twin.")
        ]
        gate.opened.set()
        first, *_ = await asyncio.gather(*calls)
    assert one.structured_content["result"] == {"status": "working", "task_id": first["task_id"]}
    assert twin.structured_content == {}


async def test_a_look_waits_for_the_next_change():
    model = ScriptedModel(call("book", seat="1A"), "Anything else?")
    async with apps_client(task_agent(model, tools=[Bookings(needs_approval=False).tool])) as mcp:
        task = {"task_id": (await begin(mcp))["task_id"]}
        seen = (await look(mcp, **task)).structured_content["version"]
        held = asyncio.create_task(look(mcp, **task, seen=seen))
        await look(mcp, **task)  # Time enough for it to come back, if it were not held.
        await look(mcp, **task)
        await mcp.call_tool("cancel_task", task)
        view = (await held).structured_content
    assert view["result"]["ran"] == [{"tool": "book", "outcome": "finished"}]
    assert [moment["kind"] for moment in view["timeline"]] == ["started", "tool", "cancelled"]


async def test_a_number_too_long_for_javascript_reaches_the_card_exactly():
    model = ScriptedModel(call("book", seat=2**63 + 1))
    async with apps_client(task_agent(model, tools=[Bookings().tool])) as mcp:
        view = (await look(mcp, task_id=(await begin(mcp))["task_id"])).structured_content
    assert view["action"] == {"tool": "book", "arguments": [["seat", "9223372036854775809"]]}
