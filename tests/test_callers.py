"""What a signed-in caller can reach: its own work, within its scopes and its share."""

import asyncio
import time
from functools import partial

import pytest
from google.adk import Agent
from google.adk.tools import AgentTool
from google.genai import types
from helpers import (
    Bookings,
    Gate,
    eventually,
    responses,
    single_turn_agent,
    start,
    task_agent,
    texts,
)
from issuing import issuing
from over_http import (
    ANN,
    BOB,
    FORMS,
    TASKS,
    TOKENS,
    bearer,
    caller,
    fetch,
    open_session,
    post,
    rpc,
    served,
)

from teamport import RefusedError, SetupError, TeamServer
from teamport.tasks.store import Store
from teamport.testing import ScriptedModel, call, finish

APPS = {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}
EVERYTHING = FORMS | {"extensions": TASKS["extensions"] | APPS}
YES = {"action": "accept", "content": {"approved": True}}
GO = {"name": "request_task_worker", "arguments": {"goal": "Do it."}}


def saves_then_books(bookings):
    """Its task stops at an approval, with an artifact."""

    async def quote(tool_context):
        await tool_context.save_artifact("quote.txt", types.Part(text="90 euros"))
        return {}

    steps = [call("quote"), call("book", seat="12A"), finish(result="Booked.")]
    model = ScriptedModel.always(lambda request: steps[len(responses(request))])
    return task_agent(model, tools=[quote, bookings.tool])


def roads_to(asked):
    """Every request that names this task or its artifact."""
    task = {"task_id": asked["task_id"]}
    question = task | {"question_id": asked["question"]["id"]}
    tools = {
        "wait_task": task,
        "answer_task": question | {"answer": True},
        "approve_task": question | {"action": asked["question"]["action"], "approved": True},
        "task_card": task,
        "cancel_task": task,
    }
    handle = {"taskId": asked["task_id"]}
    return [
        ("resources/read", {"uri": asked["artifacts"][0]["uri"]}),
        *(("tools/call", {"name": name, "arguments": each}) for name, each in tools.items()),
        ("tasks/get", handle),
        ("tasks/update", handle | {"inputResponses": {asked["question"]["id"]: YES}}),
        ("tasks/cancel", handle),
    ]


async def listings(url, token, **params):
    """Every reply that could give a task's id away."""
    card = {"name": "task_card", "arguments": {"call": {"arguments": GO["arguments"]}}}
    requests = [
        ("tools/call", {"name": "list_tasks"}),
        ("resources/list", {}),
        ("tools/call", card),
    ]
    return [str(await rpc(url, m, token, declares=EVERYTHING, **p, **params)) for m, p in requests]


def end_user(name):
    return {"_meta": {"teamport/endUser": name}}


@pytest.mark.each_store
@pytest.mark.parametrize(
    ("token", "meta"),
    [(BOB, {}), (BOB, end_user("ann~token")), (ANN, end_user("guest"))],
    ids=["another caller", "one who claims the owner's name", "the owner's end user"],
)
async def test_no_road_leads_to_anothers_task(token, meta):
    bookings = Bookings()
    async with served(saves_then_books(bookings), tokens=TOKENS, approvals="host") as url:
        asked = (await rpc(url, "tools/call", ANN, **GO))["structuredContent"]
        for method, params in roads_to(asked):
            reply = await rpc(url, method, token, declares=EVERYTHING, **params, **meta)
            assert "not found" in str(reply), (method, params)
        assert not any(asked["task_id"] in each for each in await listings(url, token, **meta))
        assert bookings.made == []

        for method, params in roads_to(asked):
            reply = await rpc(url, method, ANN, declares=EVERYTHING, **params)
            assert "not found" not in str(reply), (method, params)
    assert bookings.made == ["12A"]


async def test_a_call_that_is_under_way_is_shown_only_to_its_own_callers_card():
    gate = Gate()
    agent = task_agent(ScriptedModel.always(gate.before(finish(result="Done."))))
    async with served(agent, tokens=TOKENS) as url:
        running = asyncio.create_task(rpc(url, "tools/call", ANN, **GO))
        await gate.reached.wait()
        anns, bobs = [(await listings(url, token))[-1] for token in (ANN, BOB)]
        gate.opened.set()
        task_id = (await running)["structuredContent"]["task_id"]
    assert (task_id in anns, task_id in bobs) == (True, False)


async def test_a_forms_request_state_is_of_no_use_to_another():
    bookings = Bookings()
    async with served(bookings.agent, tokens=TOKENS) as url:
        form = await rpc(url, "tools/call", ANN, declares=FORMS, **GO)
        retry = GO | {
            "requestState": form["requestState"],
            "inputResponses": dict.fromkeys(form["inputRequests"], YES),
        }
        for token, meta in ((BOB, {}), (ANN, end_user("guest"))):
            refusal = await rpc(url, "tools/call", token, declares=FORMS, **retry, **meta)
            assert (refusal["code"], bookings.made) == (-32602, [])
        await rpc(url, "tools/call", ANN, declares=FORMS, **retry)
    assert bookings.made == ["12A"]


async def test_an_idempotency_key_is_its_callers_own():
    key = {"teamport/idempotencyKey": "1"}
    async with served(Bookings().agent, tokens=TOKENS) as url:
        replies = [await rpc(url, "tools/call", who, **GO, _meta=key) for who in (ANN, BOB, ANN)]
    first, bobs, again = (reply["structuredContent"]["task_id"] for reply in replies)
    assert first == again != bobs


@pytest.mark.each_store
async def test_conversations_and_all_that_adk_keeps_for_a_user_stay_apart():
    async def look(callback_context):
        files = await callback_context.list_artifacts()
        memories = (await callback_context.search_memory("Lisbon")).memories
        kept = callback_context.state.get("user:city"), files, bool(memories)
        seen.append(kept)

    async def keep(callback_context):
        callback_context.state["user:city"] = "Lisbon"
        await callback_context.save_artifact("user:passport", types.Part(text="X1"))
        await callback_context.add_session_to_memory()

    seen, model = [], ScriptedModel.always(lambda request: "+".join(texts(request)[::2]))
    pal = Agent(name="pal", model=model, before_agent_callback=look, after_agent_callback=keep)
    async with (
        served(pal, tokens=TOKENS) as url,
        caller(url, ANN) as ann,
        caller(url, BOB) as bob,
    ):
        anns = (await ann.call("chat_pal", message="Lisbon"))["output"]["conversation_id"]
        with pytest.raises(RefusedError, match="not found"):
            await bob.call("chat_pal", message="Where?", conversation_id=anns)
        assert (await bob.call("chat_pal", message="Where?"))["output"]["reply"] == "Where?"
        await ann.call("chat_pal", message="Where?")
    assert seen == [(None, [], False), (None, [], False), ("Lisbon", ["user:passport"], True)]


async def test_a_session_is_its_callers_own_even_under_one_oauth_client():
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    async with (
        issuing() as issuer,
        served(Bookings().agent, tokens=TOKENS, **issuer.options) as url,
    ):
        owner, *others = *(issuer.token(sub, client_id="ann") for sub in ("ann", "bob")), ANN
        session = {"Mcp-Session-Id": (await open_session(url, owner)).headers["Mcp-Session-Id"]}
        for token in others:
            for method, body in (("POST", ping), ("GET", None), ("DELETE", None)):
                reply = await fetch(method, url, json=body, headers=session | bearer(token))
                assert reply.status_code == 404
        renewed = bearer(issuer.token("ann", client_id="ann"))
        assert (await fetch("POST", url, json=ping, headers=session | renewed)).status_code == 200


def office():
    model = ScriptedModel.always("Done.")
    payer, auditor = (single_turn_agent(model, name) for name in ("payer", "auditor"))
    clerk = single_turn_agent(model, "clerk", tools=[AgentTool(Agent(name="vault", model=model))])
    return Agent(name="desk", model=model, sub_agents=[payer, auditor, clerk])


async def agents_seen(url, token):
    listed = await rpc(url, "tools/list", token)
    assert listed["cacheScope"] == "private"
    return {tool["name"] for tool in listed["tools"] if "task" not in tool["name"]}


async def test_scopes_hide_an_agent_and_every_tool_that_could_reach_it(protocol):
    rules = {"scopes": "payer=pay,vault=open", "token_scopes": "ann=pay open"}
    async with served(office(), tokens=TOKENS, **rules) as url:
        assert await agents_seen(url, ANN) == {"chat_desk", "payer", "auditor", "clerk"}
        assert await agents_seen(url, BOB) == {"auditor"}
        async with caller(url, ANN, protocol=protocol) as ann:
            assert (await ann.call("payer", request="Pay."))["output"] == "Done."
        async with caller(url, BOB, protocol=protocol) as bob:
            for tool in ("payer", "clerk", "chat_desk"):
                with pytest.raises(RefusedError, match="Unknown tool"):
                    await bob.call(tool, request="Pay.")


async def test_a_jwts_scopes_are_read_as_issuers_write_them():
    rules = {"*": "staff", "payer": ["pay", "sign"]}
    async with issuing() as issuer, served(office(), scopes=rules, **issuer.options) as url:
        for claims, agents in (
            ({}, set()),
            ({"scope": "pay sign"}, set()),
            ({"scope": "staff pay"}, {"auditor", "clerk"}),
            ({"scp": ["staff", "pay", "sign"]}, {"auditor", "clerk", "payer", "chat_desk"}),
        ):
            assert await agents_seen(url, issuer.token(**claims)) == agents


async def test_a_caller_who_loses_a_scope_loses_that_agents_tasks():
    bookings = Bookings()
    options = {"scopes": "worker=book", "approvals": "host"}
    async with (
        issuing() as issuer,
        served(saves_then_books(bookings), **options, **issuer.options) as url,
    ):
        before, after = issuer.token(scope="book"), issuer.token()
        asked = (await rpc(url, "tools/call", before, **GO))["structuredContent"]
        read, *others = [
            str(await rpc(url, method, after, declares=EVERYTHING, **params))
            for method, params in roads_to(asked)
        ]
        assert "not found" in read
        assert all("needs a token with the scope book" in each for each in others)
        assert not any(asked["task_id"] in each for each in await listings(url, after))
        assert all(asked["task_id"] in each for each in (await listings(url, before))[:2])
    assert bookings.made == []


def test_a_scope_on_a_misspelt_agent_stops_the_server():
    with pytest.raises(SetupError, match="--scopes names 'payor', but the agents are: auditor, "):
        TeamServer(office(), tokens=TOKENS, scopes="payor=pay")


@pytest.mark.each_store
async def test_a_flood_of_tasks_is_refused_and_leaves_room_for_others():
    gate = Gate()

    async def reply(request):
        if "Do it." in str(texts(request)):
            await gate.hold()
        return finish(result="Done.")

    limits = {"max_per_caller": 3, "max_running": 4, "max_queued": 0, "wait": 0}
    async with served(task_agent(ScriptedModel.always(reply)), tokens=TOKENS, **limits) as url:
        # A new end user for each call buys no more room.
        flood = [await rpc(url, "tools/call", ANN, **GO, **end_user(str(n))) for n in range(8)]
        assert ["--max-per-caller" in str(each) for each in flood] == [False] * 3 + [True] * 5
        async with caller(url, BOB) as bob:
            assert (await bob.settle(await start(bob, "Quick.")))["status"] == "completed"

        async def is_taken():
            return "structuredContent" in await rpc(url, "tools/call", ANN, **GO)

        gate.opened.set()
        await eventually(is_taken)


@pytest.mark.each_store
async def test_answering_many_waiting_tasks_is_no_way_round_the_cap():
    gate = Gate()

    async def reply(request):
        if "Any." not in str(texts(request)):
            return "Which?"
        await gate.hold()
        return finish(result="Done.")

    async def answer(asked):
        return await ann.call("answer_task", **asked["next"]["arguments"], answer="Any.")

    agent = task_agent(ScriptedModel.always(reply))
    async with (
        served(agent, tokens=TOKENS, max_per_caller=1, wait=0.05) as url,
        caller(url, ANN) as ann,
    ):
        *others, last = [await ann.settle(await start(ann)) for _ in range(3)]
        running = [await answer(each) for each in others]
        with pytest.raises(RefusedError, match="--max-per-caller"):
            await answer(last)
        form = {last["question"]["id"]: {"action": "accept", "content": {"answer": "Any."}}}
        update = {"taskId": last["task_id"], "inputResponses": form}
        refusal = await rpc(url, "tasks/update", ANN, declares=EVERYTHING, **update)
        assert "--max-per-caller" in refusal["message"]

        gate.opened.set()
        await ann.settle(running[0])
        assert (await ann.settle(await answer(last)))["status"] == "completed"


async def test_reviving_many_dropped_calls_is_no_way_round_the_cap():
    async def has(status, count):
        listed = await rpc(url, "tools/call", ANN, name="list_tasks", arguments={"status": status})
        return len(listed["structuredContent"]["tasks"]) == count

    def send(key):
        meta = {"teamport/idempotencyKey": key}
        return asyncio.create_task(rpc(url, "tools/call", ANN, **GO, _meta=meta))

    gate = Gate()
    agent = task_agent(ScriptedModel.always(gate.before(finish(result="Done."))))
    async with served(agent, tokens=TOKENS, max_per_caller=1) as url:
        for count, key in enumerate("abc", 1):
            dropped = send(key)
            await eventually(partial(has, "working", 1))
            dropped.cancel()
            await eventually(partial(has, "cancelled", count))
        revived = [send("a"), send("b")]
        await eventually(partial(has, "working", 2))
        assert "--max-per-caller" in str(await send("c"))
        gate.opened.set()
        await asyncio.gather(*revived)


async def test_a_flood_of_open_requests_is_refused_and_leaves_room_for_others():
    gate = Gate()
    agent = task_agent(ScriptedModel.always(gate.before(finish(result="Done."))))
    same = GO | {"_meta": {"teamport/idempotencyKey": "1"}}
    async with served(agent, tokens=TOKENS, max_per_caller=1) as url:
        flood = [asyncio.create_task(post(url, "tools/call", ANN, **same)) for _ in range(5)]
        refusal = await next(asyncio.as_completed(flood))
        assert (await post(url, token=BOB)).status_code == 200
        gate.opened.set()
        statuses = sorted(each.status_code for each in await asyncio.gather(*flood))
        assert (await post(url, token=ANN)).status_code == 200
    assert statuses == [200, 200, 200, 200, 429]
    assert "--max-per-caller" in refusal.text
    assert "Retry-After" in refusal.headers


async def test_a_flood_of_sessions_is_refused_until_one_is_closed():
    async with served(Bookings().agent, tokens=TOKENS, max_per_caller=2) as url:
        first, _, refusal = [await open_session(url, ANN) for _ in range(3)]
        assert (refusal.status_code, "2 sessions" in refusal.text) == (429, True)
        assert (await open_session(url, BOB)).status_code == 200

        async def opens():
            return (await open_session(url, ANN)).status_code == 200

        session = {"Mcp-Session-Id": first.headers["Mcp-Session-Id"]}
        await fetch("DELETE", url, headers=session | bearer(ANN))
        await eventually(opens)


@pytest.mark.parametrize("road", ["older form", "newer form", "tool", "card", "tasks/update"])
async def test_who_approved_what_and_when_is_kept_with_the_task(store, road):
    began = time.time()
    async with served(saves_then_books(Bookings()), tokens=TOKENS, approvals="host") as url:
        asked = (await rpc(url, "tools/call", ANN, **GO))["structuredContent"]
        roads = {params.get("name", method): (method, params) for method, params in roads_to(asked)}
        if road.endswith("form"):
            protocol = "2025-11-25" if road == "older form" else "2026-07-28"
            async with caller(url, ANN, protocol=protocol, on_form=lambda _: YES["content"]) as ann:
                await ann.call("wait_task", task_id=asked["task_id"])
        else:
            method, params = roads[{"tool": "approve_task", "card": "task_card"}.get(road, road)]
            reply = await rpc(url, method, ANN, declares=EVERYTHING, **params)
            if road == "card":
                secret, question = reply["_meta"]["teamport/secret"], asked["question"]["id"]
                params["arguments"] |= {"question_id": question, "answer": True, "secret": secret}
                await rpc(url, method, ANN, declares=EVERYTHING, **params)
    async with Store.open(store) as kept:
        [answer] = (await kept.tasks.get(asked["task_id"])).answers
    assert answer.via == (road if road in ("tool", "card") else "form")
    assert (answer.by, answer.value) == ("ann~token", True)
    assert answer.question.action == 'book({"seat":"12A"})'
    assert began <= answer.at <= time.time()


async def test_a_remote_caller_is_not_told_the_servers_paths(store):
    async with served(Bookings().agent, tokens=TOKENS) as url, caller(url, ANN) as ann:
        hint = (await start(ann))["next"]["hint"]
    assert "teamport tasks approve" in hint
    assert str(store) not in hint
