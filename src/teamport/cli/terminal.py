"""Shows things to a person, and asks them. Text from an agent is only ever shown as text."""

import json
import re
import signal
import sys
import threading
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TextIO

import click

from teamport.core.shapes import JsonObject

# Control characters but for tab and newline, and the marks that reorder text on the screen.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Spell out whatever could steer the terminal. JSON stays JSON, and means the same."""
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def say(text: str = "", *, file: TextIO | None = None, **style: Any) -> None:
    click.secho(inert(text), file=file, **style)


def say_json(value: object, *, file: TextIO | None = None) -> None:
    say(json.dumps(value, indent=2, ensure_ascii=False), file=file)


def say_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], *, file: TextIO | None = None
) -> None:
    """The first column holds names or ids, so it is never wrapped or cut."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    first, *rest = headings
    columns = [Column(first, no_wrap=True), *(Column(name, overflow="fold") for name in rest)]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(inert(cell)) for cell in row))
    console = Console(file=file)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def fill_form(message: str, schema: JsonObject) -> JsonObject | None:
    """Ask for each field of a form. None if no answer can be had."""
    say(f"\n{message}", file=sys.stderr, bold=True)
    if is_approval(schema) and not sys.stdin.isatty():
        return None  # What is piped in comes from a program, and only a person approves.
    required = schema.get("required", ())
    with suppress(click.Abort, KeyboardInterrupt), _interruptible():
        return {
            name: value
            for name, field in schema["properties"].items()
            if (value := _ask(name, field, is_required=name in required)) is not None
        }
    say(file=sys.stderr)  # Ends the prompt's line.
    return None


@contextmanager
def _interruptible() -> Generator[None]:
    """asyncio takes Ctrl-C as a request to its loop, which cannot run while a prompt blocks it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def is_approval(schema: JsonObject) -> bool:
    return list(schema["properties"]) == ["approved"]


def _ask(name: str, field: JsonObject, *, is_required: bool) -> Any:
    label = field.get("title", name)
    label = inert(f"{label} ({field['description']})" if "description" in field else label)
    if field["type"] == "boolean":
        return click.confirm(label, default=field.get("default"), err=True)
    if options := field.get("enum"):
        for number, option in enumerate(options, start=1):
            say(f"  {number}. {option}", file=sys.stderr)

    def convert(typed: str) -> Any:
        if not typed and not is_required:
            return None
        if options:
            return (
                typed if typed in options else options[click.IntRange(1, len(options))(typed) - 1]
            )
        return {"integer": click.INT, "number": click.FLOAT}.get(field["type"], click.STRING)(typed)

    default = None if is_required else ""
    return click.prompt(label, default=default, show_default=False, value_proc=convert, err=True)
