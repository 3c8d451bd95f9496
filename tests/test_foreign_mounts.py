"""Mounts of servers that know nothing of teamport."""

import asyncio
import json
import socket
import subprocess
import sys
from contextlib import asynccontextmanager

import anyio
import httpx2
import pytest
from google.adk import Agent
from helpers import ROOT, Plain, coordinator, eventually, heard, last_words, pause_in, write
from mcp.client.oauth import ClientCredentialsAuth

from teamport import RefusedError, SetupError, mount, mount_team
from teamport.client import pool
from teamport.testing import connect

FOREIGN = ROOT / "tests" / "foreign"
SHOP = [sys.executable, FOREIGN / "shop.py"]

each_era = pytest.mark.parametrize("era", ["older", "newer"])


@pytest.fixture
def journal(tmp_path):
    (tmp_path / "journal").touch()
    return tmp_path / "journal"


@pytest.fixture
def shop(journal):
    return lambda era, tool, **options: mount(
        [*SHOP, era], tool, env={"JOURNAL": str(journal)}, **options
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@asynccontextmanager
async def listening(command, port):
    async def is_up():
        try:
            await (await anyio.connect_tcp("127.0.0.1", port)).aclose()
        except OSError:
            return False
        return True

    async with await anyio.open_process(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=None
    ) as process:
        try:
            await eventually(is_up)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


async def delegate(agent, **arguments):
    async with Plain(coordinator(agent, **arguments)) as plain:
        return heard(await plain.say("Go."))


@each_era
@pytest.mark.parametrize("mode", ["task", "single_turn"])
async def test_a_remote_form_reaches_the_user_and_the_answer_the_same_call(shop, era, mode):
    async with Plain(coordinator(shop(era, "ask", mode=mode), text="Size")) as plain:
        asked = await plain.say("Go.")
        assert pause_in(asked).args["message"] == "Size?"
        [text] = heard(await plain.answer(asked, {"size": 42})).values()
    assert json.loads(text) == {"action": "accept", "content": {"size": 42}}


@each_era
async def test_a_yes_or_no_form_is_an_approval_that_no_model_can_give(shop, era):
    async with connect(shop(era, "confirm")) as client:
        for approved, action in ((True, "accept"), (False, "decline")):
            asked = await client.call("request_task_confirm", text="Pay")
            assert asked["question"]["action"] == 'confirm({"text":"Pay"})'
            with pytest.raises(RefusedError, match="answer_task cannot decide"):
                await client.answer(asked, True)
            assert json.loads((await client.approve(asked, approved))["output"])["action"] == action


async def test_two_users_of_a_server_with_a_conversation_per_connection_stay_apart(shop):
    async with Plain(shop("older", "add", mode="chat")) as plain:
        turns = (("ann", "tea"), ("bob", "gin"), ("ann", "jam"))
        said = [last_words(await plain.say(text, user))[1] for user, text in turns]
    assert said == ["tea", "gin", "tea+jam"]


async def test_two_users_open_forms_get_their_own_answers(shop):
    async with Plain(coordinator(shop("older", "ask"), text="Size")) as plain:
        ann, bob = await plain.say("Go.", "ann"), await plain.say("Go.", "bob")
        assert '"size":2' in heard(await plain.answer(bob, {"size": 2}, "bob"))["output"]
        assert '"size":1' in heard(await plain.answer(ann, {"size": 1}, "ann"))["output"]


async def test_an_idle_connection_expires(shop, monkeypatch):
    async with Plain(shop("older", "add", mode="chat")) as plain:
        monkeypatch.setattr(pool, "IDLE_SECONDS", 0)
        await plain.say("tea")
        await anyio.sleep(0.1)
        assert last_words(await plain.say("jam"))[1] == "jam"


@each_era
async def test_a_call_that_is_cut_is_reported_and_not_sent_again(shop, journal, era):
    async with Plain(coordinator(shop(era, "die"), text="x")) as plain:
        for deaths in (1, 2):  # The second call finds a new server.
            assert (
                "may have taken effect, and was not sent again"
                in heard(await plain.say("Go."))["error"]
            )
            assert journal.read_text() == "died\n" * deaths


async def test_a_call_that_a_closing_server_cut_off_is_not_sent_again(shop, journal, store):
    async def is_hanging():
        return journal.read_text()

    async with connect(shop("newer", "hang"), store=store, wait=0) as client:
        started = await client.call("request_task_hang", text="x")
        await eventually(is_hanging)
    async with connect(shop("newer", "hang"), store=store) as client:
        assert "was interrupted" in (await client.settle(started))["error"]["message"]
    assert journal.read_text().count("hanging") == 1


@pytest.mark.parametrize(
    ("tool", "problem"),
    [("fail", "failed: Out of tea"), ("lie", "is not valid"), ("hang", "timed out. It may have")],
)
async def test_each_failure_reaches_the_coordinator(shop, tool, problem):
    agent = shop("newer", tool, timeout_seconds=0.5 if tool == "hang" else 30)
    assert problem in (await delegate(agent, text="Out of tea"))["error"]


@each_era
async def test_cancelling_the_parent_cancels_the_call(shop, journal, era):
    async def has(word):
        return word in journal.read_text()

    async with Plain(coordinator(shop(era, "hang"), text="x")) as plain:
        running = asyncio.create_task(plain.say("Go."))
        await eventually(lambda: has("hanging"))
        running.cancel()
        await asyncio.wait([running])
        await eventually(lambda: has("cancelled"))


async def test_a_command_gets_only_the_variables_that_it_is_given(shop, journal, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    async with Plain(shop("newer", "env", mode="chat")) as plain:
        assert [last_words(await plain.say(name))[1] for name in ("SECRET", "JOURNAL")] == [
            "unset",
            str(journal),
        ]


@each_era
async def test_over_http(era, tmp_path):
    port, pin = free_port(), tmp_path / "pin.json"
    async with listening([*SHOP, era, port], port) as base:
        url = f"{base}/mcp?key=hunter2"
        assert await delegate(mount(url, "large", token="right", pin=pin), text="x") == {
            "output": "x" * 2_000_000
        }
        refused = await delegate(mount(url, "add", token="wrong", pin=pin), text="x")
        assert refused == {
            "error": f"The server at {base} answered HTTP 403. Check the mount's token or auth."
        }
        with pytest.raises(SetupError, match="answered HTTP 401"):
            mount(url, "add")
        oauth = ClientCredentialsAuth(
            f"{base}/mcp", issuer=base, client_id="id", client_secret="secret", scopes=[]
        )
        assert await delegate(mount(f"{base}/mcp", "add", auth=oauth), text="tea") == {
            "output": "tea"
        }

        plain = Plain(coordinator(mount(url, "add", token="right"), text="jam"))
        await plain.say("Go.")
    async with plain:
        async with listening([*SHOP, era, port], port):  # It restarted between two calls.
            assert heard(await plain.say("Go.")) == {"output": "jam"}
        assert heard(await plain.say("Go."))["error"].startswith(f"Cannot reach {base}")


async def test_a_fastmcp_server(tmp_path):
    script = """
        from fastmcp import FastMCP
        server = FastMCP("sums")

        @server.tool
        def add(a: int, b: int) -> int:
            return a + b

        server.run(show_banner=False)
    """
    command = [sys.executable, write(tmp_path, {"sums.py": script}) / "sums.py"]
    [adder] = mount_team(command, env={"FASTMCP_CHECK_FOR_UPDATES": "off"})
    assert await delegate(adder, a=2, b=3) == {"result": 5}


async def test_adks_own_server(tmp_path):
    script = """
        from google.adk import Agent
        from google.adk.tools.mcp_tool import to_mcp_server
        from teamport.testing import ScriptedModel
        model = ScriptedModel.always(lambda request: request.contents[-1].parts[0].text.upper())
        to_mcp_server(Agent(name="shouter", model=model)).run()
    """
    command = [sys.executable, write(tmp_path, {"shouter.py": script}) / "shouter.py"]
    assert await delegate(mount(command, "shouter", mode="single_turn"), request="hi") == {
        "result": "HI"
    }


PARENT = """
import sys
from google.adk import Agent
from teamport import mount
from teamport.testing import ScriptedModel, call

def script(request):
    heard = request.contents[-1].parts[0].function_response
    return f"Heard {{heard.response}}" if heard else call("confirm", text="Pay")

shop = mount([sys.executable, {shop!r}, "older"], "confirm")
root_agent = Agent(name="desk", model=ScriptedModel.always(script), sub_agents=[shop])
"""
ADK = [sys.executable, "-m", "google.adk.cli"]


@pytest.fixture
def parent(tmp_path):
    return write(tmp_path / "agents" / "parent", {"agent.py": PARENT.format(shop=str(SHOP[1]))})


def test_under_adk_run(parent):
    done = subprocess.run(
        [*ADK, "run", parent], input="Go.\nyes\nexit\n", capture_output=True, text=True, timeout=60
    )
    assert '"action":"accept"' in done.stdout


async def test_under_adk_web(parent):
    async def run(part):
        body = {
            "app_name": "parent",
            "user_id": "u",
            "session_id": "s",
            "new_message": {"role": "user", "parts": [part]},
        }
        return [
            p
            for event in (await http.post("/run", json=body)).json()
            for p in event.get("content", {}).get("parts", ())
        ]

    port = free_port()
    async with (
        listening([*ADK, "web", "--port", port, "--no-reload", parent.parent], port) as base,
        httpx2.AsyncClient(base_url=base, timeout=60) as http,
    ):
        await http.post("/apps/parent/users/u/sessions", json={"session_id": "s"})
        asked = (await run({"text": "Go."}))[-1]["functionCall"]
        answer = {"id": asked["id"], "name": asked["name"], "response": {"confirmed": True}}
        assert '"action":"accept"' in (await run({"functionResponse": answer}))[-1]["text"]


def node_server(name, *arguments):
    return [
        "node",
        FOREIGN / "node_modules/@modelcontextprotocol" / name / "dist/index.js",
        *arguments,
    ]


@pytest.mark.node
async def test_server_everything():
    agents = mount_team(node_server("server-everything", "stdio"))
    async with connect(Agent(name="desk", sub_agents=agents)) as client:
        weather = await client.call("request_task_get_structured_content", location="Chicago")
        assert weather["output"].keys() == {"temperature", "conditions", "humidity"}

        asked = await client.call("request_task_trigger_elicitation_request")
        assert asked["question"]["kind"] == "form"
        assert "Name: Kim" in (await client.answer(asked, {"name": "Kim"}))["output"]

        long = await client.call("request_task_trigger_long_running_operation", duration=1, steps=2)
        assert "operation completed" in long["output"]

        [image] = (await client.call("request_task_get_tiny_image"))["artifacts"]
        assert (await client.read(image["uri"])).startswith(b"\x89PNG")


@pytest.mark.node
async def test_server_filesystem(tmp_path):
    write(tmp_path, {"shared/note.txt": "Héllo.", "private.txt": "No."})
    server = node_server("server-filesystem", tmp_path / "shared")
    for name, expected in (
        ("shared/note.txt", "'content': 'Héllo.'"),
        ("private.txt", "Access denied"),
    ):
        reader = mount(server, "read_text_file", mode="single_turn")
        assert expected in str(await delegate(reader, path=str(tmp_path / name)))
