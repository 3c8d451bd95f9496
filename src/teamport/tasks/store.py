"""The store: one private folder that holds everything about tasks."""

import secrets
import time
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Self

from teamport.core.questions import Answer, Via
from teamport.core.task import Task
from teamport.tasks import expiry
from teamport.tasks.artifacts import ArtifactRecords
from teamport.tasks.database import Database
from teamport.tasks.ledger import Ledger
from teamport.tasks.records import TaskRecords
from teamport.tasks.sessions import SessionRecords


class Store:
    """Opens the folder, and creates it if need be. Raises `StoreError`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.label = str(folder)
        """Names it in messages, without any password."""
        self._database = Database(folder)
        self.tasks = TaskRecords(self._database)
        self.ledger = Ledger(self._database)
        self.sessions = SessionRecords(self._database)
        self.artifacts = ArtifactRecords(self._database)

    @classmethod
    @asynccontextmanager
    async def open(cls, place: Path | str) -> AsyncGenerator[Self]:
        store = cls(Path(place))
        try:
            yield store
        finally:
            store._database.close()

    async def check(self) -> None:
        """Raises `StoreError` unless the store answers."""
        self._database.run("SELECT 1 FROM tasks LIMIT 1")

    async def expire(self, now: float) -> None:
        await expiry.expire(self._database, now)

    async def sweep_regularly(self) -> None:
        await expiry.sweep_regularly(self._database)

    def subfolder(self, name: str) -> Path:
        folder = self.folder / name
        with self._database.explained():
            folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    async def secret(self, name: str) -> bytes:
        """A random key that every process on this store shares, and that outlives them."""
        query = "SELECT value FROM secrets WHERE name = ?"
        if not self._database.run(query, name):
            self._database.run(
                "INSERT OR IGNORE INTO secrets VALUES (?, ?)", name, secrets.token_bytes(32)
            )
        return self._database.run(query, name)[0][0]

    async def record_answer(
        self, task: Task, question_id: str, value: Any, *, via: Via, by: str | None = None
    ) -> Task:
        """Check an answer and keep it. Of two at once, one wins. Raises `RefusedError`."""
        question = task.open_question(question_id)
        value = question.check(value)
        answer = Answer(question=question, value=value, via=via, by=by, at=time.time())
        return await self.tasks.change(task.id, lambda current: current.answered(answer))
