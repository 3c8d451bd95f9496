"""Edits TOML, leaving the rest of it as it was.

To tomlkit, a comment above a table is the end of the table before. Both edits allow for that.
"""

import difflib
import tomllib
from collections.abc import Sequence
from functools import reduce
from operator import getitem
from typing import Any

import tomlkit
from tomlkit.items import InlineTable


def read(text: str) -> Any:
    """Raises `ValueError`, with the line at fault."""
    return tomllib.loads(text)


def put(text: str, path: Sequence[str], value: object) -> str:
    """Set the value at `path`, adding the tables that lead to it."""
    document = tomlkit.parse(text)
    table: Any = document
    key, *missing = path
    while missing and key in table:
        table, (key, *missing) = table[key], missing
    if isinstance(value, dict) and not isinstance(table, InlineTable):
        # A new table goes last, where it parts no comment from its subject.
        added = tomlkit.dumps(_nested(path, value))
        body = text.rstrip("\n")
        return f"{body}\n\n{added.rstrip()}{text.removeprefix(body)}" if body else added
    table[key] = _nested(missing, value)
    return document.as_string()


def drop(text: str, path: Sequence[str]) -> str:
    document: Any = tomlkit.parse(text)
    del reduce(getitem, path[:-1], document)[path[-1]]
    changes = difflib.ndiff(text.splitlines(True), document.as_string().splitlines(True))
    kept = "".join(
        line[2:]
        for line in changes
        if line[0] in " +" or (line[0] == "-" and line[2:].lstrip().startswith("#"))
    )
    body = kept.rstrip("\n")
    return body and body + text.removeprefix(text.rstrip("\n"))  # The file ends as it did.


def _nested(path: Sequence[str], value: Any) -> Any:
    return {path[0]: _nested(path[1:], value)} if path else value
