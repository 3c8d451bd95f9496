"""Keeps teams in one server apart.

A process has one environment and one table of modules. Where two teams would reach each other's
through them, the server stops at start and says why.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from pathlib import Path

from teamport.adk.targets import Target, absolute_imports
from teamport.core.errors import SetupError


@dataclass
class Neighbour:
    target: Target
    env_file: Path | None
    variables: Mapping[str, str]

    @cached_property
    def modules(self) -> dict[str, Path]:
        """What a plain `import NAME` would find, were this team alone."""
        return {
            path.stem: path
            for folder in reversed(self.target.import_path)
            for path in folder.iterdir()
            if path.suffix == ".py" or (not path.suffix and path.is_dir())
        }

    @cached_property
    def imports(self) -> set[str]:
        """The top-level names that it imports, even inside functions."""
        names = set(self.target.modules)
        for path, source in self._sources.items():
            if path.suffix == ".py":
                names.update(absolute_imports(source))
            else:  # A YAML agent names its code by dotted path.
                names.update(re.findall(r":\s*['\"]?(\w+)\.\w", source.decode(errors="replace")))
        return {name.partition(".")[0] for name in names}

    def mentions(self, variable: str) -> bool:
        word = re.compile(rb"\b%s\b" % re.escape(variable.encode()), re.IGNORECASE)
        return any(map(word.search, self._sources.values()))

    @cached_property
    def _sources(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in source_files(self.target.folder)}


def check_apart(teams: Sequence[Neighbour]) -> None:
    """Raise `SetupError` if a team would get another's modules or `.env` values."""
    for ours, theirs in permutations(teams, 2):
        _check_modules(ours, theirs)
        _check_variables(ours, theirs)


def _check_modules(ours: Neighbour, theirs: Neighbour) -> None:
    for name in sorted(ours.modules.keys() & theirs.modules.keys()):
        if ours.modules[name] != theirs.modules[name] and name in ours.imports:
            raise SetupError(
                f"{ours.modules[name]} and {theirs.modules[name]} would both be the module "
                f"'{name}', so one team would get the other's. Rename one, or serve them apart."
            )


def _check_variables(ours: Neighbour, theirs: Neighbour) -> None:
    for name, value in theirs.variables.items():
        if name in ours.variables:
            if ours.variables[name] != value:
                raise SetupError(
                    f"{ours.env_file} and {theirs.env_file} set {name} differently, and teams in "
                    "one server share their environment. Make them agree, or serve them apart."
                )
        # A variable that a team's own code never names is for a library, which both teams use.
        elif ours.mentions(name) or not theirs.mentions(name):
            raise SetupError(
                f"The team in {ours.target.location} would get {name} from {theirs.env_file}, "
                "which is not its own. Set it in both teams' .env, or serve them apart."
            )


def source_files(top: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(top):
        subfolders[:] = [
            name
            for name in subfolders
            if name.isidentifier() and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        yield from (Path(folder, name) for name in files if name.endswith((".py", ".yaml", ".yml")))
