"""The travel team with a scripted model, which reads the tools' results as a real one would."""

import json
from typing import Any

from teamport.adk.loading import load_teams
from teamport.adk.scripted import Reply, ScriptedModel, call, finish
from teamport.demo import travel_folder


def book(request: Any) -> Reply:
    parts = [part for content in request.contents for part in content.parts]
    trip = json.loads(parts[0].text)
    results = {
        p.function_response.name: p.function_response.response for p in parts if p.function_response
    }

    if "search_flights" not in results:
        route = {name: trip[name] for name in ("origin", "destination", "day")}
        return call("search_flights", **route)
    flights = results["search_flights"]["flights"]
    if parts[-1].function_response and len(results) == 1:
        offers = "".join(
            f"\n  {f['flight']} at {f['departs']}, EUR {f['price_eur']}" for f in flights
        )
        return f"Which flight would you like?{offers}"
    if "book_flight" not in results:
        wish = parts[-1].text.upper()
        named = [each for each in flights if each["flight"] in wish or each["departs"] in wish]
        chosen = min(named or flights, key=lambda each: each["price_eur"])
        return call(
            "book_flight", flight=chosen["flight"], day=trip["day"], passenger=trip["passenger"]
        )
    if "error" in (booking := results["book_flight"]):
        return finish(booked=False, summary="You did not approve, so nothing was booked.")
    output = {"booked": True, "summary": f"Booked on {booking['flight']}.", "ticket": booking}
    if "finish_task" not in results:  # A slip that real models make, to show it being caught.
        output["ticket"] = booking | {"price_eur": f"about {booking['price_eur']} euros"}
    return finish(**output)


[_team] = load_teams([str(travel_folder())])
root_agent = _team.root
ScriptedModel.always(book).take_over(root_agent)
