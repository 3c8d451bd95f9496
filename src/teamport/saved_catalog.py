"""What a server told its client at an earlier start, for as long as nothing behind it changes.

It is only a cache: a file that is missing, damaged or out of date means a slower start.
"""

import hashlib
import json
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from teamport.adk.targets import find_targets
from teamport.server.early import Answers
from teamport.settings import Settings, default_store


class SavedCatalog:
    def __init__(self, texts: Sequence[str], settings: Settings) -> None:
        """Make it before the team is loaded. Raises `SetupError` for a TARGET that is not there."""
        targets = [target for text in texts for target in find_targets(text)]
        options = settings.model_dump(exclude={"load_first"})
        store = settings.store if isinstance(settings.store, Path) else default_store()
        self._file = store / "catalogs" / f"{_digest(sys.executable, targets, options)}.json"
        packages = [each.name for place in sys.path for each in Path(place).glob("*.dist-info")]
        configs = [file for target in targets for file in target.folder.glob("*.y*ml")]
        configs += filter(None, (target.env_file for target in targets))
        self._setting = _digest(sorted(set(packages)), _stamps(sorted(map(str, configs))))

    def read(self) -> Answers:
        with suppress(OSError, ValueError, LookupError, TypeError):
            saved = json.loads(self._file.read_bytes())
            if saved["key"] == self._key(saved["sources"]):
                return dict(saved["answers"])
        return {}

    def write(self, answers: Answers) -> None:
        """Once the team is loaded, since only then is it known what it imports."""
        sources = sorted(_imported_sources())
        saved = {"key": self._key(sources), "sources": sources, "answers": answers}
        with suppress(OSError):
            for folder in (self._file.parents[1], self._file.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file.touch(mode=0o600)
            self._file.write_text(json.dumps(saved), encoding="ascii")

    def discard(self) -> None:
        with suppress(OSError):
            self._file.unlink()

    def _key(self, sources: Iterable[str]) -> str:
        return _digest(self._setting, _stamps(sources))


def _imported_sources() -> Iterator[str]:
    """The files of the loaded modules that no package's version stands for."""
    library = sysconfig.get_path("stdlib")
    for module in list(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__")  # A lazy module stays unloaded.
        if isinstance(file, str) and "site-packages" not in file and not file.startswith(library):
            yield file


def _stamps(files: Iterable[str]) -> list[tuple[str, int, int]]:
    stamps: list[tuple[str, int, int]] = []
    for file in files:
        with suppress(OSError):
            status = Path(file).stat()
            stamps.append((file, status.st_mtime_ns, status.st_size))
    return stamps


def _digest(*parts: object) -> str:
    return hashlib.sha256(os.fsencode(repr(parts))).hexdigest()[:32]
