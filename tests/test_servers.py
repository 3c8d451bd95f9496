"""The teams in `servers/`, with their real tools and data."""

import json
import shutil
import sys

import pytest
from helpers import ROOT, responses, serve

from teamport import TeamServer
from teamport.testing import ScriptedModel, call, connect, finish


@pytest.fixture(scope="module")
def server_teams():
    TeamServer(ROOT / "servers")
    roots = {name: sys.modules[name].root_agent for name in ("travel", "research")}
    return roots | {"support": sys.modules["support"].app}


async def test_the_weather_comes_from_the_climate_table(server_teams):
    def report(request):
        return {"known": True, "advice": "Sun hat."} | responses(request)[0]

    model = ScriptedModel(call("look_up_climate", city="lisbon", month=7), report)
    with model.standing_in(server_teams["travel"]):
        async with connect(server_teams["travel"]) as client:
            result = await client.call("weather_checker", city="Lisbon", day="2027-07-01")
    assert result["output"] == {
        "known": True,
        "high_celsius": 28,
        "low_celsius": 18,
        "advice": "Sun hat.",
    }


async def test_a_flight_sells_out(server_teams):
    trip = {"origin": "London", "destination": "Lisbon", "day": "2027-05-14"}

    def report(request):
        search, booking = responses(request)
        offered = " ".join(flight["flight"] for flight in search["flights"])
        return finish(booked="error" not in booking, summary=offered)

    steps = [
        call("search_flights", **trip),
        call("book_flight", flight="XA109", day=trip["day"], passenger="K"),
        report,
    ]
    with ScriptedModel(*steps * 3).standing_in(server_teams["travel"]):
        async with connect(
            server_teams["travel"], on_form=lambda form: {"approved": True}
        ) as client:
            results = [await client.call("request_task_flight_booker", **trip) for _ in range(3)]
            assert b"XA109 from London to Lisbon" in await client.read(
                results[0]["artifacts"][0]["uri"]
            )
    assert [(each["output"]["booked"], each["output"]["summary"]) for each in results] == [
        (True, "XA101 XA105 XA109"),
        (True, "XA101 XA105 XA109"),
        (False, "XA101 XA105"),
    ]


async def test_research_asks_searches_and_rejects_a_made_up_quote(server_teams):
    def findings(quote):
        return finish(
            topic="buses",
            findings=[{"claim": "Under target.", "note": "night-buses", "quote": quote}],
        )

    report = {
        "title": "Night buses",
        "text": "Under target [night-buses].",
        "sources": ["night-buses"],
    }
    model = ScriptedModel(
        planner=[{"topic": "buses", "questions": ["How busy are they?"]}],
        researcher=[
            "Day or night buses?",
            call("search_library", query='night "bus" passengers?'),
            call("read_note", note="night-buses"),
            findings("They were always full."),
            findings("410 passengers a night, against a target of 600"),
        ],
        writer=[report],
    )
    with model.standing_in(server_teams["research"]):
        async with connect(server_teams["research"]) as client:
            done = await client.answer(
                await client.call("request_task_research", topic="buses"), "Night."
            )
    assert done["output"] == report
    search, _, rejection = responses(model.requests[-2])
    assert search["matches"][0]["note"] == "night-buses"
    assert "does not contain this quote" in rejection["error"]


async def test_support_routes_isolates_and_hides_card_numbers(server_teams):
    def to(agent):
        return call("transfer_to_agent", agent_name=agent)

    model = ScriptedModel(
        support=[to("billing"), to("intake")],
        billing=[
            call("look_up_invoices", account="a-100"),
            lambda r: responses(r)[0]["invoices"][1]["note"],
        ],
        intake=["Since when?", to("diagnosis")],
        diagnosis=[call("search_known_faults", symptom="Slow wifi"), to("resolution")],
        resolution=["Choose the 5 GHz band."],
    )
    replies, conversation = [], None
    with model.standing_in(server_teams["support"]):
        async with connect(server_teams["support"]) as client:
            for message in ("Why 47 on card 4111 1111 1111 1111?", "Wifi is slow.", "Monday."):
                result = await client.call(
                    "chat_support", message=message, conversation_id=conversation
                )
                conversation = result["output"]["conversation_id"]
                replies.append((result["output"]["agent"], result["output"]["reply"]))
    assert replies == [
        ("billing", "Includes 12 for a replacement router cable"),
        ("intake", "Since when?"),
        ("resolution", "Choose the 5 GHz band."),
    ]
    assert ["4111" in str(request.contents) for request in model.requests] == [True] * 4 + [
        False
    ] * 5
    assert "Neighbouring networks" in json.dumps(responses(model.requests[-2]))


async def test_the_concierge_books_through_another_process_across_restarts(tmp_path):
    servers = shutil.copytree(ROOT / "servers", tmp_path / "servers")
    script = (ROOT / "src/teamport/demo/scripted.py").read_text().partition("[_team]")[0]
    with (servers / "travel/agent.py").open("a") as team:
        team.write(f"{script}\nScriptedModel.always(book).take_over(root_agent)")
    trip = {"origin": "London", "destination": "Rome", "day": "2027-05-14", "passenger": "K"}

    async with serve(servers / "concierge") as client:
        asked = await client.call("request_task_trip_booker", **trip)
    async with serve(servers / "concierge", on_form=lambda form: {"approved": True}) as client:
        done = await client.call("answer_task", **asked["next"]["arguments"], answer="XA201")
        assert done["output"]["ticket"]["flight"] == "XA201"
        assert b"London to Rome" in await client.read(done["artifacts"][0]["uri"])
