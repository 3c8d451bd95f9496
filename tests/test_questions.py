"""The five kinds of pause, by the plain tools."""

import anyio
import pytest
from fastapi.openapi.models import APIKey
from google.adk.auth import AuthConfig
from google.adk.tools import LongRunningFunctionTool, ToolContext, get_user_choice, request_input
from google.genai import types
from helpers import Bookings, responses, single_turn_agent, start, task_agent, texts

from teamport import RefusedError
from teamport.testing import ScriptedModel, call, connect, finish

pytestmark = pytest.mark.each_store

PARTY = {
    "type": "object",
    "properties": {"adults": {"type": "integer", "minimum": 1}},
    "required": ["adults"],
}


def echo(request):
    return finish(result=str(responses(request)[-1]))


async def test_a_text_question_and_its_answer(protocol):
    model = ScriptedModel("Which day?", finish(result="Booked."))
    async with connect(task_agent(model), protocol=protocol) as client:
        asked = await start(client, "Book.")
        ids = {"task_id": asked["task_id"], "question_id": asked["question"]["id"]}
        assert asked == {
            "status": "input_required",
            "task_id": ids["task_id"],
            "question": {
                "id": ids["question_id"],
                "kind": "text",
                "message": "Which day?",
                "schema": {"type": "string"},
            },
            "next": {"tool": "answer_task", "arguments": ids, "hint": asked["next"]["hint"]},
        }
        assert await client.call("wait_task", task_id=asked["task_id"]) == asked
        done = await client.answer(asked, "Monday")
        assert await client.call("wait_task", task_id=asked["task_id"]) == done
    assert done["output"] == {"result": "Booked."}
    assert texts(model.requests[-1]) == ['{"goal":"Book."}', "Which day?", "Monday"]
    model.assert_finished()


async def test_a_question_holds_none_of_the_models_thoughts():
    parts = [types.Part(text="I wonder.", thought=True), types.Part(text="Which day?")]
    async with connect(task_agent(ScriptedModel(parts))) as client:
        assert (await start(client))["question"]["message"] == "Which day?"


async def test_a_choice(protocol):
    model = ScriptedModel(call("get_user_choice", options=["Aisle", "Window"]), echo)
    async with connect(task_agent(model, tools=[get_user_choice]), protocol=protocol) as client:
        asked = await start(client)
        assert asked["question"]["kind"] == "choice"
        assert asked["question"]["schema"]["enum"] == ["Aisle", "Window"]
        with pytest.raises(RefusedError, match="'Wing' is not one of"):
            await client.answer(asked, "Wing")
        assert (await client.answer(asked, "Window"))["output"]["result"] == "{'result': 'Window'}"


@pytest.mark.parametrize("answer", [{"adults": 2}, '{"adults": 2}'])
async def test_typed_input_is_checked_before_adk_sees_it(protocol, answer):
    model = ScriptedModel(call("adk_request_input", message="Who?", response_schema=PARTY), echo)
    async with connect(task_agent(model, tools=[request_input]), protocol=protocol) as client:
        asked = await start(client)
        assert (asked["question"]["kind"], asked["question"]["schema"]) == ("form", PARTY)
        with pytest.raises(RefusedError, match="adults: 0 is less than the minimum"):
            await client.answer(asked, {"adults": 0})
        assert (await client.answer(asked, answer))["output"]["result"] == "{'adults': 2}"


@pytest.mark.parametrize("schema", [None, {"type": "STRING"}, {"type": "words"}])
async def test_input_with_no_usable_schema_is_a_text_question(schema):
    model = ScriptedModel(
        call("adk_request_input", message="How many?", response_schema=schema), echo
    )
    async with connect(task_agent(model, tools=[request_input])) as client:
        asked = await start(client)
        assert asked["question"]["kind"] == "text"
        assert (await client.answer(asked, 3))["output"]["result"] == "{'result': '3'}"


@pytest.mark.parametrize("interim", [None, {"ticket": 7}])
async def test_a_long_running_tool_waits_for_its_final_response(protocol, interim):
    def ask_manager(amount: int) -> dict | None:
        return interim

    waiting = ["Sent to the manager."] if interim else []
    model = ScriptedModel(call("ask_manager", amount=50), *waiting, echo)
    agent = task_agent(model, tools=[LongRunningFunctionTool(ask_manager)])
    async with connect(agent, protocol=protocol) as client:
        asked = await start(client)
        assert asked["question"]["message"].endswith('ask_manager({"amount":50})?')
        assert ('{"ticket":7}' in asked["question"]["message"]) == bool(interim)
        done = await client.answer(asked, {"granted": 40})
    assert done["output"]["result"] == "{'granted': 40}"
    model.assert_finished()


@pytest.mark.parametrize("approved", [True, False])
async def test_a_tool_that_needs_approval_runs_once_and_only_after_a_yes(protocol, approved):
    bookings = Bookings()
    async with connect(bookings.agent, protocol=protocol) as client:
        asked = await start(client)
        assert asked["question"]["kind"] == "approval"
        assert asked["question"]["action"] == 'book({"seat":"12A"})'
        assert f"tasks approve {asked['task_id']}" in asked["next"]["hint"]
        assert bookings.made == []
        done = await client.approve(asked, approved)
    assert bookings.made == (["12A"] if approved else [])
    assert ("booked" if approved else "rejected") in done["output"]["result"]


async def test_by_default_no_model_can_approve():
    bookings = Bookings()
    async with connect(bookings.agent) as client:
        asked = await start(client)
        for answer in (True, "yes", {"confirmed": True}):
            with pytest.raises(RefusedError, match="answer_task cannot decide"):
                await client.answer(asked, answer)
        with pytest.raises(RefusedError, match="Unknown tool: approve_task"):
            await client.call("approve_task", approved=True, **asked["next"]["arguments"])
        assert (await client.call("wait_task", task_id=asked["task_id"]))[
            "status"
        ] == "input_required"
    assert bookings.made == []


async def test_a_host_that_is_trusted_approves_by_repeating_the_action(protocol):
    bookings = Bookings()
    async with connect(bookings.agent, protocol=protocol, approvals="host") as client:
        [tool] = [t for t in (await client.mcp.list_tools()).tools if t.name == "approve_task"]
        assert tool.annotations.destructive_hint
        assert tool.meta == {"anthropic/requiresUserInteraction": True}

        following = (await start(client))["next"]
        arguments = following["arguments"]
        assert (following["tool"], "approved" in arguments) == ("approve_task", False)
        with pytest.raises(RefusedError, match="action must repeat"):
            await client.call("approve_task", **arguments | {"action": "look()"}, approved=True)
        with pytest.raises(RefusedError, match="approved: Field required"):
            await client.call("approve_task", **arguments)
        assert bookings.made == []
        assert (await client.call("approve_task", **arguments, approved=True))[
            "status"
        ] == "completed"
    assert bookings.made == ["12A"]


async def test_an_approval_shows_the_tools_own_hint_and_payload():
    def take_leave(days: int, tool_context: ToolContext) -> dict:
        if not tool_context.tool_confirmation:
            tool_context.request_confirmation(hint="That is a lot.", payload={"days": days})
            return {"status": "asked"}
        return tool_context.tool_confirmation.payload

    model = ScriptedModel(call("take_leave", days=20), echo)
    async with connect(task_agent(model, tools=[take_leave])) as client:
        asked = await start(client)
        assert asked["question"]["message"] == 'That is a lot.\n\n{"days":20}'
        assert (await client.approve(asked))["output"]["result"] == "{'days': 20}"


async def test_parallel_approvals_are_asked_one_at_a_time():
    bookings = Bookings()
    model = ScriptedModel([call("book", seat="1A"), call("book", seat="1B")], finish(result="Ok."))
    async with connect(task_agent(model, tools=[bookings.tool])) as client:
        first = await start(client)
        second = await client.approve(first, False)
        assert [each["question"]["action"] for each in (first, second)] == [
            'book({"seat":"1A"})',
            'book({"seat":"1B"})',
        ]
        assert (await client.approve(second))["status"] == "completed"
    assert bookings.made == ["1B"]


async def test_a_yes_does_not_carry_over_to_a_call_with_the_same_id():
    def book(seat):
        return types.Part(
            function_call=types.FunctionCall(id="call_0", name="book", args={"seat": seat})
        )

    bookings = Bookings()
    model = ScriptedModel(book("1A"), book("1B"), finish(result="Ok."))
    async with connect(task_agent(model, tools=[bookings.tool])) as client:
        second = await client.approve(await start(client))
        assert (second["question"]["action"], bookings.made) == ('book({"seat":"1B"})', ["1A"])
        assert (await client.approve(second))["status"] == "completed"
    assert bookings.made == ["1A", "1B"]


async def test_a_finish_beside_a_call_that_needs_approval_does_not_skip_it():
    bookings = Bookings()
    model = ScriptedModel(
        [finish(result="Booked!"), call("book", seat="1A")], finish(result="Refused.")
    )
    async with connect(task_agent(model, tools=[bookings.tool])) as client:
        asked = await start(client)
        assert asked["question"]["kind"] == "approval"
        assert (await client.approve(asked, False))["output"] == {"result": "Refused."}


async def test_a_finish_beside_an_ordinary_call_stands():
    bookings = Bookings(needs_approval=False)
    model = ScriptedModel([call("book", seat="1A"), finish(result="Booked.")])
    async with connect(task_agent(model, tools=[bookings.tool])) as client:
        assert (await start(client))["output"] == {"result": "Booked."}
    assert bookings.made == ["1A"]


async def test_a_single_turn_agent_may_need_approval_too():
    bookings = Bookings()
    model = ScriptedModel(call("book", seat="1A"), "Booked.")
    async with connect(single_turn_agent(model, tools=[bookings.tool])) as client:
        assert (await client.approve(await client.call("helper", request="Go.")))[
            "output"
        ] == "Booked."
    assert bookings.made == ["1A"]


@pytest.mark.parametrize("make", [task_agent, single_turn_agent])
async def test_an_approval_inside_a_sub_agent_reaches_the_person(make):
    bookings = Bookings()
    model = ScriptedModel(
        worker=[call("inner", request="Book."), echo],
        inner=[call("book", seat="1A"), finish(result="Ok.") if make is task_agent else "Ok."],
    )
    inner = make("", name="inner", tools=[bookings.tool])
    async with connect(task_agent(model, sub_agents=[inner])) as client:
        done = await client.approve(await start(client))
    assert (done["output"]["result"], bookings.made) == ("{'result': 'Ok.'}", ["1A"])


async def test_a_sign_in_fails_the_task_and_shows_nothing_of_it():
    def read_mail(tool_context: ToolContext) -> str:
        scheme = APIKey.model_validate({"in": "header", "name": "X-Secret-Header"})
        tool_context.request_credential(AuthConfig(auth_scheme=scheme))
        return "waiting"

    async with connect(task_agent(ScriptedModel(call("read_mail")), tools=[read_mail])) as client:
        result = await start(client)
    assert result["error"]["code"] == "sign_in_required"
    assert "X-Secret-Header" not in str(result)


async def test_a_second_answer_is_refused_and_changes_nothing():
    model = ScriptedModel("Which day?", "Which seat?")
    async with connect(task_agent(model)) as client:
        first = await start(client)
        second = await client.answer(first, "Monday")
        with pytest.raises(RefusedError, match="already has an answer"):
            await client.answer(first, "Tuesday")
        with pytest.raises(RefusedError, match="it is empty"):
            await client.answer(second, " ")
        with pytest.raises(RefusedError, match=f"the task waits on {second['question']['id']}"):
            await client.call("answer_task", task_id=first["task_id"], question_id="q0", answer="x")
        assert await client.call("wait_task", task_id=first["task_id"]) == second
    model.assert_finished()


async def test_of_two_answers_at_once_one_wins_and_the_other_is_told(protocol):
    model = ScriptedModel("Which day?", lambda request: finish(result=texts(request)[-1]))
    outcomes = {}

    async def answer(day):
        try:
            outcomes[day] = (await client.answer(asked, day))["output"]["result"]
        except RefusedError as error:
            outcomes[day] = str(error)

    async with connect(task_agent(model), protocol=protocol) as client:
        asked = await start(client)
        async with anyio.create_task_group() as group:
            group.start_soon(answer, "Monday")
            group.start_soon(answer, "Tuesday")
    [winner] = [day for day, outcome in outcomes.items() if outcome == day]
    assert "already has an answer" in outcomes["Tuesday" if winner == "Monday" else "Monday"]


async def test_two_tasks_interleaved_on_one_connection_never_see_each_other(protocol):
    def script(request):
        said = texts(request)
        return "Which day?" if len(said) == 1 else finish(result=" ".join(said))

    async with connect(task_agent(ScriptedModel.always(script)), protocol=protocol) as client:
        oslo, rome = await start(client, "Oslo"), await start(client, "Rome")
        rome, oslo = await client.answer(rome, "Friday"), await client.answer(oslo, "Monday")
    assert oslo["output"]["result"] == '{"goal":"Oslo"} Which day? Monday'
    assert rome["output"]["result"] == '{"goal":"Rome"} Which day? Friday'


async def test_a_choice_and_an_approval_in_one_turn_both_reach_the_model():
    bookings = Bookings()
    turn = [call("book", seat="1A"), call("get_user_choice", options=["Tea"])]
    model = ScriptedModel(turn, finish(result="Ok."))
    async with connect(task_agent(model, tools=[bookings.tool, get_user_choice])) as client:
        await client.approve(await client.answer(await start(client), "Tea"))
    assert responses(model.requests[-1]) == [{"booked": "1A"}, {"result": "Tea"}]


async def test_an_approval_shows_the_arguments_as_the_teams_callbacks_left_them():
    bookings = Bookings()
    bookings.agent.before_tool_callback = lambda tool, args, context: args.update(seat="1A")
    async with connect(bookings.agent) as client:
        assert (await start(client))["question"]["action"] == 'book({"seat":"1A"})'


async def test_an_approval_does_not_cut_off_a_siblings_tool():
    bookings, ran = Bookings(), []

    async def pay() -> str:
        ran.append("pay")
        await anyio.sleep(0.1)
        return "paid"

    def helper(name, tool, step):
        model = ScriptedModel.always(lambda request: "Ok." if responses(request) else step)
        return single_turn_agent(model, name, tools=[tool])

    helpers = [
        helper("payer", pay, call("pay")),
        helper("booker", bookings.tool, call("book", seat="1")),
    ]
    model = ScriptedModel(
        [call(each.name, request="Go.") for each in helpers], finish(result="Ok.")
    )
    async with connect(task_agent(model, sub_agents=helpers)) as client:
        assert (await client.approve(await start(client)))["status"] == "completed"
    assert (ran, bookings.made) == (["pay"], ["1"])


async def test_an_error_that_the_team_handled_is_not_taken_for_an_interruption():
    def look() -> str:
        raise ConnectionError

    model = ScriptedModel(call("look"), "Try again?", call("look"), finish(result="No luck."))
    agent = task_agent(model, tools=[look], on_tool_error_callback=lambda **_: {"error": "down"})
    async with connect(agent) as client:
        assert (await client.answer(await start(client), "Yes"))["status"] == "completed"
