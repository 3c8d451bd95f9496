"""Which tools a team becomes, and what a call to them must look like."""

import subprocess
from typing import Literal

import pytest
from google.adk import Agent, Workflow
from google.genai import types
from helpers import single_turn_agent, start, task_agent, texts
from pydantic import BaseModel, ConfigDict, Field, RootModel, field_validator

from teamport import RefusedError, SetupError, TeamServer
from teamport.testing import ScriptedModel, connect, finish

TASK_TOOLS = ["wait_task", "answer_task", "cancel_task", "list_tasks", "task_card"]


class Guest(BaseModel):
    name: str = Field(description="As on the passport.")


class Stay(BaseModel):
    city: str = Field(description="Where to stay.")
    guests: list[Guest] = []


def names(*teams, **options):
    return [tool["name"] for tool in TeamServer(*teams, **options).tools()][: -len(TASK_TOOLS)]


def desk(*agents, name="desk"):
    return Agent(name=name, sub_agents=list(agents))


def test_task_and_single_turn_agents_are_served_at_any_depth():
    team = desk(
        single_turn_agent(""),
        desk(task_agent("", sub_agents=[task_agent("", name="deep")]), name="middle"),
    )
    assert [tool["name"] for tool in TeamServer(team).tools()] == [
        "chat_desk",
        "helper",
        "request_task_worker",
        "request_task_deep",
        *TASK_TOOLS,
    ]


def test_the_steps_of_a_workflow_are_not_served():
    flow = Workflow(name="flow", edges=[("START", single_turn_agent(""), task_agent(""))])
    assert names(flow) == ["request_task_flow"]


def test_schemas_keep_their_descriptions():
    agent = task_agent("", description="Books rooms.", input_schema=Stay, output_schema=Stay)
    tool = TeamServer(agent).tools()[0]
    assert tool["description"] == "Books rooms."
    for schema in tool["inputSchema"], tool["outputSchema"]["properties"]["output"]:
        city, guests = schema["properties"].values()
        assert city == {"type": "string", "description": "Where to stay."}
        assert guests["items"]["properties"]["name"]["description"] == "As on the passport."


def test_agents_without_schemas_take_the_standard_arguments():
    task, turn = TeamServer(desk(task_agent(""), single_turn_agent(""))).tools()[1:3]
    assert (list(task["inputSchema"]["properties"]), task["inputSchema"]["required"]) == (
        ["goal", "background"],
        ["goal"],
    )
    assert list(task["outputSchema"]["properties"]["output"]["properties"]) == ["result"]
    assert turn["inputSchema"]["required"] == ["request"]
    assert turn["outputSchema"]["properties"]["output"] == {"type": "string"}


async def test_a_schema_that_is_no_object_goes_under_input():
    model = ScriptedModel("Two.")
    async with connect(single_turn_agent(model, input_schema=RootModel[list[Guest]])) as client:
        schema = (await client.mcp.list_tools()).tools[0].input_schema
        assert (schema["type"], schema["required"]) == ("object", ["input"])
        with pytest.raises(RefusedError, match="input: Field required"):
            await client.call("helper")
        await client.call("helper", input=[{"name": "A"}])
    assert texts(model.requests[0]) == ['[{"name":"A"}]']


async def test_a_model_that_holds_itself_is_served():
    class Folder(BaseModel):
        folders: list["Folder"] = []

    tree = {"folders": [{"folders": []}]}
    agent = single_turn_agent(ScriptedModel(tree), input_schema=Folder, output_schema=Folder)
    async with connect(agent) as client:
        assert (await client.call("helper", **tree))["output"] == tree


async def test_a_genai_schema_is_enforced_as_json_schema():
    schema = types.Schema(type="OBJECT", properties={"n": types.Schema(type="INTEGER")})
    async with connect(
        single_turn_agent(ScriptedModel({"n": "x"}, {"n": 1}), output_schema=schema)
    ) as client:
        assert (await client.call("helper", request="Go."))["output"] == {"n": 1}


def test_a_schema_with_no_json_form_stops_the_server_and_names_the_agent():
    class Odd(BaseModel):
        model_config = ConfigDict(arbitrary_types_allowed=True)
        process: subprocess.Popen

    with pytest.raises(SetupError, match=r"agent 'helper' .* has no JSON form"):
        TeamServer(single_turn_agent("", input_schema=Odd))


def test_long_and_foreign_names_are_mended_stably_and_stay_distinct():
    stem = "a_very_long_agent_name_that_goes_on_and_on_"
    served = names(
        desk(
            task_agent("", name=stem + "1"),
            task_agent("", name=stem + "2"),
            single_turn_agent("", name="météo"),
        )
    )
    assert served == [
        "chat_desk",
        "request_task_a_very_long_agent_name_tha_458714be",
        "request_task_a_very_long_agent_name_tha_73d2e89b",
        "m_t_o_54d1ed64",
    ]
    assert len(served[1]) == 48


def test_two_tools_with_one_name_stop_the_server():
    with pytest.raises(SetupError) as raised:
        TeamServer(
            desk(single_turn_agent(""), name="travel"), desk(single_turn_agent(""), name="support")
        )
    assert str(raised.value) == (
        "The agent 'helper' of team 'travel' and the agent 'helper' of team 'support' would both "
        "be the tool 'helper'. Put a prefix before its target: support=TARGET."
    )
    with pytest.raises(SetupError, match="would hide teamport's own tool 'list_tasks'"):
        TeamServer(single_turn_agent("", name="list_tasks"))


def test_only_and_exclude_choose_agents(monkeypatch):
    team = desk(task_agent(""), single_turn_agent(""), single_turn_agent("", name="other"))
    assert names(team, only="worker, other") == ["request_task_worker", "other"]
    assert names(team, exclude=["request_task_worker", "desk"]) == ["helper", "other"]
    with pytest.raises(SetupError, match="'typo', but the agents are: desk, worker, helper, other"):
        TeamServer(team, exclude=["typo"])
    monkeypatch.setenv("TEAMPORT_ONLY", "helper")
    assert names(team) == ["helper"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wait": "soon"}, "--wait: Input should be a valid number"),
        ({"approvals": "model"}, "--approvals: Input should be 'human' or 'host'"),
        ({"initial_state": "[1]"}, "--initial-state: Input should be a valid dictionary"),
        ({"wiat": 1}, "--wiat: Extra inputs are not permitted"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(SetupError, match=message):
        TeamServer(task_agent(""), **options)


async def test_the_instructions_say_how_to_wait_and_relay_questions(protocol):
    async with connect(task_agent(""), protocol=protocol) as client:
        assert "put `question` to the user" in client.mcp.instructions
        assert len(client.mcp.instructions) < 1000


def nested(depth):
    return {"guests": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (None, "city: Field required. Correct them and call again; it takes: city, guests."),
        ({"city": 5}, "city: Input should be a valid string"),
        ({"city": "Oslo", "night": 2}, "night: unknown field"),
        ({"city": "Oslo", "guests": [{"name": "A", "age": 3}]}, "guests.0.age: unknown field"),
        ({"city": "x" * 4 * 1024 * 1024}, "over the limit of 4,194,304 (--max-argument-bytes)"),
        (nested(70), "limit of 64 levels (--max-nesting)"),
    ],
    ids=["missing", "type", "unknown", "unknown inside", "large", "deep"],
)
async def test_a_refused_call_is_text_alone_and_starts_nothing(protocol, arguments, message):
    model = ScriptedModel()
    async with connect(task_agent(model, input_schema=Stay), protocol=protocol) as client:
        refusal = await client.mcp.call_tool("request_task_worker", arguments)
        assert (await client.call("list_tasks"), model.requests) == ({"tasks": []}, [])
    assert (refusal.is_error, refusal.structured_content) == (True, None)
    assert message in refusal.content[0].text


async def test_a_model_that_allows_extra_arguments_gets_them():
    class Open(BaseModel):
        model_config = ConfigDict(extra="allow")
        kind: Literal["note"]

    model = ScriptedModel("Noted.")
    async with connect(single_turn_agent(model, input_schema=Open)) as client:
        await client.call("helper", kind="note", colour="red")
    assert texts(model.requests[0]) == ['{"kind":"note","colour":"red"}']


async def test_a_validator_that_crashes_keeps_its_text_from_the_caller():
    class Fragile(BaseModel):
        code: str

        @field_validator("code")
        @classmethod
        def look_up(cls, code):
            raise KeyError("password=hunter2")

    async with connect(single_turn_agent("", input_schema=Fragile)) as client:
        with pytest.raises(RefusedError, match=r"^KeyError in helper. The details are in"):
            await client.call("helper", code="x")


async def test_tasks_are_listed_newest_first_by_status_and_in_pages():
    model = ScriptedModel("Which?", *[finish(result="Done.")] * 52)
    async with connect(task_agent(model)) as client:
        ids = [(await start(client))["task_id"] for _ in range(53)]
        first = await client.call("list_tasks")
        second = await client.call("list_tasks", cursor=first["next_cursor"])
        [waiting] = (await client.call("list_tasks", status="input_required"))["tasks"]
        with pytest.raises(RefusedError, match="cursor is not one that a listing gave"):
            await client.call("list_tasks", cursor="page 2")
        with pytest.raises(RefusedError, match="task_id 'nope' was not found"):
            await client.call("wait_task", task_id="nope")
    assert [task["task_id"] for task in first["tasks"] + second["tasks"]] == ids[::-1]
    assert "next_cursor" not in second
    assert (waiting["task_id"], waiting["tool"]) == (ids[0], "request_task_worker")
    assert waiting.keys() == {"task_id", "tool", "status", "created_at", "updated_at"}
