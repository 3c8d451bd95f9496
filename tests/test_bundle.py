"""`teamport bundle`. uv would reach a registry, so this interpreter runs what is unpacked."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from zipfile import ZipFile

import pytest
from click.testing import CliRunner
from helpers import ROOT, teamport, write

from teamport.cli import main
from teamport.client.connecting import Command, client_for
from teamport.core.errors import SetupError
from teamport.hosts.manifest import settings_for
from teamport.hosts.requirements import declared_by

KEY = "not-for-anyone-else"
PROJECT = {
    "requirements.txt": "# Ours.\nrich>=13  # tables\nteamport\n-r more.txt\n",
    "more.txt": "anyio==4.* \\\n    --hash=sha256:00\n",
    "shared.py": "from phrases import GREETING",
    "phrases/__init__.py": "GREETING = 'Hello'",
    "unrelated.py": "",
    "notes/title.txt": "guest",
    "desk/agent.py": """
        import os
        from pathlib import Path
        from google.adk import Agent
        from shared import GREETING

        title = (Path(__file__).parents[1] / "notes/title.txt").read_text()
        words = f"{GREETING}, {title} in {os.environ.get('CITY', 'town')}."
        root_agent = Agent(name="worker", mode="task", description=words)
    """,
    "desk/data/rooms.csv": "1,2",
    "desk/.env": f"OPENAI_API_KEY={KEY}\nCITY=Lisbon\nDATABASE=postgresql://me:pw@db/x",
    "desk/.env.local": KEY,
    "desk/.adk/session.db": "",
    "desk/data/service-account.json": "{}",
    "desk/venv/pyvenv.cfg": "",
}


def pack(folder, env=None):
    project = write(folder / "project", PROJECT)
    done = teamport("bundle", "hr=desk", "--include", "notes", cwd=project, env=env)
    assert done.returncode == 0, done.stderr
    with ZipFile(project / "hr.mcpb") as archive:
        archive.extractall(folder / "some where")
    shutil.rmtree(project)
    return folder / "some where"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    return pack(tmp_path_factory.mktemp("bundle"))


@pytest.fixture
def manifest(unpacked):
    return json.loads((unpacked / "manifest.json").read_text())


def wheel_of(unpacked):
    project = tomllib.loads((unpacked / "pyproject.toml").read_text())
    return unpacked / project["tool"]["uv"]["sources"]["teamport"]["path"]


def install_wheel(unpacked, site):
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", site, wheel_of(unpacked)], check=True, capture_output=True)
    return {"PYTHONPATH": str(site)}


def test_it_holds_the_team_and_what_that_imports_but_no_secret(unpacked):
    team = unpacked / "team-files"
    assert {f.relative_to(team).as_posix() for f in team.rglob("*") if f.is_file()} == {
        "desk/agent.py",
        "desk/data/rooms.csv",
        "notes/title.txt",
        "phrases/__init__.py",
        "shared.py",
    }
    everything = b"".join(file.read_bytes() for file in unpacked.glob("*.*"))
    assert KEY.encode() not in everything
    assert str(unpacked.parent).encode() not in everything


def test_it_asks_for_the_model_key_and_the_rest_of_the_env(manifest):
    asked = {n: (s["sensitive"], s["required"]) for n, s in manifest["user_config"].items()}
    assert asked == {
        "openai_api_key": (True, True),
        "city": (False, False),
        "database": (True, False),
    }
    env = manifest["server"]["mcp_config"]["env"]
    assert env["OPENAI_API_KEY"] == "${user_config.openai_api_key}"


def test_a_key_that_is_only_guessed_may_be_left_blank():
    guessed = settings_for({}, [])["GOOGLE_API_KEY"]
    assert (guessed["sensitive"], guessed["required"], guessed["default"]) == (True, False, "")
    assert settings_for({}, ["GOOGLE_API_KEY"])["GOOGLE_API_KEY"]["required"]


def test_it_declares_the_teams_dependencies(unpacked):
    project = tomllib.loads((unpacked / "pyproject.toml").read_text())["project"]
    assert project["dependencies"] == ["teamport", "rich>=13", "anyio==4.*"]


async def test_it_starts_elsewhere_from_its_own_wheel(unpacked, manifest, tmp_path):
    env = os.environ | install_wheel(unpacked, tmp_path / "site") | {"CITY": ""}
    words = [sys.executable, "-B", str(unpacked / manifest["server"]["entry_point"])]
    async with client_for(Command(words, env)) as client:
        tools = (await client.list_tools()).tools
        [card] = (await client.read_resource(tools[0].meta["ui"]["resourceUri"])).contents
    assert "ui/initialize" in card.text
    assert [tool.name for tool in tools] == [tool["name"] for tool in manifest["tools"]]
    assert tools[0].name == "request_task_hr_worker"
    assert "Hello, guest in town." in tools[0].description


def test_teamport_installed_from_a_wheel_packs_itself_too(unpacked, tmp_path):
    env = install_wheel(unpacked, tmp_path / "site")
    (tmp_path / "site/teamport/mark.txt").write_text("From the wheel, not the checkout.")
    again = pack(tmp_path, env)
    with ZipFile(wheel_of(unpacked)) as first, ZipFile(wheel_of(again)) as second:
        assert set(first.namelist()) ^ set(second.namelist()) == {"teamport/mark.txt"}


@pytest.mark.node
def test_mcpb_finds_the_manifest_valid(unpacked):
    tools = ROOT / "tests/foreign/node_modules/.bin"
    done = subprocess.run(
        [tools / "mcpb", "validate", unpacked / "manifest.json"],
        env=os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_team_that_misses_a_file_is_not_packed(tmp_path):
    done = teamport("bundle", "desk", cwd=write(tmp_path, PROJECT))
    assert "FileNotFoundError" in done.stderr
    assert "add that with --include" in done.stderr
    assert not list(tmp_path.glob("*.mcpb"))


@pytest.mark.parametrize("secret", [KEY, "AIza" + "x" * 35, "-----BEGIN " + "PRIVATE KEY-----"])
def test_a_secret_in_the_teams_files_stops_it(secret, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, PROJECT | {"desk/data/rooms.csv": f"1,2\n{secret}"}))
    output = CliRunner().invoke(main, ["bundle", "desk"]).output
    assert "rooms.csv, line 2, seems to hold a secret" in output
    assert secret not in output
    assert not list(tmp_path.glob("*.mcpb"))


def test_dependencies_come_from_the_nearest_project_that_has_any(tmp_path):
    files = {
        "pyproject.toml": "[project]\ndependencies = ['litellm>=1', 'teamport']",
        "desk/pyproject.toml": "[tool.ruff]",
    }
    write(tmp_path, files)
    assert declared_by(tmp_path / "desk") == (tmp_path / "pyproject.toml", ["litellm>=1"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "-e ../library"),
        ("requirements.txt", "library @ file:///home/me/library"),
        ("requirements.txt", "library @ https://me:hunter2@example.com/library.zip"),
        ("requirements.txt", "--index-url https://me:hunter2@example.com"),
        ("pyproject.toml", "project.dependencies = ['lib']\ntool.uv.sources.lib.path = '../lib'"),
    ],
)
def test_a_dependency_that_only_this_machine_has_is_refused(name, text, tmp_path):
    with pytest.raises(SetupError, match="names only published packages") as raised:
        declared_by(write(tmp_path, {name: text}))
    assert "hunter2" not in str(raised.value)


def test_an_included_team_brings_its_modules_settings_and_dependencies(tmp_path):
    hub = {
        "hub/requirements.txt": "click",
        "hub/agent.py": "from google.adk import Agent\nroot_agent = Agent(name='hub')",
    }
    write(tmp_path, PROJECT | hub)
    assert teamport("bundle", "hub", "--include", "desk", cwd=tmp_path).returncode == 0
    with ZipFile(tmp_path / "hub.mcpb") as archive:
        assert "team-files/shared.py" in archive.namelist()
        assert "city" in json.loads(archive.read("manifest.json"))["user_config"]
        project = tomllib.loads(archive.read("pyproject.toml").decode())["project"]
    assert {"click", "rich>=13"} < set(project["dependencies"])

    write(tmp_path, {"desk/data/rooms.csv": KEY})
    refused = teamport("bundle", "hub", "--include", "desk", cwd=tmp_path)
    assert "rooms.csv, line 1, seems to hold a secret" in refused.stderr
