"""Gives a command the server's options, made from `Settings` so that each is defined once."""

from typing import Any

import click

TARGET_HELP = (
    "A TARGET is an ADK agent folder, a folder of such folders, file.py[:name], module:name or a "
    "root_agent.yaml. PREFIX=TARGET puts PREFIX_ before its agents' names. "
    "Each option is also a variable: --team-id is TEAMPORT_TEAM_ID."
)

store_option = click.option(
    "--store", metavar="FOLDER", help="The folder that keeps tasks. By default, your data folder."
)


class ServerCommand(click.Command):
    """Adds the options on first use: they need pydantic, which `teamport --help` does not."""

    _has_options = False

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if not self._has_options:
            self._has_options = True
            self.params += _options()
        return super().get_params(ctx)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Only what was typed, so that the environment and the defaults supply the rest."""
    return {name: value for name, value in options.items() if value not in (None, ())}


def _options() -> list[click.Parameter]:
    from teamport.settings import Settings

    options: list[click.Parameter] = []
    for name, field in Settings.model_fields.items():
        default = field.default if isinstance(field.default, int | float | str) else None
        flag = f"--{name.replace('_', '-')}"
        if field.annotation is bool:
            options.append(click.Option([flag], is_flag=True, default=None, help=field.description))
            continue
        is_list = field.default == []
        options.append(
            click.Option(
                [flag],
                multiple=is_list,
                metavar="NAMES"
                if is_list
                else "N"
                if isinstance(default, int | float)
                else "VALUE",
                help=f"{field.description}  [default: {default}]" if default else field.description,
            )
        )
    return options
