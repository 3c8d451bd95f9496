"""A host's settings file. It is the user's, and may hold secrets: we change one entry, no more."""

import os
import shutil
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

from teamport.core.errors import SetupError
from teamport.core.shapes import JsonObject
from teamport.hosts import json_edits, toml_edits
from teamport.hosts.known import Host

_BOM = "\ufeff"


class Config:
    """Edits are made in memory until `save`. Every method may raise `SetupError`."""

    def __init__(self, host: Host, path: Path) -> None:
        self.path = path
        self._host = host
        self._edits = toml_edits if host.is_toml else json_edits
        try:
            self._saved = path.read_bytes() if path.exists() else None
            text = (self._saved or b"").decode()
            self._bom = _BOM if text.startswith(_BOM) else ""
            self._newline = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
            self._text = text.removeprefix(_BOM).replace(self._newline, "\n")
            self._others, self._entries = self._parse(self._text)
        except OSError as error:
            raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise SetupError(f"{path} is not UTF-8. Save it as UTF-8 and try again.") from None
        except ValueError as error:
            raise SetupError(f"{path} does not parse: {error}. Mend it and try again.") from None

    @property
    def ours(self) -> list[str]:
        """The names of the entries that run `teamport serve`."""
        return [name for name, entry in self._entries.items() if _is_ours(entry)]

    def preview(self, name: str, entry: JsonObject) -> str:
        """The entry alone. A diff would show its neighbours, and their secrets."""
        return self._edits.put("", (self._host.section, name), {**self._host.defaults, **entry})

    def put(self, name: str, entry: JsonObject) -> None:
        """Add the entry, or update it and keep whatever the user has added to it."""
        path, text = (self._host.section, name), self._text
        if name not in self._entries:
            wanted = {**self._host.defaults, **entry}
            text = self._edits.put(text, path, wanted)
        elif name in self.ours:
            wanted = dict(self._entries[name])
            for key, value in {**self._host.defaults, **wanted, **entry}.items():
                if key == "env" and isinstance(wanted.get(key), dict):
                    for variable, setting in entry.get(key, {}).items():
                        text = self._edits.put(text, (*path, key, variable), setting)
                    value = wanted[key] | value
                elif key not in wanted or wanted[key] != value:
                    text = self._edits.put(text, (*path, key), value)
                wanted[key] = value
        else:
            raise SetupError(
                f"{self.path} has a server '{name}' that is not teamport's. "
                "Choose another name with --name."
            )
        self._accept(text, self._entries | {name: wanted})

    def drop(self, name: str) -> None:
        if name not in self.ours:
            fault = "is not teamport's" if name in self._entries else "is not there"
            raise SetupError(
                f"The server '{name}' {fault}, so {self.path} is unchanged. "
                f"teamport's servers in it: {', '.join(self.ours) or 'none'}."
            )
        rest = {key: entry for key, entry in self._entries.items() if key != name}
        self._accept(self._edits.drop(self._text, (self._host.section, name)), rest)

    def save(self) -> Path | None:
        """Write the file, if it has changed. Returns the backup, if one was made."""
        data = (self._bom + self._text.replace("\n", self._newline)).encode()
        if data == self._saved:
            return None
        real, backup = self.path.resolve(), None  # Dotfiles are often links into a repository.
        try:
            if self._saved is not None:
                if not os.access(real, os.W_OK):
                    raise SetupError(f"{real} is read-only. Add the entry that --dry-run shows.")
                backup = self.path.with_name(f"{self.path.name}.teamport.bak")
                _write(backup, self._saved, mode_of=real)
            _write(real, data, mode_of=real)
        except OSError as error:
            raise SetupError(f"Cannot write {self.path}: {error.strerror}.") from None
        return backup

    def _parse(self, text: str) -> tuple[JsonObject, JsonObject]:
        """The other settings, and the entries."""
        settings: JsonObject = self._edits.read(text)
        if type(settings) is not dict:
            raise ValueError("it must hold one object")
        entries: JsonObject = settings.pop(self._host.section, {})
        if type(entries) is not dict:
            raise ValueError(f"'{self._host.section}' must map names to servers")
        return settings, entries

    def _accept(self, text: str, entries: JsonObject) -> None:
        """Take an edit only if it reads back as intended."""
        try:
            is_faithful = self._parse(text) == (self._others, entries)
        except ValueError:
            is_faithful = False
        if not is_faithful:
            raise SetupError(
                f"{self.path} is laid out in a way that teamport cannot safely edit, as when a "
                "name is there twice. Make the change by hand."
            )
        self._text, self._entries = text, entries


def _is_ours(entry: Mapping[str, Any]) -> bool:
    match entry:
        case {"command": str(command), "args": [*arguments]}:
            return ("teamport", "serve") in pairwise([PureWindowsPath(command).stem, *arguments])
        case _:
            return False


def _write(path: Path, data: bytes, *, mode_of: Path) -> None:
    """All or nothing, and never readable by more people than the original."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".teamport-") as private:
        draft = Path(private, path.name)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if mode_of.exists():
            shutil.copymode(mode_of, draft)
        draft.replace(path)
