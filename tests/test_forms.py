"""Questions as forms, in both protocol eras."""

import json
from datetime import date
from enum import Enum

import anyio
import pytest
from google.adk import Workflow
from google.adk.events import RequestInput
from google.adk.tools import LongRunningFunctionTool, get_user_choice, request_input
from helpers import Bookings, Gate, responses, start, status_becomes, task_agent, texts
from mcp import Client, MCPError, types
from pydantic import BaseModel, Field

from teamport.testing import ScriptedModel, call, connect, finish

pytestmark = pytest.mark.each_store

OLDER = "2025-11-25"
YES = types.ElicitResult(action="accept", content={"approved": True})


class Person:
    """Fills each form with the next reply, and remembers the forms."""

    def __init__(self, *replies):
        self.replies, self.forms = list(replies), []

    async def __call__(self, form):
        self.forms.append(form)
        reply = self.replies.pop(0)
        return await reply(form) if callable(reply) else reply


async def raw_call(client, tool="request_task_worker", arguments=None, *, answering=None, form=YES):
    """One round of a 2026-07-28 call."""
    retry = {}
    if answering:
        [key] = answering.input_requests
        retry = {"input_responses": {key: form}, "request_state": answering.request_state}
    return await client.mcp.session.call_tool(
        tool, arguments or {"goal": "Do it."}, allow_input_required=True, **retry
    )


async def test_all_five_kinds_of_pause_in_one_call(protocol):
    def ask_manager() -> None: ...

    bookings = Bookings()
    schema = {
        "type": "object",
        "properties": {"adults": {"type": "integer"}},
        "required": ["adults"],
    }
    model = ScriptedModel(
        "Which day?",
        call("get_user_choice", options=["Aisle", "Window"]),
        call("adk_request_input", message="Who?", response_schema=schema),
        call("ask_manager"),
        call("book", seat="1A"),
        finish(result="Done."),
    )
    tools = [get_user_choice, request_input, LongRunningFunctionTool(ask_manager), bookings.tool]
    person = Person(
        {"answer": "Monday"},
        {"answer": "Aisle"},
        {"adults": 2},
        {"answer": '{"granted": true}'},
        {"approved": True},
    )
    async with connect(task_agent(model, tools=tools), protocol=protocol, on_form=person) as client:
        done = await start(client)

    assert done["status"] == "completed"
    assert texts(model.requests[-1])[-1] == "Monday"
    assert responses(model.requests[-1]) == [
        {"result": "Aisle"},
        {"adults": 2},
        {"granted": True},
        {"booked": "1A"},
    ]
    assert all(form.message.endswith(done["task_id"]) for form in person.forms)
    text, choice, _, _, approval = person.forms
    assert text.schema == {
        "type": "object",
        "properties": {"answer": {"type": "string", "title": "Answer"}},
        "required": ["answer"],
    }
    assert choice.schema["properties"]["answer"]["enum"] == ["Aisle", "Window"]
    assert 'book({"seat":"1A"})' in approval.message
    assert approval.schema == {
        "type": "object",
        "properties": {"approved": {"type": "boolean", "title": "Approve"}},
        "required": ["approved"],
    }


async def test_a_nested_schema_becomes_a_flat_form(protocol):
    class Cabin(Enum):
        ECONOMY = "economy"
        FIRST = "first"

    class Party(BaseModel):
        cabin: Cabin
        day: date
        ages: list[int]
        note: str | None = Field(None, description="Anything else.")

    def ask():
        yield RequestInput(message="Who travels?", response_schema=Party)

    def total(node_input: Party):
        return f"{node_input.cabin.value} {node_input.day} {sum(node_input.ages)} {node_input.note}"

    person = Person({"cabin": "first", "day": "2027-05-14", "ages": "[30, 4]", "note": ""})
    flow = Workflow(name="flow", edges=[("START", ask, total)])
    async with connect(flow, protocol=protocol, on_form=person) as client:
        done = await client.call("request_task_flow", request="Go.")
    assert done["output"] == "first 2027-05-14 34 None"
    fields = person.forms[0].schema["properties"]
    assert {field["type"] for field in fields.values()} == {"string"}
    assert (fields["cabin"]["enum"], fields["day"]["format"]) == (["economy", "first"], "date")


async def test_titled_and_multiple_choices_are_offered_as_far_as_the_protocol_has_them(protocol):
    titled = [{"const": "Y", "title": "Economy"}, {"const": "F", "title": "First"}]
    meals = {"type": "string", "enum": ["fish", "rice"]}
    fields = {
        "cabin": {"type": "string", "oneOf": titled},
        "meals": {"type": "array", "items": {"$ref": "#/$defs/Meal"}},
    }
    schema = {"type": "object", "properties": fields, "$defs": {"Meal": meals}}
    model = ScriptedModel(
        call("adk_request_input", message="Which?", response_schema=schema), finish(result="Done.")
    )
    has_pickers = protocol >= OLDER
    person = Person({"cabin": "F", "meals": ["rice"] if has_pickers else '["rice"]'})
    agent = task_agent(model, tools=[request_input])
    async with connect(agent, protocol=protocol, on_form=person) as client:
        await start(client)
    assert responses(model.requests[-1]) == [{"cabin": "F", "meals": ["rice"]}]
    shown = person.forms[0].schema["properties"]
    if has_pickers:
        assert shown == fields | {"meals": {"type": "array", "items": meals}}
    else:
        assert (shown["cabin"]["enum"], shown["meals"]["type"]) == (["Y", "F"], "string")


async def test_a_no_in_a_form_is_a_refusal(protocol):
    bookings = Bookings()
    async with connect(
        bookings.agent, protocol=protocol, on_form=Person({"approved": False})
    ) as client:
        assert "rejected" in (await start(client))["output"]["result"]
    assert bookings.made == []


@pytest.mark.parametrize("reply", [None, {}, {"approved": "true"}, {"approved": 1}], ids=repr)
async def test_a_dismissed_form_approves_nothing_and_is_offered_again(protocol, reply):
    bookings, person = Bookings(), Person(reply, {"approved": True})
    async with connect(bookings.agent, protocol=protocol, on_form=person) as client:
        asked = await start(client)
        assert (asked["status"], bookings.made, len(person.forms)) == ("input_required", [], 1)
        assert (await client.call("wait_task", task_id=asked["task_id"]))["status"] == "completed"
    assert bookings.made == ["12A"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_cancelled_form_is_no_answer_whatever_it_holds(mode):
    async def cancel(context, params):
        return types.ElicitResult(action="cancel", content={"approved": True})

    bookings = Bookings()
    async with (
        connect(bookings.agent) as client,
        Client(client.server.mcp, mode=mode, elicitation_callback=cancel) as other,
    ):
        result = await other.call_tool("request_task_worker", {"goal": "Book."})
    assert (result.structured_content["status"], bookings.made) == ("input_required", [])


async def test_a_client_that_only_opens_urls_gets_no_form():
    async def unexpected(context, params):
        raise AssertionError("got a form")

    urls = types.ElicitationCapability(url=types.UrlElicitationCapability())
    async with (
        connect(Bookings().agent) as client,
        Client(
            client.server.mcp, elicitation_callback=unexpected, elicitation_capabilities=urls
        ) as other,
    ):
        result = await other.call_tool("request_task_worker", {"goal": "Book."})
    assert result.structured_content["status"] == "input_required"


async def test_after_eight_forms_a_call_returns_the_plain_result(protocol):
    person = Person(*[{"answer": "More."}] * 9)
    model = ScriptedModel(*["And?"] * 9, finish(result="Done."))
    async with connect(task_agent(model), protocol=protocol, on_form=person) as client:
        asked = await start(client)
        assert (asked["status"], len(person.forms)) == ("input_required", 8)
        assert (await client.call("wait_task", task_id=asked["task_id"]))["status"] == "completed"


@pytest.mark.parametrize("older", ["2025-06-18", OLDER])
async def test_a_slow_answer_still_counts_and_no_second_form_opens(older):
    bookings, gate = Bookings(), Gate()
    person = Person(gate.before({"approved": True}))
    async with connect(bookings.agent, protocol=older, on_form=person, wait=0.3) as client:
        asked = await client.settle(await start(client))
        again = await client.call("wait_task", task_id=asked["task_id"])
        assert (asked["status"], again["status"]) == ("input_required", "input_required")
        assert (len(person.forms), bookings.made) == (1, [])
        gate.opened.set()
        assert await status_becomes(client, "completed") == asked["task_id"]
    assert bookings.made == ["12A"]


async def test_once_a_form_went_unanswered_later_calls_do_not_wait_for_theirs():
    async def answer_soon(form):
        await anyio.sleep(0.2)
        return {"approved": True}

    person = Person(Gate().before(None), answer_soon)
    async with connect(Bookings().agent, protocol=OLDER, on_form=person, wait=1) as client:
        await client.settle(await start(client, "First."))
        second = await start(client, "Second.")  # Had it waited, it would have had its answer.
        assert second["status"] == "input_required"
        assert await status_becomes(client, "completed") == second["task_id"]


async def test_an_answer_from_elsewhere_ends_the_wait_and_withdraws_the_form():
    withdrawn, bookings = anyio.Event(), Bookings()

    async def approve_at_a_terminal(form):
        store = client.server.store
        task = await store.tasks.get(form.message.split()[-1])
        await store.record_answer(task, task.question.id, True, via="terminal")
        try:
            await anyio.sleep_forever()
        finally:
            withdrawn.set()

    async with connect(bookings.agent, protocol=OLDER, on_form=approve_at_a_terminal) as client:
        assert (await start(client))["status"] == "completed"
        await withdrawn.wait()
    assert bookings.made == ["12A"]


async def test_the_answering_retry_sent_twice_takes_effect_once():
    bookings = Bookings()
    async with connect(bookings.agent, on_form=Person()) as client:
        form = await raw_call(client)
        first, second = (
            await raw_call(client, answering=form),
            await raw_call(client, answering=form),
        )
        no = types.ElicitResult(action="accept", content={"approved": False})
        changed = await raw_call(client, answering=form, form=no)
    assert first.structured_content["status"] == "completed"
    assert second.structured_content == first.structured_content
    assert changed.is_error
    assert "already has an answer" in changed.content[0].text
    assert bookings.made == ["12A"]


async def test_a_form_can_be_answered_after_a_restart(store):
    bookings = Bookings()
    async with connect(bookings.agent, on_form=Person(), store=store) as client:
        form = await raw_call(client)
    async with connect(bookings.agent, on_form=Person(), store=store) as client:
        assert (await raw_call(client, answering=form)).structured_content["status"] == "completed"
    assert bookings.made == ["12A"]


async def test_a_made_up_form_state_approves_nothing():
    bookings = Bookings()
    async with connect(bookings.agent, on_form=Person(None)) as client:
        asked = await start(client)
        ids = {"task_id": asked["task_id"], "question_id": asked["question"]["id"]}
        state = json.dumps(ids | {"forms_shown": 1})
        with pytest.raises(MCPError, match="Invalid or expired requestState"):
            await client.mcp.call_tool(
                "request_task_worker",
                {"goal": "Do it."},
                input_responses={asked["question"]["id"]: YES},
                request_state=state,
            )
    assert bookings.made == []
