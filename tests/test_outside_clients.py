"""Clients that we did not write, against the real process."""

import json
import os
import subprocess
import sys

import pytest
from helpers import ROOT, TEAMPORT

pytestmark = pytest.mark.node

FOREIGN = ROOT / "tests" / "foreign"
TRIP = json.dumps(
    {"origin": "London", "destination": "Lisbon", "day": "2027-05-14", "passenger": "K"}
)


def run(*command, **variables):
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | variables, timeout=80
    )


@pytest.mark.parametrize(
    ("client", "proof"),
    [
        (["node", FOREIGN / "book.mjs", "1"], ""),
        (["node", FOREIGN / "book.mjs", "2"], '"protocol":"2026-07-28"'),
        ([sys.executable, FOREIGN / "book.py"], '"sdk": "1.30.'),
    ],
    ids=["TypeScript 1", "TypeScript 2", "Python 1"],
)
def test_a_client_books_with_a_question_and_an_approval(client, proof):
    older_sdk = {"PYTHONPATH": str(FOREIGN / ".venv")} if client[0] != "node" else {}
    done = run(*client, TRIP, *TEAMPORT, "serve", "teamport.demo.scripted:root_agent", **older_sdk)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["asked"], report["result"]["output"]["ticket"]["flight"]) == (
        ["answer", "approved"],
        "XA101",
    )
    assert proof in done.stdout


@pytest.mark.parametrize(
    "target", [ROOT / "servers", FOREIGN / "awkward.py"], ids=["servers", "awkward"]
)
def test_the_inspectors_strict_lint_finds_nothing(target, tmp_path):
    entry = {
        "command": TEAMPORT[0],
        "args": [
            *TEAMPORT[1:],
            "serve",
            str(target),
            "--approvals",
            "host",
            "--store",
            str(tmp_path),
        ],
    }
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"team": entry}}))
    done = run(
        *(FOREIGN / "node_modules/.bin/mcp-inspector", "--cli", "--config", tmp_path / "mcp.json"),
        *("--server", "team", "--method", "tools/list", "--strict"),
        MCP_INSPECTOR_SECRET_STORE="memory",
        HOME=str(tmp_path),
    )
    findings = [line for line in done.stderr.splitlines() if not line.startswith("[mcp-inspector]")]
    assert (findings, done.returncode) == ([], 0)
    assert "approve_task" in done.stdout
