"""`teamport call` and `teamport demo`."""

import json
import shlex
import sys
from typing import Any

import click

from teamport.cli.options import TARGET_HELP, ServerCommand, given
from teamport.cli.streams import claim_stdout

_EXIT_CODES = {"failed": 1, "cancelled": 1, "input_required": 3}


@click.command(cls=ServerCommand, epilog=TARGET_HELP)
@click.argument("target")
@click.argument("tool")
@click.option("--args", "arguments", default="{}", metavar="JSON", help="The arguments, or @FILE.")
def call(target: str, tool: str, arguments: str, **options: Any) -> None:
    """Call one tool, and answer its questions here.

    Prints the result as JSON. Exits with 1 if the task failed, and with 3 if it still waits.
    """
    import anyio

    from teamport.cli.conversation import call_in_memory, parse_arguments
    from teamport.cli.terminal import say, say_json
    from teamport.process.log import start_log

    parsed = parse_arguments(arguments)
    stdout = claim_stdout()
    start_log()
    from teamport.team_server import TeamServer

    server = TeamServer(target, **given(options))
    if tool not in (names := [each["name"] for each in server.tools()]):
        raise click.BadParameter(f"{tool!r} is not one of: {', '.join(names)}.", param_hint="TOOL")
    result = anyio.run(call_in_memory, server, tool, parsed)
    say_json(result, file=stdout)
    if result.get("status") == "input_required":
        waiting = json.dumps({"task_id": result["task_id"]})
        command = shlex.join(["teamport", "call", target, "wait_task", "--args", waiting])
        same = ", with the same options" if given(options) else ""
        say(f"The task still waits. To carry on at a terminal{same}: {command}", file=sys.stderr)
    sys.exit(_EXIT_CODES.get(result.get("status", ""), 0))


@click.command()
@click.option("--model", help="A real model, as ADK names it. By default, a scripted one.")
def demo(model: str | None) -> None:
    """Walk through a booking, with no key and no set-up."""
    import anyio

    from teamport.cli.walkthrough import check_model, walk_through

    if model:
        check_model(model)
    result = anyio.run(walk_through, model)
    sys.exit(_EXIT_CODES.get(result["status"], 0))
