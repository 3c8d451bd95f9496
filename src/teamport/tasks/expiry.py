"""Removes tasks that have not changed for as long as they were to be kept."""

import asyncio
import logging
import time

from teamport.core.errors import StoreError
from teamport.tasks.database import Database
from teamport.tasks.sessions import SessionKey, delete_session

logger = logging.getLogger(__name__)

_EVERY_SECONDS = 3600
_BATCH = 50
# A conversation's messages share one session, so they are kept until its last one expires.
_DUE = """
    SELECT number, id, team, caller, coalesce(conversation, id) FROM tasks AS old
    WHERE expires_at < ? AND NOT EXISTS (
        SELECT 1 FROM tasks WHERE conversation = old.conversation AND expires_at >= ?
    ) LIMIT ?
"""


async def sweep_regularly(database: Database) -> None:
    while True:
        try:
            await expire(database, time.time())
        except StoreError as error:
            logger.error("Expired tasks could not be removed: %s", error)
        await asyncio.sleep(_EVERY_SECONDS)


async def expire(database: Database, now: float) -> None:
    """Each goes whole or not at all. What belongs to its user or its app stays."""
    while database.run(_DUE, now, now, 1):
        with database.transaction():
            for number, task_id, team, caller, session in database.run(_DUE, now, now, _BATCH):
                database.run("INSERT OR IGNORE INTO expired VALUES (?, ?)", task_id, caller)
                database.run("DELETE FROM ledger WHERE task = ?", task_id)
                database.run("DELETE FROM payloads WHERE task = ?", number)
                database.run("DELETE FROM tasks WHERE number = ?", number)
                delete_session(database, SessionKey(team, caller, session))
                database.run(
                    "DELETE FROM artifacts WHERE (team, user, session) = (?, ?, ?)",
                    team,
                    caller,
                    session,
                )
        await asyncio.sleep(0)  # Calls go on between batches.
