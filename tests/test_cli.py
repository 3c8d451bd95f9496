"""The commands, as a person runs them."""

import json
import shlex
import signal
import subprocess
import sys
from functools import partial

import anyio
import pytest
from click.testing import CliRunner
from google.adk import Context
from google.genai import types
from helpers import ROOT, TEAMPORT, Bookings, start, task_agent, teamport, texts, write

from teamport.cli import main
from teamport.testing import ScriptedModel, call, connect, finish

TRAVEL = "teamport.demo.scripted:root_agent"
TRIP = json.dumps(
    {"origin": "London", "destination": "Lisbon", "day": "2027-05-14", "passenger": "K"}
)

needs_a_terminal = pytest.mark.skipif(sys.platform == "win32", reason="POSIX pseudo-terminals")


def at_a_terminal(command, typed):
    import pty

    ours, theirs = pty.openpty()
    with open(ours, "wb", buffering=0) as keyboard, open(theirs, "rb") as stdin:  # noqa: PTH123
        keyboard.write(typed.encode())
        return subprocess.run(command, stdin=stdin, capture_output=True, text=True, timeout=60)


async def tasks(*arguments, typed=None):
    invoke = partial(CliRunner().invoke, main, ["tasks", *map(str, arguments)], input=typed)
    return await anyio.to_thread.run_sync(invoke)


def test_help_and_import_load_neither_adk_nor_mcp():
    probe = (
        "import sys, teamport.cli\n"
        "teamport.cli.main(['--help'], standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", probe], capture_output=True, text=True, check=True
    )
    assert "Serve Google ADK agent teams" in printed.stdout
    assert {"google", "mcp", "pydantic", "rich"}.isdisjoint(printed.stdout.split())


def test_every_option_is_in_the_help_with_its_default():
    text = " ".join(CliRunner().invoke(main, ["serve", "--help"]).output.split())
    assert "--wait N Seconds that a call blocks before it returns 'working'. [default: 45]" in text
    assert "--approvals [human|host]" in text


@pytest.mark.parametrize("group", [[], ["tasks"]])
def test_no_commands_summary_is_cut_short(group):
    text = CliRunner().invoke(main, [*group, "--help"], terminal_width=78).output
    assert "..." not in text.split("Commands:")[1]


def test_tools_prints_a_table_or_json_alone(tmp_path):
    noisy = (
        "from google.adk import Agent\nprint('noise')\nroot_agent = Agent(name='x', mode='task')"
    )
    write(tmp_path, {"team/agent.py": noisy})
    table = teamport("tools", ROOT / "servers").stdout
    assert "request_task_flight_booker  origin, destination, day, [passenger]" in table
    listed = json.loads(
        teamport("tools", tmp_path / "team", "--json", "--approvals", "host").stdout
    )
    assert [tool["name"] for tool in listed["tools"]][::5] == ["request_task_x", "approve_task"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["serve", "nowhere"], "There is nothing at"),
        (["serve", TRAVEL, "--http", "--token", "x"], "Set TEAMPORT_TOKENS=name:secret"),
        (["serve", TRAVEL, "--store", "s3://x"], "Bad option --store: give a folder"),
        (["call", TRAVEL, "nothing"], "is not one of: "),
        (["call", TRAVEL, "weather_checker", "--args", "{city}"], "Write a JSON object"),
        (["call", TRAVEL, "weather_checker", "--args", "@nowhere"], "nowhere cannot be read"),
        (["call", TRAVEL, "weather_checker"], "city: Field required"),
        (["demo", "--model", "gemini-3.5-flash"], "GOOGLE_API_KEY, which is not set. Export it"),
        (["demo", "--model", "no-such-model"], "Its model cannot be loaded"),
        (["tasks", "show", "nope"], "was not found"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(arguments, message):
    done = teamport(*arguments)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_call_reads_its_arguments_from_a_file(tmp_path, encoding):
    (tmp_path / "in.json").write_text('{"Zürich": 1}\r\n', encoding=encoding)
    done = teamport("call", TRAVEL, "weather_checker", "--args", f"@{tmp_path / 'in.json'}")
    assert "Zürich: unknown field" in done.stderr


def test_call_names_a_missing_key_and_where_to_set_it():
    arguments = '{"city": "Rome", "day": "2027-05-14"}'
    done = teamport("call", ROOT / "servers/travel", "weather_checker", "--args", arguments)
    message = json.loads(done.stdout)["error"]["message"]
    assert "GOOGLE_API_KEY" in message
    assert str(ROOT / "servers/travel/.env") in message
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)


@needs_a_terminal
def test_call_asks_its_questions_at_the_terminal():
    command = [*TEAMPORT, "call", TRAVEL, "request_task_flight_booker", "--args", TRIP]
    done = at_a_terminal(command, "XA101\ny\n")
    assert json.loads(done.stdout)["output"]["ticket"]["flight"] == "XA101"
    assert "Which flight would you like?" in done.stderr
    assert "flight_booker calls search_flights" in done.stderr


def test_call_takes_answers_from_a_pipe_but_no_approval():
    done = teamport(
        "call", TRAVEL, "request_task_flight_booker", "--args", TRIP, stdin="XA101\ny\n"
    )
    assert (json.loads(done.stdout)["question"]["kind"], done.returncode) == ("approval", 3)


@needs_a_terminal
@pytest.mark.parametrize("typed", ["y", "n"])
async def test_the_command_in_the_hint_decides_an_approval(tmp_path, typed):
    bookings = Bookings()
    async with connect(bookings.agent, store=tmp_path / "a store") as client:
        asked = await start(client)
        command = shlex.split(asked["next"]["hint"].partition("terminal: ")[2].splitlines()[0])
        assert 'book({"seat":"12A"})' in at_a_terminal(command, f"{typed}\n").stderr
        done = await client.call(asked["next"]["tool"], **asked["next"]["arguments"])
    assert (done["status"], bookings.made) == ("completed", ["12A"] * (typed == "y"))


async def test_no_program_approves_through_the_tasks_commands(store):
    bookings = Bookings()
    async with connect(bookings.agent, store=store) as client:
        task_id = (await start(client))["task_id"]
        assert (
            "run this command at a terminal"
            in (await tasks("approve", task_id, typed="y\n")).output
        )
        assert "waits for an approval" in (await tasks("answer", task_id, "true")).output
        assert (await client.call("wait_task", task_id=task_id))["status"] == "input_required"
    assert bookings.made == []


async def test_tasks_are_listed_shown_answered_and_cancelled_on_the_store_alone(store):
    model = ScriptedModel("\x1b[2J[red]Which?", "Which?", finish(result="Done."))
    async with connect(task_agent(model), store=store) as client:
        first, second = (await start(client))["task_id"], (await start(client))["task_id"]

    assert f"{first}  input_required  request_task_worker" in (await tasks("list")).output
    assert "\\u001b[2J[red]Which?" in (await tasks("show", first)).output
    prompted = await tasks("answer", first, typed="-3\n")
    assert ("\x1b" not in prompted.output, prompted.exit_code) == (True, 0)
    assert "waits for no answer" in (await tasks("answer", first, "-4")).output
    assert (await tasks("cancel", second)).output == "Cancelled.\n"
    cancelled = json.loads((await tasks("list", "--status", "cancelled", "--json")).output)
    assert [task["task_id"] for task in cancelled["tasks"]] == [second]

    async with connect(task_agent(model), store=store) as client:
        assert (await client.call("wait_task", task_id=first))["status"] == "completed"
    assert texts(model.requests[-1])[-1] == "-3"
    shown = json.loads((await tasks("show", first, "--json")).output)
    assert (shown["arguments"], shown["output"]) == ({"goal": "Do it."}, {"result": "Done."})


async def test_export_keeps_every_file_inside_its_folder_and_overwrites_none(store, tmp_path):
    async def save(tool_context: Context) -> None:
        for name in ("../../escape.txt", "output.json"):
            await tool_context.save_artifact(name, types.Part(text=name))

    agent = task_agent(ScriptedModel(call("save"), finish(result="Done.")), tools=[save])
    async with connect(agent, store=store) as client:
        task_id = (await start(client))["task_id"]
    folder = tmp_path / "deep" / "out"
    assert (await tasks("export", task_id, folder)).exit_code == 0
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "output.json": '{\n  "result": "Done."\n}',
        "_.._escape.txt": "../../escape.txt",
        "_output.json": "output.json",
    }
    (folder / "output.json").write_text("Mine.")
    assert "already exists" in (await tasks("export", task_id, folder)).output
    assert (folder / "output.json").read_text() == "Mine."


def test_the_demo_answers_for_itself_when_there_is_no_terminal(tmp_path):
    done = teamport("demo", cwd=tmp_path)
    assert done.returncode == 0
    for line in (
        "The model is scripted",
        "Which flight",
        "Approve this call",
        '"status": "completed"',
    ):
        assert line in done.stdout
    assert "rejected as invalid" in done.stderr
    assert list(tmp_path.iterdir()) == []


@needs_a_terminal
def test_the_demo_books_nothing_on_a_no():
    assert '"booked": false' in at_a_terminal([*TEAMPORT, "demo"], "the early one\nn\n").stdout


async def test_show_prints_the_timeline_and_no_answer_can_forge_a_line_of_it(store, monkeypatch):
    monkeypatch.setenv("LOGNAME", "ops")
    bookings = Bookings()
    model = ScriptedModel("Which seat?", call("book", seat="1A"), finish(result="No."))
    async with connect(task_agent(model, tools=[bookings.tool]), store=store) as client:
        task_id = (await start(client))["task_id"]
        await tasks("answer", task_id, "1A\nApproved\u2028\u202e\x1b[2J")
        asked = await client.call("wait_task", task_id=task_id)
        await client.approve(asked, False)
    details, timeline = (await tasks("show", asked["task_id"])).output.split("\n\n")
    assert "model calls: 3;" in details
    assert [line.partition("  ")[2] for line in timeline.splitlines()] == [
        "worker starts",
        "Answered by ops at a terminal: Which seat? → 1A Approved \\u202e\\u001b[2J",
        "worker calls book",
        "Paused for approval",
        'Refused at a terminal: book({"seat":"1A"})',
        "Completed",
    ]


@needs_a_terminal
def test_ctrl_c_at_a_question_leaves_the_task_waiting():
    command = [*TEAMPORT, "call", TRAVEL, "request_task_flight_booker", "--args", TRIP]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        try:
            shown = b""
            while b"Answer:" not in shown:
                shown += (more := process.stderr.read1())
                assert more, shown
            process.send_signal(signal.SIGINT)
            # Python sees a signal that lands just before its read only when the read returns.
            printed, _ = process.communicate(b"XA101\n", timeout=30)
        finally:
            process.kill()
    assert (process.returncode, json.loads(printed)["question"]["kind"]) == (3, "text")


@needs_a_terminal
def test_a_call_that_still_waits_gives_the_command_that_carries_on():
    left = teamport("call", TRAVEL, "request_task_flight_booker", "--args", TRIP)
    command = shlex.split(left.stderr.partition("at a terminal: teamport ")[2].splitlines()[0])
    done = json.loads(at_a_terminal([*TEAMPORT, *command], "XA101\ny\n").stdout)
    assert (done["task_id"], done["status"]) == (json.loads(left.stdout)["task_id"], "completed")


async def test_a_mistyped_store_is_not_made(tmp_path):
    assert "There is nothing at" in (await tasks("list", "--store", tmp_path / "typo")).output
    assert not (tmp_path / "typo").exists()


@needs_a_terminal
def test_serve_tells_a_person_but_no_host_what_it_waits_for():
    done = at_a_terminal([*TEAMPORT, "serve", "nowhere"], "")  # Which stops by itself.
    assert ("waits for an MCP host" in done.stderr, done.stdout) == (True, "")
    assert "waits for an MCP host" not in teamport("serve", "nowhere").stderr


@needs_a_terminal
def test_serve_ends_at_a_ctrl_d_that_came_while_the_team_loaded():
    assert at_a_terminal([*TEAMPORT, "serve", TRAVEL], "\x04").returncode == 0
