"""Which of a team's files go into a bundle."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from teamport.adk.targets import Target, absolute_imports
from teamport.core.secrets import is_secret_file

_CLUTTER = ("__pycache__", "node_modules")


@dataclass
class Contents:
    files: set[Path] = field(default_factory=set[Path])
    left_out: set[Path] = field(default_factory=set[Path])
    """What the team's author might have expected to go in."""

    def add_team(self, team: Target, extras: Sequence[Path]) -> None:
        """Its folder or file, and the modules beside it that it imports, however indirectly."""
        waiting = [team.location, *extras]
        waiting += (path for name in team.modules for path in _module(name, team))
        seen: set[Path] = set()
        while waiting:
            if (path := waiting.pop()) in seen:
                continue
            seen.add(path)
            for file in self._walk(path):
                self.files.add(file)
                if file.suffix == ".py":
                    for name in absolute_imports(file.read_bytes()):
                        waiting += _module(name, team)

    def _walk(self, path: Path) -> Iterator[Path]:
        if path.name in _CLUTTER or path.suffix == ".mcpb" or (path / "pyvenv.cfg").exists():
            return
        # A link may lead anywhere, and a hidden file is as likely a credential as anything.
        if path.is_symlink() or path.name.startswith(".") or is_secret_file(path):
            self.left_out.add(path)
        elif path.is_dir():
            for child in path.iterdir():
                yield from self._walk(child)
        elif path.is_file():
            yield path

    def common_folder(self, *others: Path) -> Path:
        return Path(os.path.commonpath([*(file.parent for file in self.files), *others]))


def _module(name: str, team: Target) -> list[Path]:
    top = name.partition(".")[0]
    places = (folder / each for folder in team.import_path for each in (top, f"{top}.py"))
    # A folder with no Python in it only happens to share a library's name.
    return [path for path in places if path.is_file() or any(path.glob("**/*.py"))][:1]
