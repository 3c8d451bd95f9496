"""The store in PostgreSQL, in a schema of its own. Each read or write is one round trip."""

import asyncio
import itertools
import re
import secrets
import time
from collections.abc import AsyncGenerator, Coroutine, Generator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, Self

import anyio
import asyncpg

from teamport.core.errors import StoreError
from teamport.core.secrets import without_credentials
from teamport.tasks.database import (
    FORMAT_VERSION,
    Statement,
    SupersededError,
    check_format,
    script,
)

CONNECTIONS = 10
PATIENCE_SECONDS = 20
"""How long a statement waits for a database that is restarting."""
_CONNECT_SECONDS = 5
_OUTAGES = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.OperatorInterventionError,
    asyncpg.PostgresConnectionError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.TooManyConnectionsError,
)
# The statements are written for one writer at a time. If two collide, the loser goes again.
_COLLISIONS = (asyncpg.UniqueViolationError, asyncpg.DeadlockDetectedError)
_BAD_VALUES = (asyncpg.DataError, asyncpg.ProgramLimitExceededError)


class Postgres:
    def __init__(self, url: str) -> None:
        self.id = secrets.token_hex(8)
        self.label = without_credentials(url)
        self._loop = asyncio.get_running_loop()
        self._fence = ContextVar[tuple[str, ...]]("fence", default=())
        self._pool = asyncpg.create_pool(
            url,
            min_size=1,
            max_size=CONNECTIONS,
            max_inactive_connection_lifetime=0,
            timeout=_CONNECT_SECONDS,
            command_timeout=PATIENCE_SECONDS,
            reset=_leave_as_it_is,
            server_settings={
                "search_path": "teamport",
                "application_name": f"teamport {self.id}",
                # So that a machine that vanishes is soon no longer counted as alive.
                "tcp_keepalives_idle": "5",
                "tcp_keepalives_interval": "2",
                "tcp_keepalives_count": "4",
            },
        )

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str) -> AsyncGenerator[Self]:
        database = cls(url)
        try:
            await database._prepare()
            yield database
        finally:
            database._pool.terminate()

    async def read(self, sql: str, *values: object) -> Sequence[Any]:
        return await self._run(self._fetch(_translated(sql), values))

    async def write(self, first: Statement, *rest: Statement) -> bool:
        fence = self._fence.get()
        sql = _as_one(first[0], *(each[0] for each in rest), is_fenced=bool(fence))
        values = [value for each in (first, *rest) for value in each[1:]]
        rows = await self._run(self._fetch(sql, [*values, *fence]))
        return bool(rows and rows[0][-1])

    async def sync(self) -> None:
        """Each commit has waited for the disk."""

    async def check(self) -> None:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                await self._pool.fetch("SELECT 1 FROM format")
        except (*_OUTAGES, asyncpg.PostgresError) as error:
            raise self._unusable(error) from error

    @contextmanager
    def fenced(self, task_id: str, worker: str) -> Generator[None]:
        token = self._fence.set((task_id, worker))
        try:
            yield
        finally:
            self._fence.reset(token)

    def presence(self) -> AbstractContextManager[Self]:
        return nullcontext(self)

    async def is_alive(self, process: str) -> bool:
        """It has a connection, or has had no time to make one since the database started."""
        [(answer,)] = await self.read(
            "SELECT EXISTS (SELECT 1 FROM pg_stat_activity WHERE application_name = ?)"
            " OR now() < pg_postmaster_start_time() + interval '5 seconds'",
            f"teamport {process}",
        )
        return answer

    async def _run(self, work: Coroutine[Any, Any, Sequence[Any]]) -> Sequence[Any]:
        """See a statement through, as SQLite would: no write lands after its job has stopped."""
        if asyncio.get_running_loop() is self._loop:
            outcome = asyncio.ensure_future(work)
        else:  # A blocking tool's own loop.
            outcome = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))
        cancellation = None
        with anyio.CancelScope(shield=True):
            while not outcome.done():
                try:
                    await asyncio.wait([outcome])
                except asyncio.CancelledError as error:
                    cancellation = error
        if cancellation:
            raise cancellation from outcome.exception()
        return outcome.result()

    async def _fetch(self, sql: str, values: Sequence[object]) -> Sequence[Any]:
        # PostgreSQL's text has no NUL. JSON escapes it, so only a name or an id can hold one.
        values = [each.replace("\0", "␀") if isinstance(each, str) else each for each in values]
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return await self._pool.fetch(sql, *values)
            except asyncpg.NoDataFoundError:
                return []
            except asyncpg.ObjectNotInPrerequisiteStateError:
                raise SupersededError("Another worker has taken this task over.") from None
            except _BAD_VALUES as error:
                raise ValueError(f"PostgreSQL cannot keep this value: {error}") from error
            except (*_COLLISIONS, *_OUTAGES) as error:
                if time.monotonic() > give_up_at or self._pool.is_closing():
                    raise self._unusable(error) from error
                if isinstance(error, asyncpg.ReadOnlySQLTransactionError):
                    await self._pool.expire_connections()  # After a failover, find the primary.
                await asyncio.sleep(0 if isinstance(error, _COLLISIONS) else 0.25)
            except asyncpg.PostgresError as error:
                raise self._unusable(error) from error

    async def _prepare(self) -> None:
        try:
            async with (await self._pool).acquire() as connection, connection.transaction():
                # Two processes that create the tables at once would both fail.
                await connection.execute("SELECT pg_advisory_xact_lock(hashtext('teamport'))")
                has = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'teamport')"
                if not await connection.fetchval(has):
                    if not await connection.fetchval("SELECT to_regnamespace('teamport')::oid"):
                        await connection.execute("CREATE SCHEMA teamport")
                    serial = "BIGINT GENERATED ALWAYS AS IDENTITY"
                    await connection.execute(script("schema.sql", serial=serial, bytes="BYTEA"))
                    await connection.execute(script("postgres.sql", version=str(FORMAT_VERSION)))
                check_format(self.label, await connection.fetchval("SELECT version FROM format"))
        except ValueError:  # Its text may hold a part of the password.
            raise StoreError(
                "--store is not a valid postgresql:// URL. "
                "Percent-encode any of @ : / ? # % in its password."
            ) from None
        except (*_OUTAGES, asyncpg.PostgresError) as error:
            raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> StoreError:
        return StoreError(
            f"The store {self.label} cannot be used: {str(error) or 'it does not answer'}. "
            "Nothing was deleted. Check the database and the URL in --store."
        )


@lru_cache(512)
def _translated(sql: str) -> str:
    numbers = itertools.count(1)
    sql = sql.replace("json_each(?)", "json_array_elements_text(?)")
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


@lru_cache(512)
def _as_one(first: str, *rest: str, is_fenced: bool) -> str:
    """Several statements as one, whose last column says whether the first changed a row."""
    parts = ", ".join(f"s{n} AS ({sql} RETURNING 1)" for n, sql in enumerate((first, *rest)))
    has_changed = "require(EXISTS (TABLE s0))" if rest else "EXISTS (TABLE s0)"
    return _translated(f"WITH {parts} SELECT {'fence(?, ?), ' * is_fenced}{has_changed}")


async def _leave_as_it_is(connection: object) -> None:
    """We change nothing in a session, so resetting it would only cost a round trip."""
