"""The teams in `servers/`, with their real tools and data."""

import sys

import pytest
from support import ROOT, responses

from teamport import TeamServer
from teamport.testing import ScriptedModel, call, connect, finish


@pytest.fixture(scope="module")
def server_teams():
    TeamServer(ROOT / "servers")
    return {name: sys.modules[name].root_agent for name in ("travel", "research")}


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
