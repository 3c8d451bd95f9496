"""Streamable HTTP, in both protocol eras, against a server on a loopback port."""

import asyncio
import json
import os
import runpy
import signal
import subprocess
import sys

import anyio
import pytest
from fastapi import FastAPI
from helpers import (
    ROOT,
    Bookings,
    Gate,
    books_then_waits,
    eventually,
    single_turn_agent,
    start,
    status_becomes,
    task_agent,
    teamport,
    write,
)
from over_http import (
    ANN,
    TOKENS,
    caller,
    fetch,
    hosted,
    open_session,
    post,
    rpc,
    serve_http,
    served,
)
from starlette.applications import Starlette
from starlette.routing import Mount

from teamport import RefusedError, SetupError, TeamServer
from teamport.server.http.listening import bind
from teamport.testing import ScriptedModel, finish


def helper():
    return single_turn_agent(ScriptedModel.always("Hello."))


def beside(url, path):
    return url.removesuffix("/mcp") + path


async def test_a_booking_has_its_form_and_its_progress(protocol):
    bookings, forms, steps = Bookings(), [], []

    def approve(form):
        forms.append(form.message)
        return {"approved": True}

    async with (
        served(bookings.agent) as url,
        caller(url, protocol=protocol, on_form=approve) as client,
    ):
        client.on_progress = steps.append
        result = await start(client)
        assert client.mcp.protocol_version == protocol
    assert (result["status"], bookings.made) == ("completed", ["12A"])
    assert ['book({"seat":"12A"})' in form for form in forms] == [True]
    assert any("book" in step for step in steps)


async def test_a_slow_form_still_counts_and_holds_up_no_other_connection():
    bookings, person = Bookings(), Gate()

    async def slowly(form):
        await person.hold()
        return {"approved": True}

    async with (
        served(bookings.agent, wait=1.5) as url,
        caller(url, protocol="2025-11-25", on_form=slowly) as slow,
    ):
        asked = await slow.settle(await start(slow))
        assert asked["status"] == "input_required"

        yes = {"approved": True}
        async with caller(url, protocol="2025-11-25", on_form=lambda _: yes) as quick:
            assert (await quick.settle(await start(quick)))["status"] == "completed"

        person.opened.set()
        await status_is(slow, asked["task_id"], "completed")
    assert bookings.made == ["12A", "12A"]


async def status_is(client, task_id, status):
    async def is_listed():
        return task_id in str(await client.call("list_tasks", status=status))

    await eventually(is_listed)


async def test_a_cancelled_call_stops_its_task_and_the_same_call_resumes_it(protocol):
    bookings, gate = Bookings(needs_approval=False), Gate()
    agent = single_turn_agent(ScriptedModel.always(books_then_waits(gate)), tools=[bookings.tool])
    async with served(agent) as url, caller(url, protocol=protocol) as client:
        async with anyio.create_task_group() as group:
            group.start_soon(lambda: client.call("helper", request="Book."))
            await gate.reached.wait()
            group.cancel_scope.cancel()
        task_id = await status_becomes(client, "cancelled")
        gate.opened.set()
        result = await client.call("helper", request="Book.")
    assert (result["task_id"], result["output"], bookings.made) == (task_id, "Booked.", ["1A"])


async def test_a_request_that_is_dropped_with_no_word_stops_its_task_in_the_older_era():
    gate = Gate()
    async with served(single_turn_agent(ScriptedModel.always(gate.before("Done.")))) as url:
        session = {"Mcp-Session-Id": (await open_session(url)).headers["Mcp-Session-Id"]}
        params = {"name": "helper", "arguments": {"request": "Go."}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        async with anyio.create_task_group() as group:
            group.start_soon(lambda: fetch("POST", url, json=message, headers=session))
            await gate.reached.wait()
            group.cancel_scope.cancel()
        async with caller(url) as client:
            assert await status_becomes(client, "cancelled")
        gate.opened.set()


async def test_a_task_outlives_its_connection_and_its_era():
    model = ScriptedModel("Which seat?", finish(result="12A"))
    async with served(task_agent(model)) as url:
        async with caller(url, protocol="2025-06-18") as client:
            asked = await start(client)
        async with caller(url) as client:
            result = await client.call("answer_task", **asked["next"]["arguments"], answer="12A")
    assert result["output"] == {"result": "12A"}


async def test_each_older_connection_hears_that_the_tools_changed(tmp_path):
    source = "from google.adk import Agent\nroot_agent = Agent(name='{}', mode='single_turn')"
    team = write(tmp_path / "team", {"agent.py": source.format("first")})
    heard = []

    async def hear(message):
        heard.append(message.method)

    async def both_have_heard():
        write(team, {"agent.py": source.format("second")})  # Until the watcher has started.
        await anyio.sleep(0.5)
        return len(heard) >= 2

    options = {"protocol": "2025-11-25", "on_message": hear}
    async with serve_http(team, "--reload") as (_, url):
        async with caller(url, **options) as gone:
            await gone.mcp.list_tools()
        async with caller(url, **options) as one, caller(url, **options) as other:
            await one.mcp.list_tools()
            await other.mcp.list_tools()
            await eventually(both_have_heard)
    assert set(heard) == {"notifications/tools/list_changed"}


async def test_only_our_own_hosts_and_origins_get_in():
    expected = {
        ("Origin", "https://evil.example"): 403,
        ("Origin", "null"): 403,
        ("Origin", "http://localhost.evil.example"): 403,
        ("Origin", "http://localhost@evil.example"): 403,
        ("Origin", "http://app.example"): 403,
        ("Origin", "https://app.example"): 200,
        ("Origin", "https://agents.example"): 200,
        ("Origin", "http://localhost:6274"): 200,
        ("Host", "evil.example"): 421,
        ("Host", "127.0.0.1.evil.example:8000"): 421,
        ("Host", "localhost/evil"): 421,
        ("Host", "Agents.example"): 200,
        ("Host", "inside.example:8000"): 200,
        ("Host", "replica-1:8000"): 200,
        ("Host", "[::1]:8000"): 200,
    }
    async with served(
        helper(),
        tokens=TOKENS,
        host="0.0.0.0",
        public_url="https://agents.example/mcp",
        allowed_hosts=["inside.example"],
        allowed_origins=["https://app.example"],
    ) as url:
        got = {each: (await post(url, token=ANN, headers=[each])).status_code for each in expected}
        refusal = await rpc(url, "tools/list", headers={"Origin": "https://evil.example"})
    assert got == expected
    assert "--allowed-origins" in refusal["message"]


async def test_a_page_at_an_allowed_origin_passes_its_preflight_with_no_token():
    asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "mcp-name"}
    async with served(helper(), tokens=TOKENS, allowed_origins=["https://app.example"]) as url:
        ours = await fetch("OPTIONS", url, headers=asks | {"Origin": "https://app.example"})
        other = await fetch("OPTIONS", url, headers=asks | {"Origin": "https://evil.example"})
    assert ours.headers["Access-Control-Allow-Origin"] == "https://app.example"
    assert "Access-Control-Allow-Origin" not in other.headers


async def test_any_arguments_within_the_limit_fit_the_body_and_a_larger_body_names_the_limit():
    async with served(helper(), max_argument_bytes=100_000) as url:
        session = {"Mcp-Session-Id": (await open_session(url)).headers["Mcp-Session-Id"]}
        params = {"name": "helper", "arguments": {"request": "<" * 99_900}}
        message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        escaped = await fetch(
            "POST",
            url,
            content=message.replace("<", r"\u003c"),  # As Go's encoder writes it.
            headers=session | {"Content-Type": "application/json"},
        )
        assert '"status":"completed"' in escaped.text

        async with caller(url) as client:
            with pytest.raises(RefusedError, match="--max-argument-bytes"):
                await client.call("helper", request="x" * 100_001)
        huge = await post(url, "tools/call", name="helper", arguments={"request": "x" * 700_000})
    assert huge.status_code == 413
    assert "--max-argument-bytes" in huge.json()["error"]["message"]


async def test_probes_need_no_token_and_no_known_host():
    async with served(helper(), tokens=TOKENS) as url:
        for path in ("/healthz", "/readyz"):
            probe = await fetch("GET", beside(url, path), headers={"Host": "probe.example"})
            assert (probe.status_code, probe.text) == (200, "ok\n")


@pytest.mark.services
async def test_without_its_database_it_lives_but_is_not_ready_and_does_not_name_it(postgres):
    database = postgres.new_database()
    async with served(helper(), store=database, tokens=TOKENS) as url:
        postgres.drop(database)
        assert (await fetch("GET", beside(url, "/healthz"))).status_code == 200
        replies = await asyncio.gather(
            fetch("GET", beside(url, "/readyz")),
            post(url, "tools/call", ANN, name="list_tasks"),
            post(url, "resources/list", ANN),
        )
    assert replies[0].status_code == 503
    for reply in replies:
        assert "store" in reply.text
        assert "postgres" not in reply.text


GATED = """
import asyncio
from pathlib import Path
from google.adk import Agent
from teamport.testing import ScriptedModel

here = Path(__file__).parent

async def reply(request):
    (here / "reached").touch()
    while not (here / "opened").exists():
        await asyncio.sleep(0.01)
    return "Done."

root_agent = Agent(name="helper", mode="single_turn", model=ScriptedModel.always(reply))
"""


@pytest.mark.skipif(os.name != "posix", reason="POSIX signals")
@pytest.mark.parametrize("protocol", ["2025-11-25", "2026-07-28"])
async def test_at_sigterm_it_takes_nothing_new_and_finishes_what_runs(tmp_path, protocol):
    team = write(tmp_path / "team", {"agent.py": GATED})

    async def is_draining():
        return (await fetch("GET", beside(url, "/readyz"))).status_code == 503

    async with serve_http(team) as (process, url):
        async with caller(url, protocol=protocol) as client:
            running = asyncio.create_task(client.call("helper", request="Go."))
            await eventually(anyio.Path(team, "reached").exists)
            process.send_signal(signal.SIGTERM)
            await eventually(is_draining)
            with pytest.raises(RefusedError, match="shutting down"):
                await client.call("helper", request="More.")
            (team / "opened").touch()
            assert (await running)["output"] == "Done."
        assert await process.wait() == 0


@pytest.mark.skipif(os.name != "posix", reason="POSIX signals")
async def test_a_task_that_outlasts_the_drain_gives_its_id_and_the_next_server_ends_it(tmp_path):
    team = write(tmp_path / "team", {"agent.py": GATED})
    async with serve_http(team, "--drain-seconds", 0) as (process, url), caller(url) as client:
        running = asyncio.create_task(client.call("helper", request="Go."))
        await eventually(anyio.Path(team, "reached").exists)
        process.send_signal(signal.SIGINT)
        unfinished = await running
        assert (unfinished["status"], await process.wait()) == ("working", 0)
    (team / "opened").touch()
    async with serve_http(team) as (_, url), caller(url) as client:
        assert (await client.settle(unfinished))["output"] == "Done."


def in_fastapi(team_app):
    app = FastAPI(lifespan=team_app.lifespan)
    app.mount("/agents", team_app)
    return app


def in_starlette(team_app):
    return Starlette(routes=[Mount("/agents", team_app)], lifespan=team_app.lifespan)


@pytest.mark.parametrize("host", [in_fastapi, in_starlette])
async def test_the_app_mounts_in_another(host, protocol):
    bookings = Bookings()
    async with hosted(host(TeamServer(bookings.agent, tokens=TOKENS).http_app())) as origin:
        url, yes = f"{origin}/agents/mcp", {"approved": True}
        assert (await post(url)).status_code == 401
        async with caller(url, ANN, protocol=protocol, on_form=lambda _: yes) as client:
            assert (await start(client))["status"] == "completed"
    assert bookings.made == ["12A"]


async def test_the_example_app_serves_its_team(monkeypatch):
    monkeypatch.setenv("TEAMPORT_TOKENS", f"ann:{ANN}")
    monkeypatch.syspath_prepend(ROOT / "examples")
    app = runpy.run_path(str(ROOT / "examples/hotel_in_fastapi.py"))["app"]
    async with hosted(app) as origin:
        assert "request_task_room_booker" in (await post(f"{origin}/agents/mcp", token=ANN)).text


async def test_the_app_runs_alone_and_can_be_started_again():
    app = TeamServer(helper()).http_app(allow_anonymous=True)
    for _ in range(2):
        async with hosted(app) as origin, caller(f"{origin}/mcp") as client:
            assert (await client.call("helper", request="Hi."))["output"] == "Hello."


async def test_a_mounted_app_whose_lifespan_was_forgotten_says_so():
    team_app = TeamServer(helper()).http_app(allow_anonymous=True)
    async with hosted(Starlette(routes=[Mount("/agents", team_app)])) as origin:
        refusal = await post(f"{origin}/agents/mcp")
        assert (await fetch("GET", f"{origin}/agents/readyz")).status_code == 503
    assert refusal.status_code == 503
    assert "lifespan=team_app.lifespan" in refusal.text


def test_an_app_with_no_authentication_must_be_asked_for():
    with pytest.raises(SetupError, match=r"TEAMPORT_TOKENS.*allow_anonymous=True"):
        TeamServer(helper()).http_app()
    with pytest.raises(SetupError, match="--scopes needs callers to sign in"):
        TeamServer(helper(), scopes={"helper": "help"}).http_app(allow_anonymous=True)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["serve", "--http", "--host", "0.0.0.0"], "TEAMPORT_TOKENS"),
        (["serve", "--port", "9000"], "--port needs --http"),
        (["install", "cursor", "--dry-run", "--http"], "over stdio"),
        (["bundle", "--http"], "over stdio"),
    ],
)
def test_a_command_refuses_http_options_that_are_unsafe_or_idle(tmp_path, arguments, complaint):
    done = teamport(*arguments, write(tmp_path / "team", {"agent.py": GATED}), cwd=tmp_path)
    assert done.returncode
    assert complaint in done.stderr


def test_a_port_that_is_taken_is_named():
    with bind("127.0.0.1", 0) as taken, pytest.raises(SetupError, match=r"in use.*--port"):
        bind(*taken.getsockname())


def test_a_server_on_stdio_loads_none_of_this():
    check = "import sys, teamport.team_server; sys.exit('teamport.server.http' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
