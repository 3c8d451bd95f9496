"""An agent runs alone, to an output that its schema has validated."""

import json
import threading
from datetime import date
from decimal import Decimal
from typing import Annotated

import anyio
import pytest
from google.adk import Agent
from google.adk.models.llm_response import LlmResponse
from google.adk.tools import AgentTool, ToolContext
from google.genai import types
from helpers import responses, single_turn_agent, start, task_agent, texts
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, computed_field

from teamport.testing import ScriptedModel, call, connect, finish

pytestmark = pytest.mark.each_store


class Stay(BaseModel):
    city: str
    nights: int = Field(gt=0)


class Invoice(BaseModel):
    total: Decimal = Field(alias="totalAmount")
    due: date
    note: str | None = None
    currency: str = "EUR"

    @computed_field
    def overdue(self) -> bool:
        return self.due < date(2027, 1, 1)


INVOICE = {"totalAmount": "12.50", "due": "2026-03-04"}
FULL_INVOICE = INVOICE | {"note": None, "currency": "EUR", "overdue": True}


def reply(text, **fields):
    return LlmResponse(content=types.Content(role="model", parts=[types.Part(text=text)]), **fields)


async def test_the_result_is_both_structured_and_the_first_text_block(protocol):
    agent = task_agent(ScriptedModel(finish(**INVOICE)), output_schema=Invoice)
    async with connect(agent, protocol=protocol) as client:
        assert client.mcp.protocol_version == protocol
        raw = await client.mcp.call_tool("request_task_worker", {"goal": "Bill them."})
    result = raw.structured_content
    assert result == {"status": "completed", "task_id": result["task_id"], "output": FULL_INVOICE}
    assert json.loads(raw.content[0].text) == result
    assert not raw.is_error


async def test_a_single_turn_output_has_aliases_defaults_and_json_types(protocol):
    agent = single_turn_agent(ScriptedModel(INVOICE), output_schema=Invoice)
    async with connect(agent, protocol=protocol) as client:
        assert (await client.call("helper", request="Bill them."))["output"] == FULL_INVOICE


async def test_agents_without_schemas_take_and_give_text():
    model = ScriptedModel(finish(result="Done."), "Hello.")
    team = Agent(name="desk", model=model, sub_agents=[task_agent(""), single_turn_agent("")])
    async with connect(team) as client:
        task = await client.call("request_task_worker", goal="Tidy", background="It is late")
        turn = await client.call("helper", request="Say hello")
    assert (task["output"], turn["output"]) == ({"result": "Done."}, "Hello.")
    assert [texts(request) for request in model.requests] == [
        ['{"goal":"Tidy","background":"It is late"}'],
        ["Say hello"],
    ]


async def test_an_output_that_is_no_object_comes_bare():
    agent = task_agent(
        ScriptedModel(finish(result=[{"city": "Oslo", "nights": "2"}])), output_schema=list[Stay]
    )
    async with connect(agent) as client:
        assert (await start(client))["output"] == [{"city": "Oslo", "nights": 2}]


async def test_a_typed_call_makes_no_coordinator_model_call_and_cannot_transfer():
    coordinator, specialist = ScriptedModel(), ScriptedModel(finish(result="Done."), "Done.")
    peer = Agent(name="peer")
    team = Agent(
        name="desk",
        model=coordinator,
        sub_agents=[task_agent(specialist), single_turn_agent(specialist), peer],
    )
    async with connect(team) as client:
        assert (await start(client))["status"] == "completed"
        assert (await client.call("helper", request="Go."))["status"] == "completed"
    assert coordinator.requests == []
    assert [list(request.tools_dict) for request in specialist.requests] == [["finish_task"], []]


async def test_a_chat_sub_agent_is_no_way_back_to_the_coordinator():
    model = ScriptedModel(
        helper=[call("transfer_to_agent", agent_name="inner"), "Back with me."],
        inner=[call("transfer_to_agent", agent_name="helper")],
    )
    helper = single_turn_agent("", sub_agents=[Agent(name="inner")])
    async with connect(Agent(name="desk", model=model, sub_agents=[helper])) as client:
        assert (await client.call("helper", request="Go."))["output"] == "Back with me."
    [declaration] = model.requests[-1].config.tools[0].function_declarations
    assert "desk" not in declaration.model_dump_json()


@pytest.mark.filterwarnings("ignore:global_instruction field is deprecated")
async def test_a_nested_agent_inherits_the_model_and_the_global_instruction():
    model = ScriptedModel(finish(result="Done."))
    middle = Agent(name="middle", sub_agents=[task_agent("")])
    team = Agent(name="desk", model=model, global_instruction="Be brief.", sub_agents=[middle])
    async with connect(team) as client:
        assert (await start(client))["status"] == "completed"
    assert "Be brief." in model.requests[0].config.system_instruction


async def test_a_task_agent_delegates_to_its_own_sub_agents():
    model = ScriptedModel(
        worker=[
            call("helper", request="Look."),
            call("inner", request="Ask."),
            lambda request: finish(result=str(responses(request))),
        ],
        helper=["Seen."],
        inner=["Which?", finish(result="That one.")],
    )
    agent = task_agent(model, sub_agents=[single_turn_agent(""), task_agent("", name="inner")])
    async with connect(agent) as client:
        asked = await start(client)
        assert asked["question"]["message"] == "Which?"
        done = await client.answer(asked, "That.")
    assert done["output"] == {"result": "[{'result': 'Seen.'}, {'result': 'That one.'}]"}
    model.assert_finished()


async def test_a_users_agent_class_is_neither_replaced_nor_subclassed():
    roles, seen = [], []

    class Staff(Agent):
        def __init_subclass__(cls, *, role, **rest):
            super().__init_subclass__(**rest)
            roles.append(role)

    class Clerk(Staff, role="clerk"):
        async def _run_async_impl(self, ctx):
            seen.append(type(self))
            async for event in super()._run_async_impl(ctx):
                yield event

    agent = Clerk(name="worker", mode="task", model=ScriptedModel(finish(result="Done.")))
    async with connect(agent) as client:
        assert (await start(client))["status"] == "completed"
    assert (roles, seen) == (["clerk"], [Clerk])


async def test_input_validators_do_not_compound():
    class Doubled(BaseModel):
        number: Annotated[int, AfterValidator(lambda number: number * 2)]

    model = ScriptedModel("Sure?", finish(number=5))
    async with connect(task_agent(model, input_schema=Doubled, output_schema=Doubled)) as client:
        done = await client.answer(await client.call("request_task_worker", number=2), "Yes")
    assert texts(model.requests[-1]) == ['{"number":4}', "Sure?", "Yes"]
    assert done["output"] == {"number": 10}


async def test_a_strict_model_takes_a_date_as_json_sends_it():
    class Day(BaseModel):
        model_config = ConfigDict(strict=True)
        day: date

    agent = single_turn_agent(
        ScriptedModel({"day": "2027-01-03"}), input_schema=Day, output_schema=Day
    )
    async with connect(agent) as client:
        assert (await client.call("helper", day="2027-01-02"))["output"] == {"day": "2027-01-03"}


async def test_an_invalid_finish_goes_back_to_the_model_with_the_error():
    model = ScriptedModel(finish(city="Oslo", nights=0), finish(city="Oslo", nights=1))
    async with connect(task_agent(model, output_schema=Stay)) as client:
        assert (await start(client))["output"] == {"city": "Oslo", "nights": 1}
    assert "greater than 0" in responses(model.requests[1])[0]["error"]


@pytest.mark.parametrize("valid_first", [True, False])
async def test_of_an_invalid_and_a_valid_finish_in_one_turn_the_valid_one_counts(valid_first):
    turn = [finish(city="Oslo", nights=1), finish(city="Rome", nights=0)]
    model = ScriptedModel(turn if valid_first else turn[::-1])
    async with connect(task_agent(model, output_schema=Stay)) as client:
        assert (await start(client))["output"] == {"city": "Oslo", "nights": 1}


async def test_invalid_finishes_end_at_the_limit():
    model = ScriptedModel.always(finish(city="secret-city", nights=0))
    async with connect(task_agent(model, output_schema=Stay)) as client:
        raw = await client.mcp.call_tool("request_task_worker", {"goal": "Go."})
    assert raw.is_error
    assert raw.structured_content["error"] == {
        "code": "invalid_output",
        "message": "worker gave no valid output within the limit of 5 corrections "
        "(--max-invalid-finishes). The last fault: nights: Input should be greater than 0",
    }
    assert len(model.requests) == 6


async def test_a_number_that_json_cannot_hold_is_no_output():
    class Score(BaseModel):
        score: float

    async with connect(
        task_agent(ScriptedModel(finish(score="NaN")), output_schema=Score)
    ) as client:
        assert (await start(client))["error"]["code"] == "invalid_output"


async def test_a_task_whose_tool_ends_the_turn_is_told_to_finish():
    def note(tool_context: ToolContext) -> str:
        tool_context.actions.skip_summarization = True
        return "noted"

    model = ScriptedModel(call("note"), finish(result="Done."))
    async with connect(task_agent(model, tools=[note])) as client:
        assert (await start(client))["output"] == {"result": "Done."}


@pytest.mark.parametrize(
    ("replies", "calls"),
    [
        (['```json\n{"city": "Oslo", "nights": 2}\n```'], 1),
        (['Here it is: {"city": "Rome", "nights": 9}', {"city": "Oslo", "nights": 2}], 2),
        ([{"city": "Oslo", "nights": -1}, {"city": "Oslo", "nights": 2}], 2),
    ],
    ids=["code fence", "prose", "wrong value"],
)
async def test_single_turn_json_is_repaired(replies, calls):
    model = ScriptedModel(*replies)
    agent = single_turn_agent(model, output_schema=Stay, output_key="stay")
    async with connect(agent) as client:
        assert (await client.call("helper", request="Go."))["output"] == {
            "city": "Oslo",
            "nights": 2,
        }
    assert len(model.requests) == calls


async def test_a_repair_keeps_the_input_and_the_tools_results():
    def look() -> str:
        return "Oslo"

    model = ScriptedModel(call("look"), "Oslo, I think.", {"city": "Oslo", "nights": 2})
    async with connect(single_turn_agent(model, output_schema=Stay, tools=[look])) as client:
        await client.call("helper", request="Where?")
    repair = model.requests[-1]
    assert texts(repair)[:2] == ["Where?", "Oslo, I think."]
    assert "Invalid JSON" in texts(repair)[2]
    assert responses(repair) == [{"result": "Oslo"}]


@pytest.mark.parametrize(
    "bad",
    ["No JSON here.", call("set_model_response", city="Oslo", nights=0)],
    ids=["text", "call"],
)
async def test_single_turn_output_that_is_never_valid_fails(bad):
    model = ScriptedModel.always(bad)
    agent = single_turn_agent(model, output_schema=Stay, tools=[len])
    async with connect(agent, max_invalid_finishes=2) as client:
        assert (await client.call("helper", request="Go."))["error"]["code"] == "invalid_output"
    assert len(model.requests) == 3


async def test_a_dict_output_schema_is_enforced():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    model = ScriptedModel({"n": "many"}, {"n": 3})
    async with connect(single_turn_agent(model, output_schema=schema)) as client:
        assert (await client.call("helper", request="Count."))["output"] == {"n": 3}


@pytest.mark.parametrize("make", [task_agent, single_turn_agent])
async def test_the_output_key_is_set_before_the_after_agent_callback(make):
    seen = []
    stay = {"city": "Oslo", "nights": 2}
    agent = make(
        ScriptedModel(finish(**stay) if make is task_agent else stay),
        name="agent",
        input_schema=Stay,
        output_schema=Stay,
        output_key="stay",
        after_agent_callback=lambda callback_context: seen.append(callback_context.state["stay"]),
    )
    async with connect(agent) as client:
        await client.call("request_task_agent" if make is task_agent else "agent", **stay)
    assert seen == [stay]


BAD_REPLIES = {
    "cut off": (reply("Which of the", finish_reason="MAX_TOKENS"), "cut off (MAX_TOKENS)"),
    "blocked": (LlmResponse(error_code="SAFETY", finish_reason="SAFETY"), "(SAFETY)"),
    "blocked midway": (reply("Well,", finish_reason="RECITATION"), "(RECITATION)"),
    "prompt blocked": (LlmResponse(error_code="PROHIBITED_CONTENT"), "(PROHIBITED_CONTENT)"),
    "nothing at all": (LlmResponse(), "was empty"),
    "no parts": (LlmResponse(content=types.Content(role="model", parts=[])), "was empty"),
    "white space": (" \n", "was empty"),
    "only thoughts": ([types.Part(text="Hmm.", thought=True)], "was empty"),
}


@pytest.mark.parametrize("make", [task_agent, single_turn_agent])
@pytest.mark.parametrize(("step", "named"), BAD_REPLIES.values(), ids=BAD_REPLIES)
async def test_a_bad_model_reply_is_neither_a_success_nor_a_question(make, step, named):
    async with connect(make(ScriptedModel(step), name="agent", input_schema=Stay)) as client:
        tool = "request_task_agent" if make is task_agent else "agent"
        result = await client.call(tool, city="Oslo", nights=1)
    assert result["error"]["code"] == "model_error"
    assert named in result["error"]["message"]


async def test_a_call_in_a_reply_that_was_cut_off_does_not_run():
    ran = []

    def pay(amount: int) -> None:
        ran.append(amount)

    content = types.Content(role="model", parts=[call("pay", amount=1)])
    model = ScriptedModel(LlmResponse(content=content, finish_reason="MAX_TOKENS"))
    async with connect(task_agent(model, tools=[pay])) as client:
        assert (await start(client))["error"]["code"] == "model_error"
    assert ran == []


async def test_the_teams_own_callback_may_mend_a_bad_reply():
    agent = single_turn_agent(
        ScriptedModel(LlmResponse()),
        after_model_callback=lambda callback_context, llm_response: reply("Mended."),
    )
    async with connect(agent) as client:
        assert (await client.call("helper", request="Go."))["output"] == "Mended."


async def test_a_crash_gives_the_caller_its_kind_and_the_log_its_text(caplog):
    def look() -> str:
        return "fine"

    def pay() -> str:
        raise ValueError("password=hunter2")

    model = ScriptedModel(call("look"), call("pay"), TimeoutError("token=abc"))
    async with connect(task_agent(model, tools=[look, pay])) as client:
        in_tool, in_model = await start(client), await start(client)
    assert in_tool["error"] == {
        "code": "agent_error",
        "message": f"ValueError in task {in_tool['task_id']}. The details are in the server's log.",
    }
    assert in_tool["ran"] == [
        {"tool": "look", "outcome": "finished"},
        {"tool": "pay", "outcome": "unknown"},
    ]
    assert in_model["error"]["code"] == "model_error"
    assert "abc" not in in_model["error"]["message"].replace(in_model["task_id"], "")
    assert "hunter2" in caplog.text


async def test_a_missing_model_key_is_named_and_tools_are_still_listed():
    async with connect(task_agent("gemini-3.5-flash")) as client:
        assert "request_task_worker" in [
            tool.name for tool in (await client.mcp.list_tools()).tools
        ]
        error = (await start(client))["error"]
    assert error["code"] == "model_error"
    assert "GOOGLE_API_KEY" in error["message"]
    assert ".env" in error["message"]


async def test_a_model_that_cannot_be_loaded_is_named_as_the_cause():
    async with connect(task_agent("no-such-model")) as client:
        error = (await start(client))["error"]
    assert error["code"] == "model_error"
    assert "The model of worker cannot be loaded" in error["message"]


async def test_model_calls_are_counted_across_pauses():
    model = ScriptedModel.always("And then?")
    async with connect(task_agent(model), max_model_calls=3) as client:
        result = await start(client)
        for _ in range(3):
            result = await client.answer(result, "More.")
    assert result["error"]["code"] == "limit"
    assert "--max-model-calls" in result["error"]["message"]
    assert len(model.requests) == 3


async def test_model_calls_inside_an_agent_tool_count_too():
    model = ScriptedModel.always(call("inner", request="Again."))
    inner = Agent(name="inner", model=model)
    async with connect(task_agent(model, tools=[AgentTool(inner)]), max_model_calls=4) as client:
        result = await start(client)
    assert (result["error"]["code"], len(model.requests)) == ("limit", 4)


async def test_a_task_ends_at_its_running_time():
    async def never(request):
        await anyio.sleep_forever()

    async with connect(task_agent(ScriptedModel(never)), max_running_seconds=0.05) as client:
        error = (await start(client))["error"]
    assert error["code"] == "limit"
    assert "--max-running-seconds" in error["message"]


async def test_blocking_tools_run_side_by_side_each_in_its_own_session():
    everyone = threading.Barrier(40)

    def meet(name: str, tool_context: ToolContext) -> str:
        tool_context.state["name"] = name
        everyone.wait(timeout=30)
        return tool_context.state["name"]

    def script(request):
        done = responses(request)
        return done[0]["result"] if done else call("meet", name=texts(request)[0])

    outputs = {}

    async def ask(name):
        outputs[name] = (await client.call("helper", request=name))["output"]

    agent = single_turn_agent(ScriptedModel.always(script), tools=[meet])
    async with connect(agent) as client, anyio.create_task_group() as group:
        for number in range(40):
            group.start_soon(ask, f"caller {number}")
    assert outputs == {f"caller {number}": f"caller {number}" for number in range(40)}


async def test_the_teams_tree_is_unchanged_by_serving():
    def picture(agent):
        fields = {name: list(v) if isinstance(v, list) else v for name, v in vars(agent).items()}
        identities = {
            n: list(map(id, v)) if isinstance(v, list) else id(v) for n, v in fields.items()
        }
        return identities, agent.model_fields_set.copy(), [picture(sub) for sub in agent.sub_agents]

    model = ScriptedModel("Sure?", finish(result="Done."), "Hi.")
    worker = task_agent("", input_schema=Stay, sub_agents=[Agent(name="inner")])
    team = Agent(name="desk", model=model, sub_agents=[worker, single_turn_agent("")])
    before = picture(team)
    async with connect(team) as client:
        await client.answer(await client.call("request_task_worker", city="Oslo", nights=1), "Yes")
        await client.call("helper", request="Hi.")
    model.assert_finished()
    assert picture(team) == before


async def test_progress_names_each_step_but_no_thought_or_argument(protocol):
    def look(secret: str) -> str:
        return "seen"

    model = ScriptedModel(
        worker=[
            [types.Part(text="Private musing.", thought=True), call("look", secret="s3cret")],
            call("helper", request="Check."),
            finish(city="Oslo", nights=0),
            finish(city="Oslo", nights=1),
        ],
        helper=["Checked."],
    )
    agent = task_agent(model, tools=[look], output_schema=Stay, sub_agents=[single_turn_agent("")])
    steps = []
    async with connect(agent, protocol=protocol) as client:
        client.on_progress = steps.append
        await start(client)
    assert steps == [
        "worker calls look",
        "worker hands work to helper",
        "worker's output was rejected as invalid; it is trying again",
    ]
