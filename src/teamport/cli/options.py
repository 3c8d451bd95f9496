"""Gives a command the server's options, made from `Settings` so that each is defined once."""

from typing import Any, Literal, get_args, get_origin

import click

TARGET_HELP = (
    "A TARGET is an ADK agent folder, a folder of such folders, file.py[:name], module:name or a "
    "root_agent.yaml. PREFIX=TARGET puts PREFIX_ before its agents' names. "
    "Each option is also a variable: --team-id is TEAMPORT_TEAM_ID."
)

store_option = click.option(
    "--store",
    metavar="PLACE",
    help="The folder or postgresql:// URL that keeps tasks. By default, your data folder.",
)


class ServerCommand(click.Command):
    """Adds the options on first use: they need pydantic, which `teamport --help` does not."""

    _has_options = False

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if not self._has_options:
            self._has_options = True
            self.params += _options(shows_http=self.name == "serve")
        return super().get_params(ctx)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if error.option_name not in ("--token", "--tokens"):
                raise
            # click would suggest --token-scopes.
            message = "Set TEAMPORT_TOKENS=name:secret, since other users can read a command line."
            raise click.UsageError(f"There is no {error.option_name}. {message}", ctx) from None


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Only what was typed, so that the environment and the defaults supply the rest."""
    return {name: value for name, value in options.items() if value not in (None, ())}


def _options(*, shows_http: bool) -> list[click.Parameter]:
    from teamport.settings import HttpSettings, Settings

    options: list[click.Parameter] = []
    for name in sorted(Settings.model_fields, key=HttpSettings.model_fields.__contains__):
        if name == "tokens":  # Other users can read a command line.
            continue
        field = Settings.model_fields[name]
        is_hidden = name in HttpSettings.model_fields and not shows_http
        default = field.default if isinstance(field.default, int | float | str) else None
        flag = f"--{name.replace('_', '-')}"
        shape: dict[str, Any]
        if field.annotation is bool:
            shape = {"is_flag": True, "default": None}
        elif get_origin(field.annotation) is Literal:
            shape = {"metavar": f"[{'|'.join(get_args(field.annotation))}]"}
        elif field.default == [] or name.endswith("scopes"):
            shape = {"multiple": True, "metavar": "NAMES" if field.default == [] else "PAIRS"}
        else:
            shape = {"metavar": "N" if isinstance(default, int | float) else "VALUE"}
        text = f"{field.description}  [default: {default}]" if default else field.description
        options.append(click.Option([flag], help=text, hidden=is_hidden, **shape))
    return options
