"""Stored sessions: their events, which are opaque here, and their state in its three scopes."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from teamport.tasks.database import Database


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


_SESSION = "SELECT number FROM sessions WHERE (team, user, id) = (?, ?, ?)"


class SessionRecords:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def create(self, key: SessionKey, state: Mapping[str, object]) -> bool:
        """False if it already exists."""
        with self._database.transaction():
            created = self._database.run(
                "INSERT INTO sessions (team, user, id, created_at) VALUES (?, ?, ?, ?)"
                " ON CONFLICT DO NOTHING RETURNING 1",
                *(*key, time.time()),
            )
            if created:
                self._write_state(key, state)
        return bool(created)

    async def load(self, key: SessionKey) -> StoredSession | None:
        found = self._database.run(
            "SELECT number, created_at FROM sessions WHERE (team, user, id) = (?, ?, ?)", *key
        )
        if not found:
            return None
        [(number, created_at)] = found
        events = self._database.run(
            "SELECT record FROM events WHERE session = ? ORDER BY position", number
        )
        return StoredSession(created_at, [record for (record,) in events], await self.state(key))

    async def state(self, key: SessionKey) -> dict[str, Any]:
        rows = self._database.run(
            "SELECT key, value FROM state WHERE team = ?"
            " AND user IN ('', ?) AND session IN ('', ?)",
            *key,
        )
        return {name: from_json(value) for name, value in rows}

    async def append(self, key: SessionKey, event: str, state_delta: Mapping[str, object]) -> None:
        with self._database.transaction():
            self._database.run(
                "INSERT INTO events SELECT number,"
                " (SELECT coalesce(max(position) + 1, 0) FROM events WHERE session = number), ?"
                f" FROM ({_SESSION})",
                *(event, *key),
            )
            self._write_state(key, state_delta)

    async def replace(self, key: SessionKey, position: int, event: str) -> None:
        self._database.run(
            f"UPDATE events SET record = ? WHERE position = ? AND session = ({_SESSION})",
            *(event, position, *key),
        )

    async def keys(self, team: str, user: str | None) -> list[SessionKey]:
        rows = self._database.run(
            "SELECT team, user, id FROM sessions WHERE team = ? AND user = coalesce(?, user)",
            *(team, user),
        )
        return [SessionKey(*row) for row in rows]

    async def delete(self, key: SessionKey) -> None:
        with self._database.transaction():
            delete_session(self._database, key)

    def _write_state(self, key: SessionKey, changes: Mapping[str, object]) -> None:
        for name, value in changes.items():
            self._database.run(
                "INSERT OR REPLACE INTO state VALUES (?, ?, ?, ?, ?)",
                *(*key.scope_of(name), name, _json(value)),
            )


def delete_session(database: Database, key: SessionKey) -> None:
    """Inside a transaction."""
    database.run(f"DELETE FROM events WHERE session = ({_SESSION})", *key)
    database.run("DELETE FROM state WHERE (team, user, session) = (?, ?, ?)", *key)
    database.run("DELETE FROM sessions WHERE (team, user, id) = (?, ?, ?)", *key)


def _json(value: object) -> str:
    return to_json(value, fallback=str, bytes_mode="base64").decode()
