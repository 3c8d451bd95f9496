"""The store: everything about tasks, in a private folder or in PostgreSQL."""

import secrets
import time
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any, Self

from teamport.core.errors import needing_extra
from teamport.core.questions import Answer, Via
from teamport.core.task import Task
from teamport.tasks import telemetry
from teamport.tasks.artifacts import ArtifactRecords
from teamport.tasks.database import Database
from teamport.tasks.ledger import Ledger
from teamport.tasks.records import TaskRecords
from teamport.tasks.sessions import SessionRecords
from teamport.tasks.sqlite import Sqlite


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.label = database.label
        self.tasks = TaskRecords(database)
        self.ledger = Ledger(database)
        self.sessions = SessionRecords(database)
        self.artifacts = ArtifactRecords(database)

    @classmethod
    @asynccontextmanager
    async def open(cls, place: Path | str) -> AsyncGenerator[Self]:
        """Open a folder or a postgresql:// URL, and set it up if need be. Raises `StoreError`."""
        if isinstance(place, Path):
            with closing(Sqlite(place)) as database:
                yield cls(database)
        else:
            with needing_extra("replicas", "A PostgreSQL store"):
                from teamport.tasks.postgres import Postgres
            async with Postgres.open(place) as database:
                yield cls(database)

    async def check(self) -> None:
        """Raises `StoreError` unless the store answers."""
        await self.database.check()

    async def secret(self, name: str) -> bytes:
        """A random key that every process on this store shares, and that outlives them."""
        while not (
            rows := await self.database.read("SELECT value FROM secrets WHERE name = ?", name)
        ):
            key = secrets.token_bytes(32)
            await self.database.write(
                ("INSERT INTO secrets VALUES (?, ?) ON CONFLICT DO NOTHING", name, key)
            )
        return rows[0][0]

    async def record_answer(
        self, task: Task, question_id: str, value: Any, *, via: Via, by: str | None = None
    ) -> Task:
        """Check an answer and keep it. Of two at once, one wins. Raises `RefusedError`."""
        question = task.open_question(question_id)
        value = question.check(value)
        answer = Answer(question=question, value=value, via=via, by=by, at=time.time())
        trace = telemetry.current_trace()
        return await self.tasks.change(task.id, lambda now: now.answered(answer, trace=trace))
