"""Typical weather, from a table of seasons."""

import csv
from pathlib import Path
from typing import Any

SEASONS = ("winter", "spring", "summer", "autumn")

with (Path(__file__).parent / "data" / "climate.csv").open(encoding="utf-8-sig") as file:
    CLIMATE = {(row["city"].casefold(), row["season"]): row for row in csv.DictReader(file)}


def look_up_climate(city: str, month: int) -> dict[str, Any]:
    """Give a city's typical temperatures and rain in a month, from 1 to 12."""
    if not 1 <= month <= 12:
        return {"error": "Give the month as a number from 1 to 12."}
    row = CLIMATE.get((city.strip().casefold(), SEASONS[month % 12 // 3]))
    if row is None:
        cities = sorted({each["city"] for each in CLIMATE.values()})
        return {"error": f"There is no data for {city}.", "cities": cities}
    return {name: int(row[name]) for name in ("high_celsius", "low_celsius", "rainy_days_a_month")}
