"""`teamport graph`."""

import click

from teamport.cli.options import TARGET_HELP
from teamport.cli.streams import claim_stdout


@click.command(epilog=TARGET_HELP)
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True)
def graph(targets: tuple[str, ...]) -> None:
    """Draw teams as a Mermaid flowchart.

    Solid arrows are calls and workflow edges, dotted ones are the transfers that the agents' flags
    allow, and thick ones have a handoff rule.
    """
    from teamport.cli.terminal import say
    from teamport.process.log import start_log

    stdout = claim_stdout()
    start_log()
    from teamport.adk import graphing
    from teamport.adk.loading import load_teams

    say(graphing.graph(load_teams(targets)), file=stdout)
