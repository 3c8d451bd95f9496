"""Removes tasks that have not changed for as long as they were to be kept."""

import asyncio

from teamport.tasks.database import Database

# A conversation's messages share one session, so they are kept until its last one expires.
_DUE = """(
    SELECT id, team, caller, coalesce(conversation, id) AS session FROM tasks AS old
    WHERE expires_at < ? AND NOT EXISTS (
        SELECT 1 FROM tasks WHERE conversation = old.conversation AND expires_at >= ?
    ) ORDER BY expires_at, number LIMIT 50
) AS due"""
_IDS = f"IN (SELECT id FROM {_DUE})"
_SESSIONS = f"IN (SELECT team, caller, session FROM {_DUE})"
_REMOVAL = (
    f"INSERT INTO expired SELECT id, caller FROM {_DUE}",
    f"DELETE FROM ledger WHERE task {_IDS}",
    f"DELETE FROM payloads WHERE task {_IDS}",
    f'DELETE FROM artifacts WHERE (team, "user", session) {_SESSIONS}',
    f'DELETE FROM state WHERE (team, "user", session) {_SESSIONS}',
    "DELETE FROM events WHERE session IN"
    f' (SELECT number FROM sessions WHERE (team, "user", id) {_SESSIONS})',
    f'DELETE FROM sessions WHERE (team, "user", id) {_SESSIONS}',
    f"DELETE FROM tasks WHERE id {_IDS}",
)


async def expire(database: Database, now: float) -> None:
    """Each goes whole or not at all. What belongs to its user or its app stays."""
    while await database.read(f"SELECT 1 FROM {_DUE}", now, now):
        await database.write(*((sql, now, now) for sql in _REMOVAL))
        await asyncio.sleep(0)  # Calls go on between batches.
