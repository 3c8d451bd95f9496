"""Every kind of TARGET, its `.env` and its modules."""

import os
import sys

import pytest
from helpers import write

from teamport import SetupError, TeamServer
from teamport.testing import connect

AGENT = """
import os
from google.adk import Agent
from teamport.testing import ScriptedModel
{imports}
root_agent = Agent(name="{name}", mode="single_turn", model=ScriptedModel.always(lambda _: {says}))
"""


def agent(name="helper", says="'Hi.'", imports=""):
    return AGENT.format(name=name, says=says, imports=imports)


@pytest.fixture(autouse=True)
def _as_a_new_process(tmp_path, monkeypatch):
    """Loading a team changes the import path, the modules and the environment."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path.anchor)
    environment = dict(os.environ)
    yield
    os.environ.clear()
    os.environ.update(environment)
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in repr(vars(module).get("__spec__")):
            del sys.modules[name]


def served(*targets):
    return [tool["name"] for tool in TeamServer(*map(str, targets)).tools()][:-5]


async def said(server, tool="helper"):
    async with connect(server) as client:
        return (await client.call(tool, request="Go."))["output"]


@pytest.mark.parametrize(
    ("files", "target"),
    [
        ({"team/agent.py": agent()}, "team"),
        ({"team/agent.py": agent(), "team/__init__.py": "from . import agent"}, "team/"),
        ({"team/__init__.py": agent()}, "team"),
        (
            {"my team-2/agent.py": agent(imports="from . import x"), "my team-2/x.py": ""},
            "my team-2",
        ),
        ({"team.v2/agent.py": agent()}, "team.v2"),
        ({"team/agent.py": agent(imports="from . import x"), "team/x.py": ""}, "team/agent.py"),
        ({"lone.py": agent(imports="import beside"), "beside.py": ""}, "lone.py"),
        ({"lone.py": agent() + "other, root_agent = root_agent, None"}, "lone.py:other"),
        ({"team/agent.py": agent() + "app = object()"}, "team"),
        ({"a=b/agent.py": agent()}, "a=b"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_team_loads_from_where_it_lies(tmp_path, files, target):
    write(tmp_path, files)
    assert served(f"{tmp_path}/{target}") == ["helper"]


def test_a_module_target_is_found_from_the_working_directory(tmp_path, monkeypatch):
    files = {"pkg/__init__.py": "import os; os.environ['FROM_FILE']", "pkg/teams/one.py": agent()}
    monkeypatch.chdir(write(tmp_path, files | {".env": "FROM_FILE=1"}))
    assert served("pkg.teams.one:root_agent") == ["helper"]


def test_app_comes_before_root_agent(tmp_path):
    app = """
from google.adk.apps import App
app = App(name="app", root_agent=Agent(name="from_app", mode="single_turn"))
"""
    write(tmp_path, {"team/agent.py": agent() + app})
    assert served(tmp_path / "team") == ["from_app"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # SequentialAgent and YAML configs
@pytest.mark.parametrize("target", ["team", "team/root_agent.yaml"])
def test_a_yaml_team_loads(tmp_path, target):
    files = {
        "team/root_agent.yaml": "agent_class: SequentialAgent\nname: pipeline\n"
        "sub_agents:\n  - config_path: step.yaml",
        "team/step.yaml": "name: step\nmodel: gemini-3.5-flash\ninstruction: Go.\n"
        "tools:\n  - name: team.tools.look",
        "team/tools.py": "def look() -> str: ...",
    }
    assert served(write(tmp_path, files) / target) == ["request_task_pipeline"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # adk-fluent builds a SequentialAgent
async def test_a_fluent_builder_is_built(tmp_path):
    team = """
        from adk_fluent import Agent, Pipeline
        from teamport.testing import ScriptedModel
        root_agent = Pipeline("flow").step(Agent("step").model(ScriptedModel("Built.")))
    """
    server = TeamServer(write(tmp_path, {"team/agent.py": team}) / "team")
    assert await said(server, "request_task_flow") == "Built."


def test_a_folder_of_teams_and_prefixes(tmp_path):
    write(
        tmp_path,
        {"one/agent.py": agent("first"), "two/agent.py": agent("second"), "notes/x.txt": ""},
    )
    assert served(tmp_path) == ["first", "second"]
    assert served(f"a={tmp_path / 'one'}", f"b={tmp_path / 'one'}") == ["a_first", "b_first"]


@pytest.mark.parametrize(
    "saved",
    [
        b"GREETING=hello\n",
        b"\xef\xbb\xbfGREETING=hello\r\n",
        b'# Note\nexport GREETING = "hello" # hi',
    ],
    ids=["plain", "from Notepad", "from a shell script"],
)
async def test_the_nearest_env_file_is_read_before_the_import(tmp_path, saved):
    write(tmp_path, {"all/team/agent.py": agent(imports="G = os.environ['GREETING']", says="G")})
    (tmp_path / "all/.env").write_bytes(saved)
    (tmp_path / ".env").write_text("GREETING=too far")
    assert await said(TeamServer(tmp_path / "all/team")) == "hello"


async def test_the_environment_beats_the_env_file(tmp_path, monkeypatch):
    monkeypatch.setenv("GREETING", "from the host")
    write(
        tmp_path, {"team/agent.py": agent(says="os.environ['GREETING']"), "team/.env": "GREETING=x"}
    )
    assert await said(TeamServer(tmp_path / "team")) == "from the host"


def test_an_env_file_in_another_encoding_is_named(tmp_path):
    write(tmp_path, {"team/agent.py": agent()})
    (tmp_path / "team/.env").write_text("KEY=1", encoding="utf-16")
    with pytest.raises(SetupError, match=r"\.env cannot be read: it is not saved as UTF-8"):
        served(tmp_path / "team")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"team/agent.py": "x = 1\ny = 1 / 0"}, r"agent\.py, line 2: ZeroDivisionError: division"),
        (
            {"team/agent.py": "from . import t", "team/t.py": "\n\ndef f(:"},
            r"t\.py, line 3: SyntaxError",
        ),
        (
            {"team/agent.py": "import nowhere"},
            r"line 1: .* 'nowhere'\. Install it in the environment",
        ),
        (
            {"team/agent.py": agent("not valid")},
            r"agent\.py, line 6: ValidationError: (?s:.*)not valid",
        ),
        ({"team/agent.py": "raise SystemExit('Set KEY')"}, r"line 1: SystemExit: Set KEY"),
        ({"team/agent.py": "team = 1"}, "defines no `app` or `root_agent`"),
        ({"team/agent.py": "root_agent = 'text'"}, "is a str. It must be an ADK App"),
        ({"team/root_agent.yaml": "name: [\n"}, r"root_agent\.yaml(?s:.*)line 2"),
        ({"team/readme.txt": ""}, "holds no team"),
        ({"other/agent.py": ""}, "There is nothing at"),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # YAML configs
def test_a_team_that_fails_to_load_gives_the_file_the_line_and_the_cause(tmp_path, files, message):
    with pytest.raises(SetupError, match=message):
        served(write(tmp_path, files) / "team")


def test_a_folder_named_after_a_library_is_refused(tmp_path):
    with pytest.raises(SetupError, match="cannot be imported as 'json'"):
        served(write(tmp_path, {"json/agent.py": agent()}) / "json")


async def test_two_teams_each_get_their_own_modules_and_variables(tmp_path):
    for name in ("one", "two"):
        says = f"tools.NAME + os.environ['{name.upper()}_KEY']"
        files = {
            "agent.py": agent(name, says, "from . import tools"),
            "tools.py": f"NAME = '{name}'",
            ".env": f"{name.upper()}_KEY=!\nSHARED=same",
        }
        write(tmp_path / name, files)
    server = TeamServer(tmp_path)
    assert [await said(server, "one"), await said(server, "two")] == ["one!", "two!"]


@pytest.mark.parametrize(
    ("one", "two", "message"),
    [
        ({".env": "KEY=secret1"}, {".env": "KEY=secret2"}, "set KEY differently"),
        ({".env": "GOOGLE_API_KEY=secret1"}, {}, "would get GOOGLE_API_KEY from"),
        ({".env": "KEY=secret1", "x.py": "'KEY'"}, {"x.py": "'KEY'"}, "would get KEY from"),
        ({"tools.py": ""}, {"tools.py": "", "x.py": "def f(): import tools"}, "the module 'tools'"),
    ],
)
def test_teams_that_would_reach_each_other_stop_the_server(tmp_path, one, two, message):
    write(tmp_path / "one", one | {"agent.py": agent("one")})
    write(tmp_path / "two", two | {"agent.py": agent("two")})
    with pytest.raises(SetupError, match=message) as raised:
        served(tmp_path)
    assert "secret" not in str(raised.value)


def test_two_teams_in_folders_of_one_name_stop_the_server(tmp_path):
    write(tmp_path, {"a/team/agent.py": agent("one"), "b/team/agent.py": agent("two")})
    with pytest.raises(SetupError, match="would both be the module 'team'"):
        served(tmp_path / "a/team", tmp_path / "b/team")


async def test_a_teams_services_file_supplies_its_artifact_service(tmp_path):
    files = {
        "team/services.py": """
            from google.adk.artifacts import InMemoryArtifactService
            from google.adk.cli.service_registry import get_service_registry
            SERVICE = InMemoryArtifactService()
            get_service_registry().register_artifact_service("mine", lambda uri, **_: SERVICE)
        """,
        "team/agent.py": """
            from google.adk import Agent, Context
            from google.genai import types
            from teamport.testing import ScriptedModel, call

            async def save(tool_context: Context) -> None:
                await tool_context.save_artifact("note.txt", types.Part(text="Hi."))

            model = ScriptedModel(call("save"), "Saved.")
            root_agent = Agent(name="helper", mode="single_turn", model=model, tools=[save])
        """,
    }
    team = write(tmp_path, files) / "team"
    assert await said(TeamServer(team, artifact_service_uri="mine://")) == "Saved."
    assert len(sys.modules["services"].SERVICE.artifacts) == 1
    with pytest.raises(SetupError, match="no memory service for the scheme 'odd'"):
        await said(TeamServer(team, memory_service_uri="odd://user:password@host"))
