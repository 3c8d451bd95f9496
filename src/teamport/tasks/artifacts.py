"""Stored artifacts, by name and version. Names are data here, never paths."""

import time
from typing import Any, Literal

from pydantic import BaseModel, Field

from teamport.core.task import Artifact, Task
from teamport.tasks.database import Database
from teamport.tasks.sessions import SessionKey

_NAMED = '(team, "user", session, name) = (?, ?, ?, ?)'
_SAVE = """
    INSERT INTO artifacts VALUES (?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (team, "user", session, name, version)
"""
_REPLACING = "DO UPDATE SET record = excluded.record, data = excluded.data"


class Details(BaseModel, frozen=True):
    """Everything about one version but its bytes."""

    version: int = 0
    form: Literal["text", "bytes", "link"]
    mime_type: str
    size: int
    display_name: str | None = None
    metadata: dict[str, Any] = {}
    created_at: float = Field(default_factory=time.time)


class ArtifactRecords:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(
        self,
        key: SessionKey,
        name: str,
        details: Details,
        data: bytes,
        *,
        version: int | None = None,
    ) -> int:
        """Store the next version, or the one given, and return its number."""
        place = _place(key, name)
        sql = f"{_SAVE} {'DO NOTHING' if version is None else _REPLACING}"
        while True:  # Another task of this user may take the number first.
            number = await self._next_version(place) if version is None else version
            record = details.model_copy(update={"version": number}).model_dump_json(fallback=str)
            if await self._database.write((sql, *place, number, record, data)):
                return number

    async def load(
        self, key: SessionKey, name: str, version: int | None
    ) -> tuple[Details, bytes] | None:
        rows = await self._database.read(
            f"SELECT record, data FROM artifacts WHERE {_NAMED} AND version = coalesce(?, version)"
            " ORDER BY version DESC LIMIT 1",
            *(*_place(key, name), version),
        )
        return next(((Details.model_validate_json(record), data) for record, data in rows), None)

    async def content(self, task: Task, artifact: Artifact) -> bytes | None:
        """The bytes of one of a task's artifacts. None if the team has deleted it since."""
        key = SessionKey(task.team, task.caller, task.session)
        found = await self.load(key, artifact.name, artifact.version)
        return found[1] if found else None

    async def versions(self, key: SessionKey, name: str) -> list[Details]:
        rows = await self._database.read(
            f"SELECT record FROM artifacts WHERE {_NAMED} ORDER BY version", *_place(key, name)
        )
        return [Details.model_validate_json(record) for (record,) in rows]

    async def names(self, key: SessionKey) -> list[str]:
        rows = await self._database.read(
            'SELECT DISTINCT name FROM artifacts WHERE team = ? AND "user" = ?'
            " AND session IN ('', ?)",
            *key,
        )
        return sorted(name for (name,) in rows)

    async def delete(self, key: SessionKey, name: str) -> None:
        await self._database.write((f"DELETE FROM artifacts WHERE {_NAMED}", *_place(key, name)))

    async def _next_version(self, place: tuple[str, ...]) -> int:
        query = f"SELECT coalesce(max(version) + 1, 0) FROM artifacts WHERE {_NAMED}"
        [(version,)] = await self._database.read(query, *place)
        return version


def _place(key: SessionKey, name: str) -> tuple[str, ...]:
    # Unlike state, artifacts have no `app:` scope.
    return *(key.scope_of(name) if name.startswith("user:") else key), name
