"""The desk's records: invoices, and known faults with their fixes."""

import csv
import re
from pathlib import Path
from typing import Any


def _table(name: str) -> list[dict[str, str]]:
    with (Path(__file__).parent / "data" / name).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


INVOICES, FAULTS = _table("invoices.csv"), _table("faults.csv")


def look_up_invoices(account: str) -> dict[str, Any]:
    """List the invoices of an account, whose number looks like A-100."""
    invoices = [row for row in INVOICES if row["account"] == account.strip().upper()]
    return {"invoices": invoices} if invoices else {"error": f"There is no account {account}."}


def search_known_faults(symptom: str) -> dict[str, Any]:
    """Find the known faults that best match a symptom, with their causes and fixes."""

    def overlap(fault: dict[str, str]) -> int:
        return len(_words(symptom) & _words(fault["symptom"]))

    return {"faults": sorted(filter(overlap, FAULTS), key=overlap, reverse=True)[:2]}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", text.casefold())) - {"the", "and"}
