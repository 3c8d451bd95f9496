"""`teamport install` and `uninstall`, on settings in a home folder of the test's own."""

import json
import os
import site
import stat
import sys
import tomllib
import venv
from pathlib import Path

import anyio
import pytest
from click.testing import CliRunner
from helpers import teamport, write
from hypothesis import given, settings
from hypothesis import strategies as st

from teamport.cli import main
from teamport.client.connecting import Command, client_for
from teamport.hosts import json_edits
from teamport.hosts.config import Config
from teamport.hosts.known import HOSTS

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="POSIX modes and links")

TEAM = """
    import os
    from google.adk import Agent
    root_agent = Agent(name="worker", mode="task", description=os.environ["GREETING"])
"""
ENTRY = {"command": "/env/python", "args": ["-m", "teamport", "serve", "/tëam"]}
OTHER = '{"mcpServers": {"other": {"command": "npx", "env": {"TOKEN": "their-secret"}}}}'


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def team(tmp_path):
    files = {"agent.py": TEAM, ".env": "GREETING=Hello\nGOOGLE_API_KEY=our-secret"}
    return write(tmp_path / "my teams" / "desk", files)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "settings"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def planned(*arguments):
    """The entry that `install` would add."""
    result = run("install", "cursor", *arguments, "--dry-run")
    [entry] = json.loads(result.output.partition("\n\n")[2])["mcpServers"].values()
    return entry


def add(host, file, entry=ENTRY):
    config = Config(HOSTS[host], file)
    config.put("desk", entry)
    return config.save()


def test_the_entry_starts_from_the_root_with_a_bare_path_and_finds_its_env(team, home, monkeypatch):
    done = teamport("install", "cursor", "my teams/desk", "--store", "kept", "--wait", "60")
    assert "Restart Cursor to get its tools: request_task_worker, wait_task" in done.stdout
    assert "Cursor gives up on a call after 60 seconds" in done.stdout
    text = (home / ".cursor/mcp.json").read_text()
    assert "our-secret" not in text
    entry = json.loads(text)["mcpServers"]["desk"]

    async def describe():
        async with client_for(Command([entry["command"], *entry["args"]], {"PATH": ""})) as client:
            return (await client.list_tools()).tools[0].description

    monkeypatch.chdir("/")
    assert "Hello" in anyio.run(describe)


def test_a_team_that_needs_this_shell_is_not_installed(team, file):
    (team / ".env").unlink()
    done = teamport("install", "zed", team, "--config", file, env={"GREETING": "Hello"})
    assert done.returncode == 1
    assert "agent.py, line 4: KeyError: 'GREETING'" in done.stderr
    assert "Nothing was written" in done.stderr
    assert "Traceback" not in done.stderr
    assert not file.exists()


@pytest.mark.parametrize(
    ("platform", "host", "path"),
    [
        ("linux", "claude-desktop", ".config/Claude/claude_desktop_config.json"),
        (
            "darwin",
            "claude-desktop",
            "Library/Application Support/Claude/claude_desktop_config.json",
        ),
        ("win32", "claude-desktop", "AppData/Roaming/Claude/claude_desktop_config.json"),
        ("linux", "claude-code", ".claude.json"),
        ("linux", "vscode", ".config/Code/User/mcp.json"),
        ("darwin", "vscode", "Library/Application Support/Code/User/mcp.json"),
        ("linux", "codex", ".codex/config.toml"),
        ("linux", "gemini", ".gemini/settings.json"),
        ("linux", "zed", ".config/zed/settings.json"),
        ("darwin", "zed", ".config/zed/settings.json"),
        ("win32", "zed", "AppData/Roaming/Zed/settings.json"),
    ],
)
def test_each_host_has_its_own_file(platform, host, path, home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        found = HOSTS[host].file(in_project=False)
    assert found == home / path


def test_the_store_build_of_claude_desktop_has_a_private_folder(home, monkeypatch):
    private = home / "AppData/Local/Packages/Claude_abc/LocalCache/Roaming/Claude"
    private.mkdir(parents=True)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        found = HOSTS["claude-desktop"].file(in_project=False)
    assert found.parent == private


@pytest.mark.parametrize(
    ("host", "path", "shown"),
    [
        ("claude-code", ".mcp.json", '"mcpServers": {'),
        ("vscode", ".vscode/mcp.json", '"servers": {\n    "desk": {\n      "type": "stdio"'),
        ("cursor", ".cursor/mcp.json", '"mcpServers": {'),
        ("codex", ".codex/config.toml", "[mcp_servers.desk]\nstartup_timeout_sec = 60"),
        ("gemini", ".gemini/settings.json", '"mcpServers": {'),
        ("zed", ".zed/settings.json", '"context_servers": {'),
    ],
)
def test_each_host_gets_its_own_shape_in_a_project(host, path, shown, team, tmp_path):
    output = run("install", host, team, "--project", "--dry-run").output
    assert f"Would add 'desk' in {tmp_path / path}" in output
    assert shown in output


def test_a_dry_run_changes_nothing_and_shows_no_secret(team, file):
    ours = json.dumps(ENTRY | {"env": {"TOKEN": "added-secret"}})
    file.write_text(before := OTHER.replace('{"other"', f'{{"desk": {ours}, "other"'))
    output = run("install", "cursor", team, "--config", file, "--dry-run").output
    assert "Would update 'desk'" in output
    assert "-secret" not in output
    assert "Would remove" in run("uninstall", "cursor", team, "--config", file, "--dry-run").output
    assert file.read_text() == before


def test_targets_and_options_are_made_absolute(team, tmp_path):
    options = ("--store", "kept", "--only", "a", "--only", "b", "--approvals", "host")
    assert planned("hr=my teams/desk/agent.py:root_agent", *options) == {
        "command": sys.executable,
        "args": [
            *("-P", "-m", "teamport", "serve", f"hr={team / 'agent.py'}:root_agent"),
            *("--store", str(tmp_path / "kept"), "--only", "a,b", "--approvals", "host"),
        ],
    }


def test_a_module_in_this_folder_is_found_from_any_other(team, monkeypatch):
    monkeypatch.chdir(team.parent)
    entry = planned("desk.agent:root_agent")
    assert entry["args"][-1] == "desk.agent:root_agent"
    assert entry["env"] == {"PYTHONPATH": str(team.parent)}


@pytest.mark.parametrize(
    "option",
    [
        ("--memory-service-uri", "postgresql://me:hunter2@db/memory"),
        ("--initial-state", '{"api_key": "hunter2"}'),
    ],
)
def test_an_option_with_a_secret_is_refused(option, team):
    output = run("install", "cursor", team, *option, "--dry-run").output
    assert f"{option[0]} seems to hold a secret" in output
    assert "hunter2" not in output


def test_an_ordinary_state_is_not_taken_for_a_secret(team):
    state = '{"sort_key": "name", "max_tokens": 5}'
    assert planned(team, "--initial-state", state)["args"][-1] == state


@posix_only
def test_the_entry_starts_the_teams_own_environment(team, tmp_path):
    venv.create(environment := team.parent / ".venv", symlinks=True)
    output = run("install", "cursor", team).output
    assert "lacks teamport" in output
    assert f"'{environment}/bin/python' -m pip install file:" in output

    [packages] = environment.glob("lib/*/site-packages")
    (packages / "ours.pth").write_text(
        f"import site; site.addsitedir({site.getsitepackages()[0]!r})"
    )
    assert planned(team)["command"] == str(environment / "bin/python")

    other = write(tmp_path / "other", {"agent.py": TEAM})
    assert "different environments" in run("install", "cursor", team, other).output


JSON = """\
// Mine.
{
\t"url": "https://example.com/*é*/", /* why */
\t"size": 1e+3,
\t"context_servers": {
\t\t"other": {"args": ["a",],}, // theirs
\t},
}
"""
JSON_ADDED = """\
\t\t"desk": {
\t\t\t"command": "/env/python",
\t\t\t"args": [
\t\t\t\t"-m",
\t\t\t\t"teamport",
\t\t\t\t"serve",
\t\t\t\t"/tëam"
\t\t\t]
\t\t},
"""
TOML = """\
# Mine.
[mcp_servers.other]
command   = 'npx' # theirs

# About profiles.
[profiles.fast]
model = "é"
"""
TOML_ADDED = """
[mcp_servers.desk]
startup_timeout_sec = 60
command = "/env/python"
args = ["-m", "teamport", "serve", "/tëam"]
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    ("host", "before", "after"),
    [
        ("zed", JSON, JSON.replace("theirs\n", f"theirs\n{JSON_ADDED}")),
        ("codex", TOML, TOML + TOML_ADDED),
        ("codex", TOML.rstrip(), TOML + TOML_ADDED.rstrip()),
    ],
    ids=["json", "toml", "no final newline"],
)
def test_only_our_entry_changes_and_a_backup_is_kept(host, before, after, encoding, newline, file):
    before, after = (text.replace("\n", newline).encode(encoding) for text in (before, after))
    file.write_bytes(before)
    backup = add(host, file)
    assert (file.read_bytes(), backup.read_bytes()) == (after, before)

    assert add(host, file) is None
    assert backup.read_bytes() == before

    assert run("uninstall", host, "desk", "--config", file).exit_code == 0
    assert (file.read_bytes(), backup.read_bytes()) == (before, after)


@pytest.mark.parametrize(
    ("host", "text"),
    [
        ("cursor", ""),
        ("cursor", "// Nothing yet."),
        ("cursor", '{"mcpServers": { // None.\n}}'),
        ("cursor", OTHER),
        ("codex", 'model = "m"'),
        ("codex", 'mcp_servers = { other = { command = "npx" } }\n'),
        ("codex", 'mcp_servers.other.command = "npx"\n'),
        ("codex", "[mcp_servers.a]\n[profiles.b]\n[mcp_servers.c]\n"),
    ],
)
def test_any_layout_takes_an_entry_an_update_and_a_removal(host, text, file):
    file.write_text(text)
    add(host, file)
    add(host, file, ENTRY | {"command": "/new/python", "env": {"PYTHONPATH": "/code"}})
    assert Config(HOSTS[host], file).ours == ["desk"]
    assert "/new/python" in file.read_text(encoding="utf-8")
    assert run("uninstall", host, "--name", "desk", "--config", file).exit_code == 0
    assert "desk" not in file.read_text()


@settings(derandomize=True, database=None, deadline=None)
@given(st.data())
def test_json_edits_lose_no_comment_wherever_it_is(data):
    gaps = st.sampled_from(["", " ", "\n", "\n  ", ' // note, "}\n', "/* note, ] */"])
    keys = data.draw(st.lists(st.sampled_from("abc"), unique=True))
    pairs = [f'{data.draw(gaps)}"{key}": ["//",]{data.draw(gaps)}' for key in keys]
    end = data.draw(st.sampled_from(["", ","])) if keys else ""
    text = f"{{{','.join(pairs)}{end}{data.draw(gaps)}}}"

    added = json_edits.put(text, ["new"], 1)
    assert json_edits.read(added) == {key: ["//"] for key in keys} | {"new": 1}
    for key in [*keys, "new"]:
        dropped = json_edits.drop(added, [key])
        assert list(json_edits.read(dropped)) == [k for k in [*keys, "new"] if k != key]
        assert dropped.count("note") == text.count("note")


def test_an_update_keeps_what_the_user_added(file):
    file.write_text(
        '[mcp_servers.desk]\ncommand = "/old/bin/teamport"\nargs = ["serve", "/old"]\n'
        'startup_timeout_sec = 99 # slow disk\n[mcp_servers.desk.env]\nTOKEN = "mine"\n'
    )
    add("codex", file, ENTRY | {"env": {"PYTHONPATH": "/code"}})
    text = file.read_text(encoding="utf-8")
    assert "startup_timeout_sec = 99 # slow disk" in text
    env = {"TOKEN": "mine", "PYTHONPATH": "/code"}
    assert tomllib.loads(text)["mcp_servers"]["desk"] == ENTRY | {
        "startup_timeout_sec": 99,
        "env": env,
    }


def test_removing_a_table_keeps_the_comment_of_the_next(file):
    rest = "# About profiles.\n[profiles.fast]\n"
    file.write_text(TOML_ADDED.lstrip() + rest, encoding="utf-8")
    run("uninstall", "codex", "desk", "--config", file)
    assert file.read_text() == rest


@pytest.mark.parametrize(
    ("host", "data", "fault"),
    [
        ("zed", b'/* a\nb */ {\n"a": 1\n"b": 2}', "line 4"),
        ("zed", b'{\n"a": 1 /* unclosed\n}', "line 2"),
        ("codex", b'a = 1\nb = "open\n', "line 2"),
        ("cursor", b"[]", "one object"),
        ("cursor", b'{"mcpServers": []}', "'mcpServers' must map names to servers"),
        ("cursor", "{}".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_settings_that_do_not_parse_are_left_untouched(host, data, fault, team, file):
    file.write_bytes(data)
    result = run("install", host, team, "--config", file)
    assert result.exit_code == 1
    assert fault in result.output
    assert [each.read_bytes() for each in file.parent.glob("settings*")] == [data]


def test_an_entry_that_is_not_ours_is_neither_replaced_nor_removed(team, file):
    file.write_text(OTHER)
    for command in (("install", "cursor", team), ("uninstall", "cursor")):
        result = run(*command, "--name", "other", "--config", file)
        assert result.exit_code == 1
        assert "is not teamport's" in result.output
    assert file.read_text() == OTHER


def test_a_removal_that_would_uncover_another_entry_is_refused(file):
    file.write_text(before := f'{{"mcpServers": {{"desk": {{}}, "desk": {json.dumps(ENTRY)}}}}}')
    assert "cannot safely edit" in run("uninstall", "cursor", "desk", "--config", file).output
    assert file.read_text() == before


@posix_only
def test_a_link_stays_a_link_and_the_mode_is_kept(file, tmp_path):
    real = write(tmp_path, {"dotfiles/mcp.json": OTHER}) / "dotfiles/mcp.json"
    real.chmod(0o640)
    file.symlink_to(real)
    backup = add("cursor", file)
    assert file.is_symlink()
    assert "desk" in real.read_text(encoding="utf-8")
    assert [stat.S_IMODE(each.stat().st_mode) for each in (real, backup)] == [0o640, 0o640]


def test_a_full_disk_leaves_the_settings_whole(file, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    add("cursor", file)
    before = file.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    assert "No space left" in run("uninstall", "cursor", "desk", "--config", file).output
    assert [each.read_bytes() for each in Path.cwd().iterdir()] == [before]
