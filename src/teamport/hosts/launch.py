"""The command that serves some TARGETs, put so that it works from any folder and with any PATH."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, Self

from teamport.adk.targets import Target, find_targets
from teamport.core.errors import SetupError
from teamport.core.secrets import is_secret
from teamport.core.shapes import JsonObject
from teamport.settings import HttpSettings, Settings


@dataclass(frozen=True)
class Source:
    """One TARGET, as it was meant in this working directory."""

    teams: Sequence[Target]
    place: Path | str
    """An absolute path, or the name of a module."""

    @classmethod
    def find(cls, text: str) -> Self:
        teams = find_targets(text)
        prefix, attribute = teams[0].prefix, teams[0].attribute
        text = text.removeprefix(f"{prefix}=").removesuffix(f":{attribute}")
        is_module = attribute and teams[0].modules == (text,)
        return cls(teams, text if is_module else Path(text).expanduser().resolve())

    @property
    def name(self) -> str:
        """What to call it, in the letters that every host takes."""
        team = self.teams[0]
        place = self.place if isinstance(self.place, Path) and self.place.is_dir() else None
        words = team.prefix or (place or team.location).name.removesuffix(".py")
        return re.sub(r"[^A-Za-z0-9_-]+", "-", words).strip("-") or "team"

    def spelled(self, place: Path | str) -> str:
        """The same TARGET, with this in the place of its path or module."""
        prefix, attribute = self.teams[0].prefix, self.teams[0].attribute
        return f"{f'{prefix}=' if prefix else ''}{place}{f':{attribute}' if attribute else ''}"


def entry_for(sources: Sequence[Source], options: Mapping[str, Any]) -> JsonObject:
    """A host's entry: its `command`, `args` and perhaps `env`. Raises `SetupError`."""
    targets = [source.spelled(source.place) for source in sources]
    # -P, so that a file in the host's working directory cannot hide a library.
    arguments = ["-P", "-m", "teamport", "serve", *targets, *flags_for(options)]
    entry: JsonObject = {"command": str(python_for(sources)), "args": arguments}
    roots = [source.teams[0].import_root for source in sources if isinstance(source.place, str)]
    if loose := [str(root) for root in roots if not root.name.endswith("-packages")]:
        entry["env"] = {"PYTHONPATH": os.pathsep.join(dict.fromkeys(loose))}
    return entry


def flags_for(options: Mapping[str, Any]) -> list[str]:
    """The options that were typed, checked, and with paths made absolute."""
    if for_http := [name for name in HttpSettings.model_fields if name in options]:
        raise SetupError(
            f"--{for_http[0].replace('_', '-')} does not go here: a host starts this server "
            "over stdio. Run `teamport serve --http` yourself, and give the host its URL."
        )
    settings = Settings.read(**options)
    flags: list[str] = []
    for name, typed in options.items():
        flag, value = f"--{name.replace('_', '-')}", getattr(settings, name)
        if isinstance(typed, bool):
            flags += [flag] * typed
            continue
        if not isinstance(typed, str):
            typed = ",".join(value)
        if is_secret(name, typed):
            raise SetupError(
                f"{flag} seems to hold a secret, and teamport writes none down. Leave it out, "
                f"and have the host set TEAMPORT_{name.upper()} for the server."
            )
        flags += [flag, str(value) if isinstance(value, Path) else typed]
    return flags


def python_for(sources: Sequence[Source]) -> Path:
    """The interpreter that has the teams' own dependencies, and teamport."""
    python, *others = dict.fromkeys(_python(team) for each in sources for team in each.teams)
    if others:
        raise SetupError(
            f"These teams live in different environments, {python} and {others[0]}. "
            "Give each a server of its own."
        )
    if python == Path(sys.executable):
        return python
    try:
        probe = subprocess.run([python, "-I", "-c", "import teamport"], capture_output=True)
    except OSError as error:
        raise SetupError(f"{python} does not run: {error.strerror}. Make it again.") from None
    if probe.returncode:
        program, origin = shlex.quote(str(python)), shlex.quote(_our_origin())
        raise SetupError(
            f"The team's environment lacks teamport. Add it with one of these:\n"
            f"  {program} -m pip install {origin}\n  uv pip install --python {program} {origin}"
        )
    return python


def _python(team: Target) -> Path:
    # Never resolved: a venv's python is a link, and what it points to knows nothing of the venv.
    program = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
    for folder in (team.folder, *team.folder.parents):
        if (folder / ".venv/pyvenv.cfg").is_file():
            return folder / ".venv" / program
    return Path(sys.executable)


def _our_origin() -> str:
    """teamport is in no registry, so its bare name would install nothing, or something else."""
    recorded = json.loads(distribution("teamport").read_text("direct_url.json") or "{}")
    url: str = recorded.get("url", "")
    return url if url.startswith("file:") else "path/to/teamport"
