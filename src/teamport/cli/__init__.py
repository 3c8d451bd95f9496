"""The `teamport` command. Commands import what they need when they run, so that help is quick."""

from typing import Any

import click

from teamport.cli.calling import call, demo
from teamport.cli.graphing import graph
from teamport.cli.installing import bundle, install, uninstall
from teamport.cli.serving import check, serve, tools
from teamport.cli.tasks import tasks
from teamport.core.errors import TeamportError


class _Main(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TeamportError as error:
            from teamport.cli.terminal import inert

            raise click.ClickException(inert(str(error))) from None


@click.group(
    cls=_Main,
    commands=[demo, serve, tools, check, graph, call, tasks, install, uninstall, bundle],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="teamport")
def main() -> None:
    """Serve Google ADK agent teams as typed MCP tools."""
