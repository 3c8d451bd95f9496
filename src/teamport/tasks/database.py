"""The SQLite file: its format, its one held connection, and what it takes to make writes last.

Statements take microseconds, so they run on the event loop. Only the wait for the disk does not.
"""

import asyncio
import os
import sqlite3
import threading
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import anyio.to_thread
from filelock import FileLock

from teamport.core.errors import StoreError

FORMAT_VERSION = 1
_BUSY_TIMEOUT_SECONDS = 30


class Database:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "tasks.sqlite3"
        # Blocking tools run in threads, and may save artifacts from there.
        self._lock = threading.RLock()
        self._next_sync: asyncio.Task[None] | None = None
        self._syncing = asyncio.Lock()
        with self.explained():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Two processes that create the tables at once would both fail.
            with FileLock(folder / "setup.lock", mode=0o600):
                with suppress(FileExistsError):
                    self._path.touch(mode=0o600, exist_ok=False)
                self._connection = sqlite3.connect(
                    self._path,
                    timeout=_BUSY_TIMEOUT_SECONDS,
                    isolation_level=None,
                    check_same_thread=False,
                )
                try:
                    self._prepare()
                except BaseException:
                    self.close()
                    raise

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def run(self, sql: str, *parameters: object) -> Sequence[Any]:
        """Run one statement, and return its rows."""
        with self._lock:
            try:
                return self._connection.execute(sql, parameters).fetchall()
            except sqlite3.Error as error:
                raise self._unusable(error) from error

    @contextmanager
    def transaction(self) -> Generator[None]:
        """Make the statements inside atomic. Never await in it."""
        with self._lock:
            self.run("BEGIN IMMEDIATE")
            try:
                yield
                self.run("COMMIT")
            except BaseException:
                self._connection.rollback()
                raise

    async def sync(self) -> None:
        """Return once all that is committed would survive a power cut. Callers share one flush."""
        if self._next_sync is None:
            self._next_sync = asyncio.create_task(self._sync_in_turn())
        await asyncio.shield(self._next_sync)

    async def _sync_in_turn(self) -> None:
        async with self._syncing:
            self._next_sync = None  # Whoever commits from here on needs the flush after this one.
            await anyio.to_thread.run_sync(self._flush_log)

    def _flush_log(self) -> None:
        # What `synchronous=FULL` does at every commit, without holding up the connection.
        with self.explained(), Path(f"{self._path}-wal").open("r+b", buffering=0) as log:
            os.fsync(log)

    def _prepare(self) -> None:
        [(version,)] = self.run("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise StoreError(
                f"The store {self._path} has format {version}, and this teamport reads up to "
                f"{FORMAT_VERSION}. Upgrade teamport, or choose another folder with --store."
            )
        if version == 0 and self.run("SELECT 1 FROM sqlite_master"):
            raise StoreError(
                f"{self._path} is not a teamport store. Choose another folder with --store."
            )
        self.run("PRAGMA journal_mode = WAL")
        self.run("PRAGMA synchronous = NORMAL")
        if version == 0:
            tables = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
            self._connection.executescript(
                f"BEGIN; {tables} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )

    @contextmanager
    def explained(self) -> Generator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> StoreError:
        return StoreError(
            f"The store {self._path} cannot be used: {error}. "
            "Nothing was deleted. Check its disk and permissions, or choose another --store."
        )
