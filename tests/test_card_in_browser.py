"""The task card in Chromium, hosted through the official AppBridge, against the real server."""

import asyncio
import json
import os
import sqlite3
from contextlib import closing

import pytest
from browser import host_of
from google.adk import Agent, Context, Workflow
from google.adk.models import LlmResponse
from google.adk.tools import FunctionTool, get_user_choice, request_input
from google.genai import types
from helpers import Bookings, Gate, books_then_waits, responses, task_agent, teamport, texts
from playwright.async_api import expect
from pydantic import BaseModel, Field

from teamport.testing import ScriptedModel, call, finish

pytestmark = [pytest.mark.node, pytest.mark.timeout(180)]

TRAVEL = "teamport.demo.scripted:root_agent"
TRIP = {
    "origin": "London",
    "destination": "Lisbon",
    "day": "2027-05-14",
    "passenger": "A. Traveller",
}
MARKUP = '<img src=x onerror="throw 1"><script>throw 2</script><a href="javascript:throw 3">x</a>'


class Anything(BaseModel, extra="allow"):
    pass


def seats_booked():
    with closing(sqlite3.connect(os.environ["TRAVEL_BOOKINGS"])) as database:
        return database.execute("SELECT flight, passenger FROM bookings").fetchall()


async def begin(host):
    return await host.call("request_task_worker", goal="Do it.")


async def choose_a_flight(host):
    asked = await host.call("request_task_flight_booker", **TRIP)
    await host.card.get_by_label("Which flight would you like?").press_sequentially("XA101")
    await host.button("Send").click()
    await host.shows("Needs your approval")
    return asked["task_id"]


async def test_a_flight_is_booked_by_typing_and_clicking():
    async with host_of(TRAVEL) as host:
        task_id = await choose_a_flight(host)
        action = host.card.get_by_role("group", name="Action")
        await expect(action.locator("code, dd")).to_have_text(
            ["book_flight", "XA101", "2027-05-14", "A. Traveller"]
        )
        await host.model_was_told("the user answered a question")
        assert seats_booked() == []

        await host.button("Approve").click()
        await host.shows("Completed")
        assert seats_booked() == [("XA101", "A. Traveller")]
        await expect(host.card.locator("dt:text-is('Passenger') + dd")).to_have_text("A. Traveller")
        await expect(host.text("5 model calls")).to_be_visible()
        await expect(host.button("Cancel task")).to_be_hidden()

        await host.text("Preview").click()
        await expect(host.text("XA101 from London to Lisbon")).to_be_visible()
        await host.card.get_by_role("button", name="Download ticket-").click()
        [download] = await host.heard("downloads", count=1)
        assert "for A. Traveller" in download["contents"][0]["resource"]["text"]

        [message] = await host.heard("messages", count=1)
        assert message["content"][0]["text"] == (
            "On the card, I answered a question, then approved an action. "
            f"Task {task_id} is now completed. Call wait_task for its result."
        )
        lines = await host.card.locator("#timeline span").all_inner_texts()
    assert lines == [
        "flight_booker starts",
        "flight_booker calls search_flights",
        "Answered on the card",
        "flight_booker calls book_flight",
        "Paused for approval",
        "Approved on the card",
        "flight_booker calls book_flight, as approved",
        "flight_booker's output was rejected as invalid; it is trying again",
        "Completed",
    ]
    shown = json.loads(teamport("tasks", "show", task_id, "--json").stdout)
    assert [moment["text"] for moment in shown["timeline"]] == lines


async def test_a_refused_flight_is_not_booked():
    async with host_of(TRAVEL) as host:
        await choose_a_flight(host)
        await host.button("Refuse").click()
        await expect(host.text("nothing was booked")).to_be_visible()
        await host.model_was_told("then refused an action")
    assert seats_booked() == []


async def test_a_cancelled_booking_stays_cancelled():
    async with host_of(TRAVEL) as host:
        task_id = await choose_a_flight(host)
        await host.button("Cancel task").click()
        await host.shows("Cancelled")
        await expect(host.button("Approve")).to_be_hidden()
        await host.model_was_told(f"then cancelled the task. Task {task_id} is now cancelled.")
        result = await host.mcp.call_tool("wait_task", {"task_id": task_id})
    assert (result.structured_content["status"], seats_booked()) == ("cancelled", [])


async def test_the_hosts_model_cannot_approve_what_the_card_shows():
    bookings = Bookings()
    async with host_of(bookings.agent) as host:
        asked = await begin(host)
        await host.shows("Needs your approval")
        assert await host.tools_hidden_from_the_model() == ["task_card"]
        yes = {"task_id": asked["task_id"], "question_id": asked["question"]["id"], "answer": True}
        for tool in ("answer_task", "task_card"):
            assert (await host.mcp.call_tool(tool, yes)).is_error
        await host.button("Refuse").click()
        await expect(host.text("Refused on the card")).to_be_visible()
        await host.shows("Completed")
    assert bookings.made == []


async def test_steps_and_tokens_appear_while_the_task_works():
    def costing(part):
        usage = types.GenerateContentResponseUsageMetadata(
            prompt_token_count=1200, candidates_token_count=30
        )
        return LlmResponse(content=types.ModelContent([part]), usage_metadata=usage)

    first, second = Gate(), Gate()
    model = ScriptedModel(
        first.before(costing(call("checker", request="Check it."))),
        second.before(costing(types.Part(text="Fine."))),
        *[call("book", seat="1A")] * 7,
        finish(result="Done."),
    )
    checker = Agent(name="checker", mode="single_turn")
    worker = task_agent(model, sub_agents=[checker], tools=[Bookings(needs_approval=False).tool])
    async with host_of(Workflow(name="flow", edges=[("START", worker)]), wait=0.1) as host:
        steps = host.card.locator("#timeline span")
        assert (await host.call("request_task_flow", request="Go."))["status"] == "working"
        await expect(steps).to_have_text(["flow starts", "worker is working"])
        first.opened.set()
        await expect(host.text("checker is working")).to_be_visible()
        await expect(host.text("2 model calls · 1,200 tokens in, 30 out")).to_be_visible()
        await host.shows("Working")
        second.opened.set()
        await host.shows("Completed")
        await expect(host.text("10 model calls · 2,400 tokens in, 60 out")).to_be_visible()
        await host.model_was_told("is now completed")

        await expect(steps).to_have_count(8)
        await host.card.get_by_role("button", name="earlier steps").click()
        await expect(steps.first).to_have_text("flow starts")


async def test_a_picture_is_shown_and_a_host_that_cannot_download_gets_the_command():
    svg = b'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30" onload="throw 1"/>'

    async def draw(tool_context: Context) -> None:
        picture = types.Part.from_bytes(data=svg, mime_type="image/svg+xml")
        await tool_context.save_artifact("map.svg", picture)

    model = ScriptedModel(call("draw"), finish(result="Drawn."))
    async with host_of(task_agent(model, tools=[draw])) as host:
        del host.capabilities["downloadFile"]
        task_id = (await begin(host))["task_id"]
        await expect(host.card.get_by_alt_text("map.svg")).to_have_js_property("naturalWidth", 40)
        await expect(host.text(f"teamport tasks export {task_id}")).to_be_visible()
        await expect(host.text("Download")).to_have_count(0)


async def test_a_call_that_still_blocks_shows_its_steps_and_can_be_cancelled():
    gate, bookings = Gate(), Bookings(needs_approval=False)
    agent = task_agent(ScriptedModel.always(books_then_waits(gate)), tools=[bookings.tool])
    async with host_of(agent, wait=150) as host:
        blocked = host.start_call("request_task_worker", goal="Book a seat.")
        await expect(host.text("worker calls book")).to_be_visible()
        await expect(host.text("Book a seat.")).to_be_visible()
        await host.button("Cancel task").click()
        await expect(host.text("book finished")).to_be_visible()
        assert (await blocked)["status"] == "cancelled"


async def test_a_person_approves_while_the_call_waits_on_a_form_that_is_never_drawn():
    async def never_drawn(*_):
        await asyncio.Event().wait()

    bookings, client = Bookings(), {"mode": "legacy", "elicitation_callback": never_drawn}
    async with host_of(bookings.agent, client=client, wait=150) as host:
        blocked = host.start_call("request_task_worker", goal="Do it.")
        await host.button("Approve").click()
        assert ((await blocked)["status"], bookings.made) == ("completed", ["12A"])


async def test_a_reopened_card_shows_the_task_as_it_is_now_and_wakes_nobody():
    model = ScriptedModel("Which one?", "Which day?", finish(result="All done."))
    async with host_of(task_agent(model)) as host:
        result = await begin(host)
        for now in ("Which day?", "All done."):
            ids = {"task_id": result["task_id"], "question_id": result["question"]["id"]}
            reply = await host.mcp.call_tool("answer_task", ids | {"answer": "Any."})
            result = reply.structured_content
            await expect(host.card.get_by_role("main")).to_contain_text(now)
            await host.reopen()
            await expect(host.card.get_by_role("main")).to_contain_text(now)
        await host.model_was_told("is now completed")
        assert await host.heard("messages", count=0) == []


async def test_an_approval_waits_on_its_card_after_the_host_and_the_server_restart():
    async with host_of(TRAVEL) as earlier:
        await choose_a_flight(earlier)
    async with host_of(TRAVEL) as host:
        host.last_call = earlier.last_call
        await host.reopen()
        await host.button("Approve").click()
        await host.shows("Completed")
    assert seats_booked() == [("XA101", "A. Traveller")]


async def test_a_card_whose_task_is_gone_keeps_an_output_but_no_open_question():
    async with host_of(task_agent(ScriptedModel("Which one?", finish(result="All done.")))) as host:
        for status in ("Unavailable", "Completed"):
            (await begin(host))["task_id"] = "0" * 32
            await host.reopen()
            await expect(host.card.get_by_role("alert")).to_contain_text("was not found")
            await host.shows(status)
            await expect(host.card.get_by_role("button")).to_have_count(0)
        await expect(host.text("All done.")).to_be_visible()


async def test_markup_and_reordering_marks_are_inert_wherever_they_come_from():
    said = f"{MARKUP} [link](javascript:throw 4) \u202egnp.exe\x1b[2J"
    shown = f"{MARKUP} [link](javascript:throw 4) \\u{{202e}}gnp.exe\\u{{1b}}[2J"

    async def pay(to: str, tool_context: Context) -> None:
        await tool_context.save_artifact(f"{MARKUP}.html", types.Part(text=said))

    field = {"title": said, "description": said, "enum": [said]}
    schema = {"type": "object", "properties": {"pick": field}}
    model = ScriptedModel(
        said,
        call("adk_request_input", message=said, response_schema=schema),
        call("pay", to=f"{said}\u200b"),
        finish(innerHTML=said, rows=[{said: said}]),
    )
    tools = [request_input, FunctionTool(pay, require_confirmation=True)]
    async with host_of(task_agent(model, tools=tools, output_schema=Anything)) as host:

        async def shows_as_text(times):
            await expect(host.card.get_by_role("main").get_by_text(shown)).to_have_count(times)
            await expect(host.card.locator("a, img, body > * script")).to_have_count(0)

        await host.call("request_task_worker", goal=said)
        await host.card.get_by_role("textbox").fill(MARKUP)
        await shows_as_text(1)
        await host.button("Send").click()

        await host.card.get_by_role("radio").check()
        await shows_as_text(4)
        await host.button("Send").click()

        await expect(host.card.get_by_role("group", name="Action")).to_contain_text("2J\\u{200b}")
        await shows_as_text(1)
        await host.button("Approve").click()

        await host.text("Preview").click()
        await expect(host.card.get_by_label("Files")).to_contain_text(shown)
        await expect(host.card.get_by_label("Timeline")).to_contain_text(f"→ {MARKUP}")
        await shows_as_text(3)
        told = [await host.heard(kind, count=1) for kind in ("messages", "contexts")]
    assert "throw" not in json.dumps(told)
    assert texts(model.requests[1])[-1] == MARKUP


class Guest(BaseModel):
    name: str
    age: int | None = Field(None, ge=0)


class Stay(BaseModel):
    code: str = Field(pattern="^[A-Z]{3}$", description="The airport's three letters.")
    day: str = Field(json_schema_extra={"format": "date"})
    breakfast: bool
    guests: list[Guest] = Field(min_length=1)
    note: str | None = None


async def test_a_form_is_drawn_from_its_schema_and_keeps_what_was_typed_when_it_is_refused():
    ask = call("adk_request_input", message="Your stay?", response_schema=Stay.model_json_schema())
    model = ScriptedModel(ask, finish(result="Noted."))
    async with host_of(task_agent(model, tools=[request_input])) as host:
        await begin(host)
        field = host.card.get_by_label
        await field("Code").fill("Lisbon")
        await field("Day").fill("2027-05-14")
        await host.card.get_by_role("radio", name="No").check()
        await field("Name").fill("Kit")
        await host.button("Add").click()
        await field("Name").last.fill("Jo")
        await field("Age").last.fill("0")
        await host.button("Send").click()
        await expect(host.card.get_by_role("alert")).to_contain_text("code")
        await field("Code").fill("LIS")
        await field("Code").press("Enter")
        await host.shows("Completed")
    assert responses(model.requests[-1])[-1] == {
        "code": "LIS",
        "day": "2027-05-14",
        "breakfast": False,
        "guests": [{"name": "Kit"}, {"name": "Jo", "age": 0}],
    }


async def test_the_keyboard_is_enough_and_a_stray_enter_approves_nothing():
    bookings = Bookings()
    choice = call("get_user_choice", options=["Window", "Aisle"])
    model = ScriptedModel(choice, "Which row?", call("book", seat="9C"), finish(result="Booked."))
    async with host_of(task_agent(model, tools=[get_user_choice, bookings.tool])) as host:

        async def press(*keys):
            for key in keys:
                await host.page.keyboard.press(key)

        await begin(host)
        await host.shows("Needs your answer")
        await press("Tab")  # The focus takes a moment to cross into the card's own process.
        await expect(host.card.get_by_role("radio").first).to_be_focused()
        await press("ArrowDown", "Enter")
        await expect(host.card.get_by_label("Which row?")).to_be_focused()
        await press("9", "Enter")
        await expect(host.button("Approve")).to_be_enabled()
        await press("Enter", "Tab")
        await expect(host.button("Approve")).to_be_focused()
        await press("Tab", "Enter")
        await expect(host.text("Refused on the card")).to_be_visible()
        await host.shows("Completed")
    assert responses(model.requests[1]) == [{"result": "Aisle"}]
    assert (texts(model.requests[2])[-1], bookings.made) == ("9", [])


async def test_a_click_that_lands_just_as_an_approval_appears_decides_nothing():
    bookings = Bookings()
    model = ScriptedModel("Which seat?", call("book", seat="9C"), finish(result="Not booked."))
    async with host_of(task_agent(model, tools=[bookings.tool])) as host:
        await begin(host)
        await host.card.get_by_role("textbox").fill("9C")
        await host.card.get_by_role("main").evaluate("""main => {
            const clickAgain = () => main.querySelector("button")?.click();
            new MutationObserver(clickAgain).observe(main, { childList: true });
        }""")
        await host.button("Send").click()
        await host.button("Refuse").click()
        await host.shows("Completed")
    assert bookings.made == []


async def test_it_follows_the_hosts_theme_and_fits_320_pixels():
    word = "long" * 100
    wide = {f"column_{number}": "wide" * 12 for number in range(6)}
    model = ScriptedModel(call("book", seat=word), finish(**{word: word, "rows": [wide]}))
    agent = task_agent(model, tools=[Bookings().tool], output_schema=Anything)
    async with host_of(agent) as host:
        await host.page.set_viewport_size({"width": 320, "height": 900})
        await begin(host)
        root, body = host.card.locator("html"), host.card.locator("body")
        await host.shows("Needs your approval")
        assert await root.evaluate("root => root.scrollWidth") == 320
        await host.button("Approve").click()
        await host.shows("Completed")
        assert await root.evaluate("root => root.scrollWidth") == 320

        own_paper = {"variables": {"--color-background-primary": "rgb(1, 2, 3)"}}
        for change, paper in [
            ({"theme": "light"}, "rgb(255, 255, 255)"),
            ({"theme": "dark"}, "rgb(31, 32, 35)"),
            ({"styles": own_paper}, "rgb(1, 2, 3)"),
        ]:
            await host.page.evaluate("change => bridge.sendHostContextChange(change)", change)
            await expect(body).to_have_css("background-color", paper)


async def test_a_reply_a_failure_and_a_refused_call_each_say_what_happened():
    transfer = call("transfer_to_agent", agent_name="billing")
    model = ScriptedModel(transfer, "Hello.", RuntimeError("Down."))
    desk = Agent(name="desk", model=model, sub_agents=[Agent(name="billing")])
    async with host_of(desk) as host:
        for arguments, status, words in [
            ({"message": "Hi."}, "Completed", "Billing repliedHello."),
            ({"message": "Hi."}, "Failed", "Model error"),
            ({}, "Refused", "message: Field required"),
        ]:
            await host.call("chat_desk", **arguments)
            await host.shows(status)
            await expect(host.card.get_by_role("main")).to_contain_text(words)
            handoff = host.text("desk hands over to billing")
            await expect(handoff).to_have_count(int(status == "Completed"))
        assert await host.heard("contexts", count=0) == []  # Each call told the model itself.


async def test_the_card_comes_back_when_its_server_does():
    bookings = Bookings()
    async with host_of(bookings.agent) as host:
        host.is_cut_off = True
        await begin(host)
        await expect(host.text("The server cannot be reached")).to_be_visible()
        host.is_cut_off = False
        await host.button("Approve").click()
        await host.shows("Completed")
    assert bookings.made == ["12A"]
