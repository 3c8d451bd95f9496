"""The docs say what the code does."""

import asyncio
import os
import re
import shlex
import shutil
import socket
import sys

import anyio
import httpx2
import pytest
from helpers import ROOT, TEAMPORT, serve, teamport, write

from teamport.client.connecting import Command, client_for
from teamport.settings import Settings

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "servers/README.md"]
SCRIPTED = """
from teamport.testing import ScriptedModel

ScriptedModel.always({"known": True, "advice": "Pack a hat."}).take_over(root_agent)
"""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_python_blocks_come_from_the_examples_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    examples = [path.read_text(encoding="utf-8") for path in ROOT.glob("examples/*.py")]
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        assert any(block in example for example in examples), block
    for link in re.findall(r'(?:\]\(|<img src=")(?!http)([^)#"]+)', text):
        assert (page.parent / link).exists(), link


def test_every_option_is_documented():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    flags = [f"--{name.replace('_', '-')}" for name in Settings.model_fields if name != "tokens"]
    assert [name for name in [*flags, "TEAMPORT_TOKENS"] if f"`{name}`" not in manual] == []


async def test_the_example_script_serves_its_team(store):
    script = Command(
        [sys.executable, str(ROOT / "examples/serve_hotel.py")], {"TEAMPORT_STORE": str(store)}
    )
    async with client_for(script) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
    assert {"request_task_room_booker", "translator"} < set(names)


async def test_the_example_mount_is_behind_its_rule():
    async with serve(ROOT / "examples/front_desk.py") as client:
        result = await client.call("request_task_room_booker", city="Lisbon", nights=2)
    assert result["error"]["code"] == "denied"


@pytest.mark.parametrize("team", ["hotel.py", "front_desk.py"])
def test_the_example_teams_lack_only_a_key(team):
    done = teamport("check", ROOT / "examples" / team, env={"GOOGLE_API_KEY": "unused"})
    assert done.stdout == "No problems found.\n"


def shell_examples():
    """Each shell block that runs teamport, as its commands."""
    for page in PAGES:
        blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
        for number, block in enumerate(blocks, start=1):
            lines = block.replace("\\\n", "").splitlines()
            if any(map(runs_teamport, lines)):
                is_shared = "TEAMPORT_QUEUE" in block
                yield pytest.param(
                    [line for line in lines if line and not line.startswith("pip install ")],
                    "replica" if is_shared else "folder",
                    id=f"{page.relative_to(ROOT).as_posix()}-{number}",
                    marks=[pytest.mark.services] * is_shared,
                )


def runs_teamport(line):
    return re.match(r"(\w+=\S+ )*teamport ", line) is not None


@pytest.fixture
def readers_clone(tmp_path, monkeypatch):
    """A working directory, a home and a PATH in which the examples can run as they are written."""
    clone, ignore = tmp_path / "clone", shutil.ignore_patterns(".*", "__pycache__")
    for name in ("servers", "examples"):
        shutil.copytree(ROOT / name, clone / name, ignore=ignore)
    with (clone / "servers/travel/agent.py").open("a", encoding="utf-8") as team:
        team.write(SCRIPTED)
    shutil.copytree(clone / "servers/travel", clone / "path/to/team")
    write(tmp_path, {"bin/teamport": f'#!/bin/sh\nexec {shlex.join(TEAMPORT)} "$@"'})
    (tmp_path / "bin/teamport").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    for name in ("HOME", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("TEAMPORT_PORT", "0")
    monkeypatch.chdir(clone)


@pytest.fixture
def on_loopback():
    """Rewrites the addresses in an example to ones that the test owns."""
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        swaps = {
            r"0\.0\.0\.0": "127.0.0.1",
            r"id\.example\.com|127\.0\.0\.1:4318": f"127.0.0.1:{unanswered.getsockname()[1]}",
            r"(TEAMPORT_STORE|TEAMPORT_QUEUE)=\S+": r"\1",  # The `store` fixture has set these.
        }

        def rewrite(line):
            for pattern, ours in swaps.items():
                line = re.sub(pattern, ours, line)
            return line

        yield rewrite


@pytest.mark.skipif(sys.platform == "win32", reason="The examples are for a POSIX shell")
@pytest.mark.parametrize(("lines", "store"), list(shell_examples()), indirect=["store"])
async def test_the_shell_examples_run(lines, store, readers_clone, on_loopback):
    set_up = []
    for line in map(on_loopback, lines):
        if not runs_teamport(line):
            set_up.append(line)
            continue
        shell = ["sh", "-ec", "\n".join([*set_up, f"exec env {line}"])]
        words = shlex.split(line, comments=True)
        if "serve" not in words:
            done = await anyio.run_process(shell, check=False)
            assert done.returncode == 0, (line, done.stdout, done.stderr)
        elif "--http" in words:
            assert await readiness_of(shell) == 200, line
        else:
            async with client_for(Command(shell, dict(os.environ))) as client:
                names = [tool.name for tool in (await client.list_tools()).tools]
            assert "weather_checker" in names, line


async def readiness_of(shell):
    """The status of /readyz, or the log of a server that did not start."""
    process = await asyncio.create_subprocess_exec(*shell, stderr=asyncio.subprocess.PIPE)
    log = ""
    try:
        async for line in process.stderr:
            log += line.decode()
            if origin := re.search(r"Serving at (http://[\d.:]+)", log):
                async with httpx2.AsyncClient(trust_env=False) as http:
                    return (await http.get(f"{origin[1]}/readyz")).status_code
        return log
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()
