"""Stored sessions: their events, which are opaque here, and their state in its three scopes."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from teamport.tasks.database import Database, Statement


class SessionKey(NamedTuple):
    team: str
    user: str
    session: str

    def scope_of(self, name: str) -> "SessionKey":
        """Who shares a state key or an artifact of this name, by ADK's prefixes."""
        if name.startswith("app:"):
            return SessionKey(self.team, "", "")
        return self._replace(session="") if name.startswith("user:") else self


@dataclass(frozen=True)
class StoredSession:
    created_at: float
    events: list[str]
    state: dict[str, Any]


_OF_SESSION = '(team, "user", id) = (?, ?, ?)'
_SESSION = f"SELECT number FROM sessions WHERE {_OF_SESSION}"
_CREATE = """
    INSERT INTO sessions (team, "user", id, created_at) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING
"""
_APPEND = f"""
    INSERT INTO events
    SELECT number, (SELECT coalesce(max(position) + 1, 0) FROM events WHERE session = number), ?
    FROM sessions WHERE {_OF_SESSION}
"""
_SET = """
    INSERT INTO state VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (team, "user", session, key) DO UPDATE SET value = excluded.value
"""


class SessionRecords:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def create(self, key: SessionKey, state: Mapping[str, object]) -> bool:
        """False if it already exists."""
        now = time.time()
        if await self._database.write((_CREATE, *key, now), *_state_changes(key, state)):
            return True
        # It is ours if only the reply to an earlier try was lost.
        return bool(await self._database.read(f"{_SESSION} AND created_at = ?", *key, now))

    async def load(self, key: SessionKey) -> StoredSession | None:
        found = await self._database.read(
            f"SELECT number, created_at FROM sessions WHERE {_OF_SESSION}", *key
        )
        if not found:
            return None
        [(number, created_at)] = found
        events = await self._database.read(
            "SELECT record FROM events WHERE session = ? ORDER BY position", number
        )
        return StoredSession(created_at, [record for (record,) in events], await self.state(key))

    async def state(self, key: SessionKey) -> dict[str, Any]:
        rows = await self._database.read(
            "SELECT key, value FROM state WHERE team = ?"
            """ AND "user" IN ('', ?) AND session IN ('', ?)""",
            *key,
        )
        return {name: from_json(value) for name, value in rows}

    async def append(self, key: SessionKey, event: str, state_delta: Mapping[str, object]) -> None:
        await self._database.write((_APPEND, event, *key), *_state_changes(key, state_delta))

    async def replace(self, key: SessionKey, position: int, event: str) -> None:
        sql = f"UPDATE events SET record = ? WHERE position = ? AND session = ({_SESSION})"
        await self._database.write((sql, event, position, *key))

    async def keys(self, team: str, user: str | None) -> list[SessionKey]:
        rows = await self._database.read(
            'SELECT team, "user", id FROM sessions WHERE team = ? AND "user" = coalesce(?, "user")',
            *(team, user),
        )
        return [SessionKey(*row) for row in rows]

    async def delete(self, key: SessionKey) -> None:
        for (number,) in await self._database.read(_SESSION, *key):
            await self._database.write(
                ("DELETE FROM sessions WHERE number = ?", number),
                ("DELETE FROM events WHERE session = ?", number),
                ('DELETE FROM state WHERE (team, "user", session) = (?, ?, ?)', *key),
            )


def _state_changes(key: SessionKey, changes: Mapping[str, object]) -> list[Statement]:
    return [(_SET, *key.scope_of(name), name, _json(value)) for name, value in changes.items()]


def _json(value: object) -> str:
    return to_json(value, fallback=str, bytes_mode="base64").decode()
