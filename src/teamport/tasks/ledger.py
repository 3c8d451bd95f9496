"""The ledger: which tool calls a task started, and how each one ended.

With the stored session, it is what lets a task carry on without doing anything twice.
"""

from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from teamport.core.results import Ran
from teamport.tasks.database import Database

_START = """
    INSERT INTO ledger (task, key, record)
    SELECT id, ?, ? FROM tasks WHERE id = ? AND status = 'working' FOR UPDATE
    ON CONFLICT (task, key) DO UPDATE SET record = excluded.record
"""


class Entry(BaseModel, frozen=True):
    key: str
    """Which call of the task this is."""
    tool: str
    action: str
    attempt: int = 1
    is_finished: bool = False
    result: Any = None
    state_delta: dict[str, Any] = {}
    artifact_delta: dict[str, int] = {}
    ends_turn: bool | None = None
    escalates: bool | None = None
    transfers_to: str | None = None


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def start(self, task_id: str, entry: Entry) -> bool:
        """Mark a call as started, on the disk itself. False if the task has been stopped.

        The check and the mark are one statement, so no tool starts after a cancellation
        has reported what ran.
        """
        is_marked = await self._database.write((_START, entry.key, _record(entry), task_id))
        if is_marked:
            await self._database.sync()
        return is_marked

    async def update(self, task_id: str, entry: Entry) -> None:
        sql = "UPDATE ledger SET record = ? WHERE task = ? AND key = ?"
        await self._database.write((sql, _record(entry), task_id, entry.key))

    async def forget(self, task_id: str, entry: Entry) -> None:
        """Drop the mark of a call that only asked a question."""
        sql = "DELETE FROM ledger WHERE task = ? AND key = ?"
        await self._database.write((sql, task_id, entry.key))

    async def entries(self, task_id: str) -> list[Entry]:
        rows = await self._database.read(
            "SELECT record FROM ledger WHERE task = ? ORDER BY number", task_id
        )
        return [Entry.model_validate_json(record) for (record,) in rows]

    async def ran(self, task_id: str) -> list[Ran]:
        return [
            Ran(tool=entry.tool, outcome="finished" if entry.is_finished else "unknown")
            for entry in await self.entries(task_id)
        ]


def _record(entry: Entry) -> str:
    return to_json(dict(entry), fallback=str, bytes_mode="base64").decode()
