"""The official conformance suite and the official tasks client, against the real process."""

import json
import re

import anyio
import pytest
import yaml
from helpers import ROOT
from over_http import ANN, serve_http
from test_outside_clients import TRIP

pytestmark = pytest.mark.node

FOREIGN = ROOT / "tests" / "foreign"
EXPECTED = FOREIGN / "conformance" / "expected-failures.yaml"


def checks_in(folder):
    """The statuses of each scenario's checks."""
    return {
        re.fullmatch(r"server-(.*)-\d{4}-\d\d-\d\dT.*", path.parent.name)[1]: [
            (check["id"], check["status"]) for check in json.loads(path.read_text())
        ]
        for path in folder.glob("*/checks.json")
    }


@pytest.mark.timeout(300)
@pytest.mark.parametrize(("revision", "scenarios"), [("2025-11-25", 33), ("2026-07-28", 50)])
async def test_the_suite_passes_but_for_what_is_listed(tmp_path, revision, scenarios):
    async with serve_http(FOREIGN / "conformance" / "team.py", "--wait", 1.5) as (_, url):
        suite = [FOREIGN / "node_modules/.bin/conformance", "server", "--url", url]
        options = ["--requirements", revision, "--expected-failures", EXPECTED, "-o", tmp_path]
        done = await anyio.run_process([*suite, *options], check=False)
    assert done.returncode == 0, done.stdout.decode()

    # Its exit code leaves out what a revision does not require, such as the tasks extension.
    ran, listed = checks_in(tmp_path), yaml.safe_load(EXPECTED.read_text())["server"]
    failed = {
        scenario if scenario in listed else f"{scenario}:{check}"
        for scenario, checks in ran.items()
        for check, status in checks
        if status in ("FAILURE", "WARNING")
    }
    assert failed == {entry for entry in listed if entry.partition(":")[0] in ran}
    assert len(ran) == scenarios


async def test_the_official_tasks_client_books_with_a_question_and_an_approval(monkeypatch):
    monkeypatch.setenv("TEAMPORT_TOKENS", f"ann:{ANN}")
    async with serve_http("teamport.demo.scripted:root_agent", "--wait", 0) as (_, url):
        done = await anyio.run_process(
            ["node", FOREIGN / "book_as_task.mjs", url, ANN, TRIP], check=False
        )
    assert done.returncode == 0, done.stderr.decode()
    report = json.loads(done.stdout)
    assert report["asked"] == ["answer by task-update", "approved by task-update"]
    assert report["result"]["output"]["ticket"]["flight"] == "XA101"
