"""What the store asks of a database, so that its SQL is written once for SQLite and PostgreSQL.

There are no open transactions. Each write is whole in itself, and conditional where that matters,
so a process that freezes holds nobody up.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from string import Template
from typing import Any, Protocol

from teamport.core.errors import StoreError

FORMAT_VERSION = 2

Statement = tuple[str, *tuple[object, ...]]
"""SQL, and a value for each `?` in it."""


class SupersededError(StoreError):
    """Another worker has taken the task over, so this one may write no more."""


class Presence(Protocol):
    """Which of the processes that share a store are alive."""

    id: str

    async def is_alive(self, process: str) -> bool: ...


class Database(Protocol):
    label: str
    """Names it in messages, without any password."""

    async def read(self, sql: str, *values: object) -> Sequence[Any]: ...

    async def write(self, first: Statement, *rest: Statement) -> bool:
        """All or nothing. False, with nothing written, if the first statement changes no row.

        A statement may or may not see what the others do.
        """
        ...

    async def sync(self) -> None:
        """Return once all that is written would survive a power cut."""
        ...

    async def check(self) -> None:
        """Raise `StoreError`, without delay, unless it answers."""
        ...

    def fenced(self, task_id: str, worker: str) -> AbstractContextManager[None]:
        """Writes from this block raise `SupersededError` once the task has another worker."""
        ...

    def presence(self) -> AbstractContextManager[Presence]: ...


def script(name: str, **words: str) -> str:
    """One of our SQL files, with a database's own words filled in."""
    return Template(Path(__file__).with_name(name).read_text(encoding="utf-8")).substitute(words)


def check_format(label: str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"The store {label} has format {version}, and this teamport reads up to "
            f"{FORMAT_VERSION}. Upgrade teamport, or choose another --store."
        )
