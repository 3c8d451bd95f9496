"""Searching a timetable, and booking its seats in a small database."""

import csv
import os
import secrets
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Any

from google.adk.tools import ToolContext
from google.genai import types
from platformdirs import user_data_path

with (Path(__file__).parent / "data" / "flights.csv").open(encoding="utf-8-sig") as file:
    TIMETABLE = {row["flight"]: row for row in csv.DictReader(file)}


def search_flights(origin: str, destination: str, day: str) -> dict[str, Any]:
    """List the flights with free seats between two cities on a day, given as YYYY-MM-DD."""
    if (when := _parse(day)) is None:
        return {"error": "Give the day as YYYY-MM-DD."}
    route = origin.strip().casefold(), destination.strip().casefold()
    with closing(_bookings()) as database:
        flights = [
            {"flight": number, "departs": row["departs"], "price_eur": int(row["price_eur"])}
            for number, row in TIMETABLE.items()
            if (row["origin"].casefold(), row["destination"].casefold()) == route
            and _has_a_seat(database, number, when)
        ]
    if flights:
        return {"flights": flights}
    routes = sorted({f"{row['origin']} to {row['destination']}" for row in TIMETABLE.values()})
    return {"flights": [], "routes": routes}


async def book_flight(
    flight: str, day: str, passenger: str, tool_context: ToolContext
) -> dict[str, Any]:
    """Book one seat on a flight, on a day given as YYYY-MM-DD, and save the ticket."""
    if (when := _parse(day)) is None:
        return {"error": "Give the day as YYYY-MM-DD."}
    reference = secrets.token_hex(3).upper()
    with closing(_bookings()) as database, database:
        database.execute("BEGIN IMMEDIATE")
        if flight not in TIMETABLE or not _has_a_seat(database, flight, when):
            return {"error": f"{flight} has no free seat on {day}. Search again."}
        database.execute(
            "INSERT INTO bookings VALUES (?, ?, ?, ?)", (reference, flight, str(when), passenger)
        )

    row = TIMETABLE[flight]
    ticket = (
        f"Booking {reference}, for {passenger}\n"
        f"{flight} from {row['origin']} to {row['destination']}, {when} at {row['departs']}\n"
        f"EUR {row['price_eur']}\n"
    )
    await tool_context.save_artifact(f"ticket-{reference}.txt", types.Part(text=ticket))
    return {
        "reference": reference,
        "flight": flight,
        "day": str(when),
        "departs": row["departs"],
        "passenger": passenger,
        "price_eur": int(row["price_eur"]),
    }


def _bookings() -> sqlite3.Connection:
    path = os.environ.get("TRAVEL_BOOKINGS") or (
        user_data_path("teamport-travel", appauthor=False) / "bookings.sqlite3"
    )
    Path(path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = sqlite3.connect(path)
    database.execute("CREATE TABLE IF NOT EXISTS bookings (reference, flight, day, passenger)")
    return database


def _has_a_seat(database: sqlite3.Connection, flight: str, day: date) -> bool:
    row = TIMETABLE[flight]
    [(taken,)] = database.execute(
        "SELECT count(*) FROM bookings WHERE flight = ? AND day = ?", (flight, str(day))
    )
    return str(day.isoweekday()) in row["weekdays"] and taken < int(row["seats"])


def _parse(day: str) -> date | None:
    try:
        return date.fromisoformat(day)
    except ValueError:
        return None
