"""Turns TARGETs into teams: reads each one's `.env`, then imports it.

It follows the layout of `adk web`, but not through ADK's loader, which refuses builders and
hyphenated folders and would let one team's `.env` overwrite another's.
"""

import importlib
import os
import sys
import sysconfig
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from google.adk.apps import App
from google.adk.workflow import BaseNode

from teamport.adk.neighbours import Neighbour, check_apart
from teamport.adk.targets import Target, find_targets
from teamport.adk.team import Team
from teamport.core.errors import SetupError


def load_teams(texts: Sequence[str]) -> list[Team]:
    """Load the teams that these TARGETs name. Raises `SetupError`."""
    targets = dict.fromkeys(target for text in texts for target in find_targets(text))
    neighbours = [_with_variables(target) for target in targets]
    check_apart(neighbours)
    for each in neighbours:
        try:
            os.environ.update(each.variables)
        except ValueError:  # A NUL, or a letter that this locale lacks.
            raise SetupError(
                f"{each.env_file} holds a character that this environment cannot. "
                "Save it as UTF-8, and set PYTHONUTF8=1 for the server."
            ) from None
    return [
        replace(_load(each.target, each.env_file), variables=tuple(each.variables))
        for each in neighbours
    ]


def reload_teams(texts: Sequence[str], old: Sequence[Team]) -> list[Team]:
    """Load them again from their files. If that fails, the old ones stay as they were."""
    modules = {name: module for name, module in sys.modules.items() if _belongs_to(module, old)}
    variables = {name: os.environ.pop(name, "") for team in old for name in team.variables}
    for name, module in modules.items():
        del sys.modules[name]
        # Python trusts cached bytecode after an edit of the same size within the same second.
        if cached := vars(module).get("__cached__"):
            with suppress(OSError):
                Path(cached).unlink()
    try:
        return load_teams(texts)
    except SetupError:
        sys.modules.update(modules)
        os.environ.update(variables)
        raise


def _belongs_to(module: object, teams: Sequence[Team]) -> bool:
    spec = getattr(module, "__spec__", None)
    if spec is None or spec.name.partition(".")[0] == "teamport":
        return False
    place = Path(next(iter(spec.submodule_search_locations or ()), None) or spec.origin or "")
    is_installed = "site-packages" in place.parts  # A team's folder may hold its environment.
    return not is_installed and any(place.is_relative_to(team.folder) for team in teams)


def _with_variables(target: Target) -> Neighbour:
    """As in ADK, a `.env` never overrides the environment."""
    if os.environ.get("ADK_DISABLE_LOAD_DOTENV", "").lower() in ("1", "true"):
        return Neighbour(target, None, {})
    variables = {k: v for k, v in target.read_env().items() if k not in os.environ}
    return Neighbour(target, target.env_file, variables)


def _load(target: Target, env_file: Path | None) -> Team:
    first, *rest = map(str, target.import_path)
    if first not in sys.path:
        sys.path.insert(0, first)
    # Last, so that a team's own `types.py` or `secrets.py` hides nothing from libraries.
    sys.path.extend(folder for folder in rest if folder not in sys.path)
    importlib.invalidate_caches()
    try:
        return Team.of(
            _find_team(target),
            location=target.location,
            name=target.location.name
            if target.location.is_dir() and not target.attribute
            else None,
            prefix=target.prefix,
            env_file=env_file,
        )
    except SetupError:
        raise
    except (Exception, SystemExit) as error:
        raise SetupError(_explain(error, target)) from error


def _find_team(target: Target) -> object:
    for name in target.modules:
        _check_name_is_free(name.partition(".")[0], target)
        module = importlib.import_module(name)
        app = None if target.attribute else getattr(module, "app", None)
        # Not just any `app`: that is also the usual name of a web application.
        if isinstance(app, App | BaseNode) or hasattr(app, "build"):
            return app
        if (team := getattr(module, target.attribute or "root_agent", None)) is not None:
            return team
    if target.yaml:
        from google.adk.agents.config_agent_utils import from_config  # Slow, and seldom needed.

        return from_config(str(target.yaml))
    wanted = f"`{target.attribute}`" if target.attribute else "`app` or `root_agent`"
    raise SetupError(f"{target.location} defines no {wanted}. Name the team as file.py:name.")


def _check_name_is_free(package: str, target: Target) -> None:
    """A team folder called `email` or `calendar` would load the library of that name."""
    if (taken := sys.modules.get(package)) is None:
        return
    places = getattr(taken, "__path__", None) or [getattr(taken, "__file__", None) or "built-in"]
    if all(Path(place).resolve().parent != target.import_root for place in places):
        raise SetupError(
            f"The team in {target.location} cannot be imported as '{package}', because another "
            f"module has that name ({next(iter(places))}). Rename the team's folder or file."
        )


def _explain(error: BaseException, target: Target) -> str:
    """The file, the line and the cause."""
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    libraries = (*map(sysconfig.get_path, ("stdlib", "purelib")), str(Path(__file__).parent), "<")
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_relative_to(target.location)
        or not frame.filename.startswith(libraries)
    ]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else None
    message = f"{place or target.yaml or target.location}: {type(error).__name__}: {error}"
    if isinstance(error, ModuleNotFoundError):
        return f"{message}. Install it in the environment of {sys.executable}."
    return message
