"""A mounted teamport agent behaves like a local one."""

import json
import os
import signal
import sys
import threading

import anyio
import pytest
from google.adk import Agent, Context, Workflow
from google.adk.tools import FunctionTool, get_user_choice
from google.genai import types
from helpers import (
    Bookings,
    Plain,
    coordinator,
    eventually,
    heard,
    last_words,
    pause_in,
    responses,
    single_turn_agent,
    status_becomes,
    task_agent,
    texts,
    write,
)
from pydantic import BaseModel, Field

from teamport import SetupError, TeamServer, mount, mount_team
from teamport.testing import ScriptedModel, call, connect, finish


class Seat(BaseModel):
    row: int


class Trip(BaseModel):
    city: str = Field(description="Where to.")
    wish: Seat | None = None


class Ticket(BaseModel):
    city: str
    seat: Seat
    day: str


def booker(made):
    """Asks, offers a choice, needs approval, saves a ticket, and finishes with typed output."""

    async def book(city: str, tool_context: Context) -> dict:
        made.append(city)
        await tool_context.save_artifact("ticket.txt", types.Part(text=f"To {city}"))
        return {"row": 7}

    def script(request):
        said, done = texts(request), responses(request)
        city = json.loads(said[0])["city"]
        if len(said) == 1:
            return "Which day?"
        steps = [call("get_user_choice", options=["Aisle", "Window"]), call("book", city=city)]
        return steps[len(done)] if len(done) < 2 else finish(city=city, seat=done[1], day=said[2])

    tools = [get_user_choice, FunctionTool(book, require_confirmation=True)]
    model = ScriptedModel.always(script)
    return task_agent(model, "booker", tools=tools, input_schema=Trip, output_schema=Ticket)


def through(hops, agent, tmp_path, tool="request_task_booker", **options):
    for hop in range(hops):
        server = TeamServer(agent, store=tmp_path / f"hop{hop}", **options)
        agent = mount(server, tool)
    return agent


@pytest.mark.parametrize("hops", [0, 1, 2], ids=["local", "mounted", "two hops"])
@pytest.mark.parametrize("parent", ["a task agent", "none"])
async def test_the_parent_sees_the_same_questions_output_and_artifacts(
    hops, parent, tmp_path, store
):
    made, questions, result = [], [], None
    for answer in (None, "Monday", "Aisle", True):  # Every server is a new one each time.
        team = through(hops, booker(made), tmp_path)
        if parent != "none":
            script = ScriptedModel.always(
                lambda r: finish(**responses(r)[0]) if responses(r) else call("booker", city="Oslo")
            )
            team = task_agent(
                script, "parent", input_schema=Trip, output_schema=Ticket, sub_agents=[team]
            )
        async with connect(team, store=store) as client:
            if result is None:
                result = await client.call(f"request_task_{team.name}", city="Oslo")
            else:
                questions.append({k: v for k, v in result["question"].items() if k != "id"})
                result = await (client.approve if answer is True else client.answer)(result, answer)
            files = {
                each["name"]: await client.read(each["uri"]) for each in result.get("artifacts", ())
            }
    assert questions == [
        {"kind": "text", "message": "Which day?", "schema": {"type": "string"}},
        {
            "kind": "choice",
            "message": "Choose one.",
            "schema": {"type": "string", "enum": ["Aisle", "Window"]},
        },
        {
            "kind": "approval",
            "message": "Approve this call to book?",
            "schema": {"type": "boolean"},
            "action": 'book({"city":"Oslo"})',
        },
    ]
    assert result["output"] == {"city": "Oslo", "seat": {"row": 7}, "day": "Monday"}
    assert (files, made) == ({"ticket.txt": b"To Oslo"}, ["Oslo"])


def test_a_mount_served_again_has_the_remote_schemas(tmp_path):
    local, again = (TeamServer(through(hops, booker([]), tmp_path)).tools()[0] for hops in (0, 1))
    assert again == local


async def test_under_a_plain_runner_questions_are_adks_own_pauses(tmp_path):
    made = []
    desk = coordinator(through(1, booker(made), tmp_path), city="Oslo")
    async with Plain(desk) as plain:
        assert last_words(await plain.say("Book.")) == ("booker", "Which day?")
        choice = await plain.say("Monday")
        asked_again = await plain.answer(choice, {"result": "Wing"})
        assert pause_in(asked_again).name == "adk_request_input"
        approval = await plain.answer(asked_again, {"result": "Aisle"})
        assert pause_in(approval).args["originalFunctionCall"]["args"] == {"city": "Oslo"}
        assert (pause_in(approval).name, made) == ("adk_request_confirmation", [])
        assert heard(await plain.answer(approval, {"confirmed": True}))["seat"] == {"row": 7}
        place = {"app_name": "app", "user_id": "ann", "session_id": "ann", "filename": "ticket.txt"}
        assert (await plain.runner.artifact_service.load_artifact(**place)).text == "To Oslo"
    [declaration] = desk.model.requests[0].config.tools[0].function_declarations
    assert declaration.parameters_json_schema == TeamServer(booker([])).tools()[0]["inputSchema"]


async def test_a_no_reaches_the_remote():
    bookings = Bookings()
    async with Plain(
        coordinator(mount(TeamServer(bookings.agent), "request_task_worker"), goal="Go.")
    ) as plain:
        events = await plain.answer(await plain.say("Book."), {"confirmed": False})
    assert ("rejected" in heard(events)["result"], bookings.made) == (True, [])


async def test_polling_happens_in_code():
    async def slowly(request):
        await anyio.sleep(0.5)
        return "Done."

    desk = coordinator(
        mount(TeamServer(single_turn_agent(ScriptedModel(slowly)), wait=0), "helper"), request="Go."
    )
    async with Plain(desk) as plain:
        assert heard(await plain.say("Go.")) == {"result": "Done."}
    assert len(desk.model.requests) == 2


@pytest.mark.parametrize("make", [task_agent, single_turn_agent])
async def test_after_a_failure_or_bad_arguments_the_coordinator_speaks_next(make):
    model = ScriptedModel(
        ValueError("password"), finish(result="Ok.") if make is task_agent else "Ok."
    )
    [agent] = mount_team(TeamServer(make(model, input_schema=Trip)))
    calls = [
        call(agent.name, town="Oslo"),
        call(agent.name, city="Oslo"),
        call(agent.name, city="Oslo"),
    ]
    desk = ScriptedModel(*(step for each in calls for step in (each, "Noted.")))
    async with Plain(Agent(name="desk", model=desk, sub_agents=[agent])) as plain:
        for _ in calls:
            assert last_words(await plain.say("Go.")) == ("desk", "Noted.")
    refused, failed, done = responses(desk.requests[-1])
    assert "'city' is a required property" in refused["error"]
    assert "failed (model_error): ValueError in task" in failed["error"]
    assert done == {"result": "Ok."}


async def test_a_failed_mount_that_is_served_again_is_a_remote_error(tmp_path):
    async with connect(
        through(1, single_turn_agent(ScriptedModel(ValueError())), tmp_path, "helper")
    ) as client:
        result = await client.call("helper", request="Go.")
    assert (result["error"]["code"], result["ran"]) == (
        "remote_error",
        [{"tool": "helper", "outcome": "unknown"}],
    )


async def test_single_turn_mounts_run_in_parallel():
    both = threading.Barrier(2)

    def meet() -> int:
        return both.wait(timeout=20)

    model = ScriptedModel.always(lambda request: "Met." if responses(request) else call("meet"))
    remote = Agent(
        name="remote", sub_agents=[single_turn_agent(model, n, tools=[meet]) for n in "ab"]
    )
    async with Plain(coordinator(*mount_team(TeamServer(remote)), request="Go.")) as plain:
        assert heard(await plain.say("Go.")) == [{"result": "Met."}] * 2


async def test_a_sibling_that_is_cut_off_by_a_pause_takes_effect_once():
    guarded, slow = Bookings(), Bookings(needs_approval=False)

    async def slowly(request):
        await anyio.sleep(0.2)
        return "Ok."

    remote = Agent(
        name="remote",
        sub_agents=[
            single_turn_agent(
                ScriptedModel(call("book", seat="1"), "Ok."), "asks", tools=[guarded.tool]
            ),
            single_turn_agent(
                ScriptedModel(call("book", seat="2"), slowly), "works", tools=[slow.tool]
            ),
        ],
    )
    async with Plain(coordinator(*mount_team(TeamServer(remote)), request="Go.")) as plain:
        events = await plain.answer(await plain.say("Go."), {"confirmed": True})
    assert (heard(events), guarded.made, slow.made) == ([{"result": "Ok."}] * 2, ["1"], ["2"])


async def test_a_mount_is_a_workflow_node():
    def tidy(node_input: dict):
        return node_input["result"].upper()

    agent = mount(
        TeamServer(task_agent(ScriptedModel("Sure?", finish(result="done")))), "request_task_worker"
    )
    async with connect(Workflow(name="flow", edges=[("START", agent, tidy)])) as client:
        asked = await client.call("request_task_flow", request="Plain words.")
        assert (await client.answer(asked, "Yes."))["output"] == "DONE"


async def test_users_stay_apart_in_conversations_and_state():
    def count(callback_context):
        callback_context.state["user:n"] = callback_context.state.get("user:n", 0) + 1

    def script(request):
        return f"{request.config.system_instruction[0]} {'+'.join(texts(request)[::2])}"

    remote = Agent(
        name="pal",
        model=ScriptedModel.always(script),
        instruction="{user:n}",
        before_agent_callback=count,
    )
    [pal] = mount_team(TeamServer(remote))
    async with Plain(pal) as plain:
        said = [
            last_words(await plain.say(text, user))[1]
            for user, text in (("ann", "a"), ("bob", "x"), ("ann", "b"))
        ]
    assert said == ["1 a", "1 x", "2 a+b"]


async def test_an_end_users_task_is_not_found_by_anyone_else():
    async with connect(task_agent(ScriptedModel("Which?"))) as client:
        ann, bob = ({"teamport/endUser": name} for name in ("ann", "bob"))
        asked = await client.mcp.call_tool("request_task_worker", {"goal": "Go."}, meta=ann)
        arguments = {"task_id": asked.structured_content["task_id"]}
        seen = [
            not (await client.mcp.call_tool("wait_task", arguments, meta=who)).is_error
            for who in (ann, bob, None)
        ]
    assert seen == [True, False, False]


@pytest.mark.parametrize("when", ["it works", "it is polled", "it waits for an answer"])
async def test_cancelling_the_parent_cancels_the_remote(tmp_path, when):
    reached = threading.Event()

    async def script(request):
        reached.set()
        return "Which?" if "answer" in when else await anyio.sleep_forever()

    remote = TeamServer(
        task_agent(ScriptedModel(script)), store=tmp_path / "r", wait=0 if "polled" in when else 45
    )
    async with (
        connect(mount(remote, "request_task_worker"), wait=0) as client,
        remote.open() as opened,
    ):
        started = await client.call("request_task_worker", goal="Go.")
        await anyio.to_thread.run_sync(reached.wait)
        if "answer" in when:
            await status_becomes(client, "input_required")
        await client.call("cancel_task", task_id=started["task_id"])

        async def is_cancelled():
            return (await opened.store.tasks.page(status="cancelled")).tasks

        await eventually(is_cancelled)


async def test_two_megabytes_arrive_whole():
    large = "x" * 2_000_000
    async with Plain(
        coordinator(
            mount(TeamServer(single_turn_agent(ScriptedModel(large))), "helper"), request="Go."
        )
    ) as plain:
        assert heard(await plain.say("Go.")) == {"result": large}


CHILD = """
import os, signal
from pathlib import Path
from google.adk import Agent
from teamport.testing import ScriptedModel, call

HERE = Path(__file__).parent

def book() -> int:
    with (HERE / "journal").open("a") as journal:
        journal.write("booked ")
    return os.getpid()

def script(request):
    if len(request.contents) == 1:
        return call("book")
    if (HERE / "die").exists():
        (HERE / "die").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    return str(os.getpid())

model = ScriptedModel.always(script)
root_agent = Agent(name="helper", mode="single_turn", model=model, tools=[book])
"""


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
async def test_a_child_is_reused_restarted_and_closed_and_repeats_nothing(tmp_path):
    team = write(tmp_path / "team", {"agent.py": CHILD})

    async def ask():
        return int(heard(await plain.say("Go."))["result"])

    async with Plain(coordinator(mount(team, "helper"), request="Go.")) as plain:
        first = await ask()
        assert await ask() == first
        os.kill(first, signal.SIGKILL)  # Between calls.
        second = await ask()
        (team / "die").touch()  # During one.
        third = await ask()
    assert len({first, second, third}) == 3
    assert (team / "journal").read_text() == "booked " * 4
    assert not is_running(third)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
async def test_a_mounted_team_does_not_inherit_its_parents_repeatable_tools(tmp_path, monkeypatch):
    monkeypatch.setenv("TEAMPORT_REPEATABLE", "book")
    dying = CHILD.replace("    return os.getpid()", "    die_once()\n    return os.getpid()") + (
        "def die_once():\n"
        "    if (HERE / 'journal').read_text() == 'booked ':\n"
        "        os.kill(os.getpid(), signal.SIGKILL)\n"
    )
    team = write(tmp_path / "team", {"agent.py": dying})
    async with Plain(coordinator(mount(team, "helper"), request="Go.")) as plain:
        events = await plain.say("Go.")
    assert (team / "journal").read_text() == "booked "
    assert pause_in(events).args["originalFunctionCall"]["name"] == "book"


async def test_a_pin_spares_the_connection_at_import_and_reports_drift(tmp_path):
    pin = tmp_path / "pin.json"
    down = [sys.executable, "-c", "pass"]
    with pytest.raises(SetupError, match=r"Cannot reach python.*pin=FILE"):
        mount(down, "helper")
    mount(TeamServer(single_turn_agent("")), "helper", pin=pin)

    async with Plain(coordinator(mount(down, "helper", pin=pin), request="Go.")) as plain:
        assert "Cannot reach python" in heard(await plain.say("Go."))["error"]
    changed = TeamServer(single_turn_agent("", input_schema=Trip))
    async with Plain(coordinator(mount(changed, "helper", pin=pin), request="Go.")) as plain:
        error = heard(await plain.say("Go."))["error"]
    assert "changed its input_schema" in error
    assert "delete pin.json" in error


def test_mistakes_in_a_mount_are_named(tmp_path):
    server = TeamServer(task_agent("", input_schema=Seat))
    with pytest.raises(SetupError, match=r"no tool 'worker' .* It has: request_task_worker"):
        mount(server, "worker")
    with pytest.raises(SetupError, match="cannot chat"):
        mount(server, "request_task_worker", mode="chat")
    with pytest.raises(SetupError, match="must be an http"):
        mount("servers/travel", "worker")
    (tmp_path / "pin.json").write_text("{")
    with pytest.raises(SetupError, match=r"pin\.json cannot be read"):
        mount(server, "worker", pin=tmp_path / "pin.json")


async def test_a_chat_mount_goes_on_when_an_approval_is_ignored():
    bookings = Bookings()
    remote = Agent(
        name="pal",
        model=ScriptedModel("Hi.", call("book", seat="1A"), "Fine."),
        tools=[bookings.tool],
    )
    async with Plain(*mount_team(TeamServer(remote))) as plain:
        await plain.say("Hello.")
        assert pause_in(await plain.say("Book.")).name == "adk_request_confirmation"
        assert last_words(await plain.say("Never mind.")) == ("pal", "Fine.")
    assert bookings.made == []


async def test_a_chat_mount_starts_anew_when_the_server_has_lost_its_conversation(tmp_path):
    def pal(store):
        remote = Agent(name="pal", model=ScriptedModel.always("Hi."))
        return mount(TeamServer(remote, store=tmp_path / store), "chat_pal")

    async with Plain(pal("old")) as before, Plain(pal("new")) as after:
        await before.say("Hello.")
        after.runner.session_service = before.runner.session_service
        assert "was not found" in last_words(await after.say("Hello?"))[1]
        assert last_words(await after.say("Hello!"))[1] == "Hi."


async def test_an_untyped_mount_takes_an_earlier_nodes_output_as_text():
    def facts():
        return {"city": "Oslo"}

    model = ScriptedModel("Seen.")
    agent = mount(TeamServer(single_turn_agent(model)), "helper")
    async with connect(Workflow(name="flow", edges=[("START", facts, agent)])) as client:
        assert (await client.call("request_task_flow", request="Go."))["output"] == "Seen."
    assert texts(model.requests[0]) == ['{"city": "Oslo"}']


async def test_a_served_mount_reports_each_step_once():
    booker, steps = mount(TeamServer(Bookings().agent), "request_task_worker"), []
    async with connect(booker) as client:
        client.on_progress = steps.append
        await client.call("request_task_worker", goal="Go.")
    assert steps == [
        "worker calls request_task_worker on its server",
        "worker calls book",
        "Paused for approval",
    ]
