"""The demo: a real server and a real client, over stdio, book a flight."""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from teamport.cli.conversation import Conversation
from teamport.cli.terminal import fill_form, is_approval, say, say_json
from teamport.client.connecting import Command, client_for
from teamport.client.tools import ToolClient, ungrouped
from teamport.core.errors import SetupError
from teamport.core.shapes import JsonObject
from teamport.demo import travel_folder

_TOOL = "request_task_flight_booker"
_LIMIT = ("--max-model-calls", "20")  # A real model could go on asking, at its user's expense.
_TRIP = {
    "origin": "London",
    "destination": "Lisbon",
    "day": "2027-05-14",
    "passenger": "A. Traveller",
}


async def walk_through(model: str | None) -> JsonObject:
    if model:
        say(f"The model is {model}. The flights are sample data, so nothing is really booked.")
    else:
        say("The model is scripted, so this needs no key. For a real one, add --model NAME.")
        say("The server, the client, ADK and the team's tools are real. The flights are samples.")
    conversation = Conversation(fill_form if sys.stdin.isatty() else _answer_for_the_user)

    with TemporaryDirectory(prefix="teamport-demo-") as scratch:
        target = str(travel_folder()) if model else "teamport.demo.scripted:root_agent"
        server = Command(
            [sys.executable, "-m", "teamport", "serve", target, "--store", scratch, *_LIMIT],
            {name: value for name, value in os.environ.items() if not name.startswith("TEAMPORT_")}
            | {"TRAVEL_BOOKINGS": str(Path(scratch, "bookings.sqlite3"))}
            | ({"TEAM_MODEL": model} if model else {}),
        )
        say("\nStarting `teamport serve` on the travel team...", bold=True)
        async with ungrouped(client_for(server, on_form=conversation.on_form)) as mcp:
            say(f"Its tools: {', '.join(tool.name for tool in (await mcp.list_tools()).tools)}")
            say(f"\nCalling {_TOOL} {json.dumps(_TRIP)}", bold=True)
            client = ToolClient(mcp)
            result = await conversation.hold(client, _TOOL, _TRIP)
            say("\nThe result:", bold=True)
            say_json(result)
            for artifact in result.get("artifacts", ()):
                say(f"\n{artifact['name']}, read as an MCP resource:", bold=True)
                say((await client.read(artifact["uri"])).decode())
    if result["status"] == "completed":
        say("Next, serve a team of your own: teamport serve path/to/team")
    return result


def check_model(model: str) -> None:
    """Raises `SetupError` if its key or its package is missing."""
    from teamport.team_server import TeamServer

    os.environ["TEAM_MODEL"] = model
    for finding in TeamServer(travel_folder(), only=[], exclude=[]).check():
        if finding.level == "error":
            # The demo's team may lie in site-packages, which is no place for a key.
            remedy = "Export it in this shell." if ".env" in finding.remedy else finding.remedy
            raise SetupError(f"The demo's team cannot use {model}. {finding.problem} {remedy}")


def _answer_for_the_user(message: str, schema: JsonObject) -> JsonObject:
    say(f"\n{message}", bold=True)
    filled = {"approved": True} if is_approval(schema) else {"answer": "The cheapest, please."}
    say(f"No terminal here, so the demo answers: {json.dumps(filled)}")
    return filled
