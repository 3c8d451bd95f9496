"""The store in a folder: a SQLite file, its one held connection, and what makes writes last.

Statements take microseconds, so they run on the event loop. Only the wait for the disk does not.
"""

import asyncio
import os
import sqlite3
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from teamport.core.errors import StoreError
from teamport.tasks.database import FORMAT_VERSION, Statement, check_format, script
from teamport.tasks.presence import FilePresence

_BUSY_TIMEOUT_SECONDS = 30


class Sqlite:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "tasks.sqlite3"
        self.label = str(self._path)
        # Blocking tools run in threads, and may save artifacts from there.
        self._lock = threading.Lock()
        self._flusher = ThreadPoolExecutor(1, "teamport-flush")
        self._flush: Future[None] | None = None
        with self._explained():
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
        self._flusher.shutdown()
        with self._lock:
            self._connection.close()

    def subfolder(self, name: str) -> Path:
        folder = self._path.with_name(name)
        with self._explained():
            folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    async def read(self, sql: str, *values: object) -> Sequence[Any]:
        with self._lock:
            try:
                return self._connection.execute(sql, values).fetchall()
            except sqlite3.Error as error:
                raise self._unusable(error) from error

    async def write(self, first: Statement, *rest: Statement) -> bool:
        with self._lock:
            try:
                if not rest:
                    return self._change(*first)
                with self._connection:
                    self._connection.execute("BEGIN IMMEDIATE")
                    if has_changed := self._change(*first):
                        for statement in rest:
                            self._change(*statement)
                return has_changed
            except sqlite3.Error as error:
                raise self._unusable(error) from error

    async def sync(self) -> None:
        """Callers share a flush that has not yet begun."""
        if self._flush is None or self._flush.running() or self._flush.done():
            self._flush = self._flusher.submit(self._flush_log)
        await asyncio.shield(asyncio.wrap_future(self._flush))

    async def check(self) -> None:
        await self.read("SELECT 1 FROM tasks LIMIT 1")

    def fenced(self, task_id: str, worker: str) -> AbstractContextManager[None]:
        return nullcontext()  # Here a worker is replaced only once it is certainly dead.

    def presence(self) -> AbstractContextManager[FilePresence]:
        return closing(FilePresence(self.subfolder("processes")))

    def _change(self, sql: str, *values: object) -> bool:
        # With one writer at a time, there is no need to lock a row.
        return self._connection.execute(sql.replace(" FOR UPDATE", ""), values).rowcount > 0

    def _flush_log(self) -> None:
        # What `synchronous=FULL` does at every commit, without holding up the connection.
        with self._explained(), Path(f"{self._path}-wal").open("r+b", buffering=0) as log:
            os.fsync(log)

    def _prepare(self) -> None:
        run = self._connection.execute
        [(version,)] = run("PRAGMA user_version")
        check_format(self.label, version)
        if version == 0 and run("SELECT 1 FROM sqlite_master").fetchall():
            raise StoreError(
                f"{self._path} is not a teamport store. Choose another folder with --store."
            )
        run("PRAGMA journal_mode = WAL")
        run("PRAGMA synchronous = NORMAL")
        if version < FORMAT_VERSION:
            upgrades = [f"upgrade_{each}.sql" for each in range(version, FORMAT_VERSION)]
            steps = "".join(
                script(name, serial="INTEGER", bytes="BLOB")
                for name in (upgrades if version else ["schema.sql"])
            )
            self._connection.executescript(
                f"BEGIN; {steps} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )

    @contextmanager
    def _explained(self) -> Generator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> StoreError:
        return StoreError(
            f"The store {self._path} cannot be used: {error}. "
            "Nothing was deleted. Check its disk and permissions, or choose another --store."
        )
