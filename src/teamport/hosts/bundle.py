"""Makes a `.mcpb`: a team, our wheel, and a project from which uv installs the rest."""

import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import tomlkit

from teamport.adk.targets import Target, find_targets
from teamport.core.errors import SetupError
from teamport.core.secrets import is_secret, line_with_secret
from teamport.hosts.contents import Contents
from teamport.hosts.launch import Source, flags_for, python_for
from teamport.hosts.manifest import ENTRY_POINT, PYTHON, manifest, settings_for
from teamport.hosts.own_wheel import write_wheel
from teamport.hosts.requirements import declared_by
from teamport.hosts.trial import try_server

_TEAM_FOLDER = "team-files"  # No module has such a name, so it hides none.
_SCRIPT = '''\
"""Serves the team in this bundle."""

import os
from pathlib import Path

from teamport.cli import main

for name in {variables!r}:
    if os.environ.get(name) == "":  # The host passes a setting that was left blank.
        del os.environ[name]
os.chdir(Path(__file__).parent / {folder!r})
main({arguments!r}, prog_name="teamport")
'''


@dataclass(frozen=True, kw_only=True)
class Bundle:
    source: Source
    name: str
    version: str
    author: str
    keys: Sequence[str]
    extras: Sequence[Path]
    options: Mapping[str, Any]

    def write(self, output: Path) -> list[str]:
        """Returns notes on what went in. Raises `SetupError`."""
        if "store" in self.options:
            raise SetupError("A bundle keeps tasks in its user's data folder. Leave out --store.")
        try:
            with TemporaryDirectory(prefix="teamport-bundle-") as scratch:
                stage = Path(scratch, "bundle")
                notes = self._assemble(stage, store=Path(scratch, "store"))
                shutil.move(_zip(stage), output)
        except OSError as error:
            raise SetupError(f"Cannot use {error.filename}: {error.strerror}.") from None
        return notes

    def _assemble(self, stage: Path, *, store: Path) -> list[str]:
        python, teams, contents = python_for([self.source]), self._teams(), Contents()
        for team in teams:
            contents.add_team(team, self.extras)
        declared = dict(declared_by(team.folder) for team in teams)
        assigned = [pair for team in teams for pair in team.read_env().items()]
        variables = dict(assigned)
        settings = settings_for(variables, self.keys)

        place = self.source.place
        home = place.parent if isinstance(place, Path) else self.source.teams[0].import_root
        top = contents.common_folder(home)
        secrets = [value for name, value in assigned if is_secret(name, value)]
        for file in sorted(contents.files):
            _copy(file, stage / _TEAM_FOLDER / file.relative_to(top), secrets)
        target = self.source.spelled(f"./{place.name}" if isinstance(place, Path) else place)
        script = _SCRIPT.format(
            variables=list(settings),
            folder=(_TEAM_FOLDER / home.relative_to(top)).as_posix(),
            arguments=["serve", target, *flags_for(self.options)],
        )
        stage.mkdir(exist_ok=True)
        (stage / ENTRY_POINT).write_text(script, encoding="utf-8")
        _write_project(stage, [line for lines in declared.values() for line in lines])

        # On a copy, so that nothing that the team writes as it starts gets into the bundle.
        copy = shutil.copytree(stage, stage.with_name("trial"))
        tools = try_server(
            [str(python), str(copy / ENTRY_POINT)],
            {**variables, "TEAMPORT_STORE": str(store)},
            remedy="If it misses a file from outside the team's folder, add that with --include.",
        )
        described = manifest(
            name=self.name, version=self.version, author=self.author, tools=tools, settings=settings
        )
        (stage / "manifest.json").write_text(json.dumps(described, indent=2), encoding="utf-8")
        return [
            f"Files of the team: {len(contents.files)}. It asks for: {', '.join(settings)}.",
            *(
                f"Dependencies: from {file}."
                if file
                else "Dependencies: only teamport and ADK. List others in a requirements.txt."
                for file in [*filter(None, declared)] or [None]
            ),
            *(f"Left out: {path}" for path in sorted(contents.left_out)),
        ]

    def _teams(self) -> list[Target]:
        """Included teams come first, since a parent's variables beat those of its mounts."""
        included: list[Target] = []
        for path in (each for each in self.extras if each.is_dir() or each.suffix == ".py"):
            with suppress(SetupError):  # It is only data.
                included += find_targets(str(path))
        return [*included, *self.source.teams]


def _copy(file: Path, destination: Path, secrets: Sequence[str]) -> None:
    if line := line_with_secret(file.read_bytes(), secrets):
        raise SetupError(
            f"{file}, line {line}, seems to hold a secret, which everyone with the bundle could "
            "read. Move it to the team's .env, and the bundle will ask each user for their own."
        )
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, destination)


def _write_project(stage: Path, requirements: Sequence[str]) -> None:
    project = {
        "project": {
            "name": "teamport-bundle",
            "version": "0",
            "requires-python": PYTHON,
            "dependencies": list(dict.fromkeys(["teamport", *requirements])),
        },
        "tool": {"uv": {"sources": {"teamport": {"path": write_wheel(stage).name}}}},
    }
    (stage / "pyproject.toml").write_text(tomlkit.dumps(project), encoding="utf-8")


def _zip(folder: Path) -> Path:
    with ZipFile(path := folder.with_suffix(".mcpb"), "w", ZIP_DEFLATED) as archive:
        for file in filter(Path.is_file, sorted(folder.rglob("*"))):
            archive.write(file, file.relative_to(folder))
    return path
