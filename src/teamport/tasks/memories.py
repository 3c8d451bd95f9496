"""The events that a team has added to its memory, in a PostgreSQL store. They are opaque here."""

from collections.abc import Mapping

from teamport.tasks.database import Database
from teamport.tasks.sessions import SessionKey

_ADD = """
    INSERT INTO memories SELECT ?, ?, ?, * FROM unnest(?::text[], ?::text[])
    ON CONFLICT (team, "user", session, event) DO UPDATE SET record = excluded.record
"""


class MemoryRecords:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, key: SessionKey, events: Mapping[str, str]) -> None:
        """`events` are records by id. One that is already there is replaced."""
        await self._database.write((_ADD, *key, list(events), list(events.values())))

    async def of_user(self, team: str, user: str) -> list[str]:
        query = 'SELECT record FROM memories WHERE team = ? AND "user" = ?'
        return [record for (record,) in await self._database.read(query, team, user)]

    async def delete(self, team: str, user: str, event: str | None) -> None:
        sql = 'DELETE FROM memories WHERE team = ? AND "user" = ? AND event = ?'
        await self._database.write((sql, team, user, event))
