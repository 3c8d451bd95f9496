"""`teamport tasks`: the commands. They work on the store alone, and never load a team."""

from pathlib import Path
from typing import Any

import click

from teamport.cli.options import store_option

_task_id = click.argument("task_id")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
_STATUSES = ("working", "input_required", "completed", "failed", "cancelled")


@click.group()
def tasks() -> None:
    """List, inspect, answer and export stored tasks.

    An answer is recorded, and the task carries on when a server of its team next waits for it.
    """


@tasks.command("list")
@click.option("--status", type=click.Choice(_STATUSES), help="Only tasks in this state.")
@click.option("--team-id", envvar="TEAMPORT_TEAM_ID", help="Only this team's tasks.")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True, help="How many.")
@_json
@store_option
def list_(**options: Any) -> None:
    """List tasks, newest first."""
    _run("list", **options)


@tasks.command()
@_task_id
@_json
@store_option
def show(**options: Any) -> None:
    """Show one task: its arguments, result, usage and timeline."""
    _run("show", **options)


@tasks.command(context_settings={"ignore_unknown_options": True})  # An answer may be "-3".
@_task_id
@click.argument("answer", required=False)
@store_option
def answer(**options: Any) -> None:
    """Answer a task's question, with text or JSON. Without ANSWER, it asks."""
    _run("answer", **options)


@tasks.command()
@_task_id
@store_option
def approve(**options: Any) -> None:
    """Show a task's next action, and ask whether it may go ahead."""
    _run("approve", **options)


@tasks.command()
@_task_id
@store_option
def cancel(**options: Any) -> None:
    """Stop a task."""
    _run("cancel", **options)


@tasks.command()
@_task_id
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@store_option
def export(**options: Any) -> None:
    """Save a task's output and artifacts in FOLDER.

    By default, that is a folder named after the task.
    """
    _run("export", **options)


def _run(action: str, *, store: str | None, **options: Any) -> None:
    import anyio

    from teamport.cli.desk import Desk
    from teamport.settings import Settings
    from teamport.tasks.store import Store

    settings = Settings.read(**{"store": store} if store else {})
    if store and isinstance(settings.store, Path) and not settings.store.exists():
        # Opening it would make an empty store out of a typo.
        raise click.BadParameter(f"There is nothing at {settings.store}.", param_hint="--store")

    async def run() -> None:
        async with Store.open(settings.store) as opened:
            await getattr(Desk(opened), action)(**options)

    anyio.run(run)
