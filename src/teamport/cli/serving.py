"""`teamport serve`, `tools` and `check`."""

import sys
from typing import Any

import click

from teamport.cli.options import TARGET_HELP, ServerCommand, given
from teamport.cli.streams import claim_stdout
from teamport.core.errors import TeamportError

_targets = click.argument("targets", metavar="TARGET...", nargs=-1, required=True)


@click.command(cls=ServerCommand, epilog=TARGET_HELP)
@_targets
def serve(targets: tuple[str, ...], **options: Any) -> None:
    """Serve teams to MCP hosts, over stdio or with --http.

    TEAMPORT_TOKENS=name:secret,... makes callers over HTTP send one of those bearer tokens.
    """
    from teamport.process.log import start_log
    from teamport.saved_catalog import SavedCatalog
    from teamport.server.early import EarlyAnswers
    from teamport.server.wire import Wire
    from teamport.settings import HttpSettings, Settings

    settings = Settings.read(**given(options))
    if not settings.http and (idle := given(options).keys() & HttpSettings.model_fields):
        raise click.UsageError(f"--{min(idle).replace('_', '-')} needs --http.")
    start_log(settings.log_format)
    if settings.http:
        from teamport.team_server import TeamServer

        TeamServer(*targets, **given(options)).run()
        return

    if sys.stdin.isatty():  # A person, who would otherwise see nothing happen.
        click.echo(
            "This waits for an MCP host on standard input; Ctrl-C stops it. To try a tool, use "
            "`teamport call`. To connect a host, use `teamport install`, or add --http.",
            err=True,
        )
    wire = Wire.claim()  # Before the team is imported, since it may print.
    saved = SavedCatalog(targets, settings)
    early = EarlyAnswers(wire, {} if settings.load_first else saved.read(), saved.write)
    try:
        from teamport.team_server import TeamServer

        TeamServer(*targets, **given(options)).run(wire=wire, early=early)
    except TeamportError:
        saved.discard()  # So that the next start shows its host the fault, not the tools.
        raise


@click.command(cls=ServerCommand, epilog=TARGET_HELP)
@_targets
@click.option("--json", "as_json", is_flag=True, help="Print the definitions, as MCP sends them.")
def tools(targets: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Show the tools that a host would see."""
    from teamport.cli.terminal import say_json, say_table
    from teamport.process.log import start_log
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


@click.command(cls=ServerCommand, epilog=TARGET_HELP)
@_targets
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
def check(targets: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Find what would go wrong, without calling a model.

    Exits with 1 if it finds an error.
    """
    from dataclasses import asdict

    from teamport.cli.terminal import say, say_json
    from teamport.core.errors import SetupError
    from teamport.core.findings import Finding
    from teamport.process.log import start_log
    from teamport.team_server import TeamServer

    stdout = claim_stdout()
    start_log()
    try:
        findings = TeamServer(*targets, **given(options)).check()
    except SetupError as error:
        findings = [
            Finding("the server", str(error), "Mend that first: it stops the server at start.")
        ]
    if as_json:
        say_json({"findings": list(map(asdict, findings))}, file=stdout)
    else:
        for each in findings:
            colour = "red" if each.level == "error" else "yellow"
            say(f"{each.level}: {each.subject}: {each.problem}", file=stdout, fg=colour)
            say(f"  {each.remedy}", file=stdout)
        if not findings:
            say("No problems found.", file=stdout)
    sys.exit(any(each.level == "error" for each in findings))
