"""`teamport serve` and `teamport tools`."""

from typing import Any

import click

from teamport.cli.options import TARGET_HELP, ServerCommand, given
from teamport.cli.streams import claim_stdout, start_log

_targets = click.argument("targets", metavar="TARGET...", nargs=-1, required=True)


@click.command(cls=ServerCommand, epilog=TARGET_HELP)
@_targets
def serve(targets: tuple[str, ...], **options: Any) -> None:
    """Serve teams to an MCP host, over standard input and output."""
    from teamport.server.stdio import Wire

    wire = Wire.claim()  # Before the team is imported, since it may print.
    start_log()
    from teamport.team_server import TeamServer

    TeamServer(*targets, **given(options)).run(wire=wire)


@click.command(cls=ServerCommand, epilog=TARGET_HELP)
@_targets
@click.option("--json", "as_json", is_flag=True, help="Print the definitions, as MCP sends them.")
def tools(targets: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Show the tools that a host would see."""
    from teamport.cli.terminal import say_json, say_table
    from teamport.team_server import TeamServer

    stdout = claim_stdout()
    start_log()
    listed = TeamServer(*targets, **given(options)).tools()
    if as_json:
        say_json({"tools": listed}, file=stdout)
    else:
        rows = [
            (each["name"], _arguments(each["inputSchema"]), each["description"]) for each in listed
        ]
        say_table(("Tool", "Arguments", "Description"), rows, file=stdout)


def _arguments(schema: dict[str, Any]) -> str:
    required = schema.get("required", ())
    return ", ".join(n if n in required else f"[{n}]" for n in schema.get("properties", ()))
