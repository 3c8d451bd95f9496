"""`teamport install`, `teamport uninstall` and `teamport bundle`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from teamport.cli.options import TARGET_HELP, ServerCommand, given
from teamport.hosts.known import HOSTS, Host

_NAME = re.compile(r"[A-Za-z0-9_-]+")
_HOST_HELP = f"A HOST is one of: {', '.join(HOSTS)}."
_FILE = click.Path(dir_okay=False, path_type=Path)


def _check_name(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    if name is not None and not _NAME.fullmatch(name):
        raise click.BadParameter("Use only letters, digits, - and _, which every host takes.")
    return name


_host = click.argument("host_name", metavar="HOST", type=click.Choice(list(HOSTS)))
_name = click.option(
    "--name", callback=_check_name, help="The server's name in the host. By default, the team's."
)
_project = click.option("--project", is_flag=True, help="Use this folder's settings, not yours.")
_config = click.option("--config", "file", type=_FILE, help="Use this settings file.")
_dry_run = click.option("--dry-run", is_flag=True, help="Show the change, and make none.")


@click.command(cls=ServerCommand, epilog=f"{_HOST_HELP}\n\n{TARGET_HELP}")
@_host
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True)
@_name
@_project
@_config
@_dry_run
def install(
    host_name: str,
    targets: tuple[str, ...],
    name: str | None,
    project: bool,
    file: Path | None,
    dry_run: bool,
    **options: Any,
) -> None:
    """Add teams to a host's settings, once they are seen to start.

    The options of `teamport serve` that you give here go into the entry.
    """
    from teamport.cli.terminal import say
    from teamport.hosts.config import Config
    from teamport.hosts.launch import Source, entry_for

    host = HOSTS[host_name]
    file = _settings_file(host, file, project)
    sources = [Source.find(text) for text in targets]
    name = name or sources[0].name
    entry = entry_for(sources, given(options))
    config = Config(host, file)
    is_update = name in config.ours
    config.put(name, entry)
    if dry_run:
        say(f"Would {'update' if is_update else 'add'} '{name}' in {file}:\n")
        say(config.preview(name, entry).rstrip())
        return

    from teamport.hosts.trial import try_server

    say("Trying the server...", err=True, dim=True)
    tools = try_server(
        [entry["command"], *entry["args"]],
        entry.get("env", {}),
        remedy="Variables that the team needs belong in its .env.",
    )
    config = Config(host, file)  # Afresh, since a running host may have saved it meanwhile.
    config.put(name, entry)
    _say_saved(f"{'Updated' if is_update else 'Added'} '{name}' in {file}.", config.save())
    say(f"Restart {host.title} to get its tools: {', '.join(tools)}.")
    for warning in _limits_passed(host, name, tools, float(options["wait"] or 0)):
        say(warning, fg="yellow")
    for team in (team for source in sources for team in source.teams if not team.env_file):
        say(f"If its model needs a key, put that in {team.folder / '.env'}.")


@click.command(epilog=_HOST_HELP)
@_host
@click.argument("target", metavar="[NAME|TARGET]", required=False)
@_name
@_project
@_config
@_dry_run
def uninstall(
    host_name: str,
    target: str | None,
    name: str | None,
    project: bool,
    file: Path | None,
    dry_run: bool,
) -> None:
    """Remove a team from a host's settings. Its stored tasks stay."""
    from teamport.cli.terminal import say
    from teamport.hosts.config import Config
    from teamport.hosts.launch import Source

    host = HOSTS[host_name]
    config = Config(host, _settings_file(host, file, project))
    if target and not name:
        is_name = target in config.ours or _NAME.fullmatch(target)
        name = target if is_name else Source.find(target).name
    if not name:
        ours = ", ".join(config.ours) or "none"
        raise click.UsageError(f"Name the server. teamport's in {config.path}: {ours}.")
    config.drop(name)
    if dry_run:
        say(f"Would remove '{name}' from {config.path}.")
    else:
        _say_saved(f"Removed '{name}' from {config.path}.", config.save())


@click.command(cls=ServerCommand, epilog=TARGET_HELP)
@click.argument("target")
@click.option("-o", "--output", type=_FILE, help="The file to write. By default, NAME.mcpb.")
@_name
@click.option("--version", default="0.1.0", show_default=True, help="The bundle's version.")
@click.option("--author", default="Unknown", help="Who the host says that it is from.")
@click.option(
    "--key",
    "keys",
    metavar="VARIABLE",
    multiple=True,
    help="A model key that each user must give. By default, those in the team's .env.",
)
@click.option(
    "--include",
    "extras",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    multiple=True,
    help="A file or folder outside the team's own that it needs, such as a team that it mounts.",
)
def bundle(
    target: str,
    output: Path | None,
    name: str | None,
    version: str,
    author: str,
    keys: tuple[str, ...],
    extras: tuple[Path, ...],
    **options: Any,
) -> None:
    """Pack a team into a .mcpb file for Claude Desktop.

    It holds no .env: the host asks each user for those settings.
    """
    from teamport.cli.terminal import say
    from teamport.hosts.bundle import Bundle
    from teamport.hosts.launch import Source

    source = Source.find(target)
    name = name or source.name
    output = (output or Path(f"{name}.mcpb")).absolute()
    notes = Bundle(
        source=source,
        name=name,
        version=version,
        author=author,
        keys=keys,
        extras=extras,
        options=given(options),
    ).write(output)
    say("\n".join([*notes, f"Wrote {output}. Open it with Claude Desktop."]))


def _settings_file(host: Host, file: Path | None, in_project: bool) -> Path:
    if file and in_project:
        raise click.UsageError("--config and --project each choose the file. Give one of them.")
    return file.expanduser().absolute() if file else host.file(in_project=in_project)


def _say_saved(change: str, backup: Path | None) -> None:
    from teamport.cli.terminal import say

    say(f"{change} The file as it was is {backup}." if backup else change)


def _limits_passed(host: Host, name: str, tools: Iterable[str], wait_seconds: float) -> list[str]:
    warnings = [
        f"{host.title} may drop {tool}: with '{name}', its name is too long. Use a shorter --name."
        for tool in tools
        if len(name + tool) >= host.name_limit
    ]
    if wait_seconds >= host.call_limit_seconds:
        warnings.append(
            f"{host.title} gives up on a call after {host.call_limit_seconds} seconds. "
            "Use a shorter --wait."
        )
    return warnings
