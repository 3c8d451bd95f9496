"""Stored tasks. A change is written only if the task is still as it was read, or is tried again."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from teamport.core.errors import RefusedError
from teamport.core.shapes import JsonObject
from teamport.core.task import Status, Task
from teamport.tasks import telemetry
from teamport.tasks.database import Database, Statement

_ADD = """
    INSERT INTO tasks (
        id, team, caller, account, conversation, idempotency_key,
        status, worker, call_key, has_artifacts, updated_at, expires_at, record, turn
    ) SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,
        (SELECT coalesce(max(turn), 0) + 1 FROM tasks WHERE conversation = ?)
    WHERE NOT EXISTS (SELECT 1 FROM tasks WHERE id = ? OR idempotency_key = ?)
        AND (SELECT count(*) FROM tasks WHERE account = ? AND status = 'working') < ?
"""
_CHANGE = """
    UPDATE tasks SET status = ?, worker = ?, call_key = ?, has_artifacts = ?,
        updated_at = ?, expires_at = ?, record = ?
    WHERE id = ? AND record = ?
"""
_ANY_OF = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Page:
    tasks: list[Task]
    next_cursor: str | None


class Glance(NamedTuple):
    """As much of a task as it takes to see that it has changed, and who has it."""

    id: str
    team: str
    conversation: str | None
    status: Status
    worker: str | None
    updated_at: float


_GLANCE = f"SELECT {', '.join(Glance._fields)} FROM tasks"


class TaskRecords:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, task: Task, arguments: JsonObject, *, most_per_account: int) -> Task:
        """Store a new task and return it, or return the one that has its idempotency key.

        Raises:
            RefusedError: Its account has too many working already.
        """
        fixed = task.id, task.team, task.caller, task.account, task.conversation
        checks = task.conversation, task.id, task.idempotency_key, task.account, most_per_account
        statement = _ADD, *fixed, task.idempotency_key, *_changing_columns(task), *checks
        # It is there already if only the reply to an earlier try was lost.
        if await self._database.write(
            statement, _payload(task.id, "arguments", arguments)
        ) or await self._where("id = ?", task.id):
            telemetry.task_began(task)
            return task
        if task.idempotency_key and (twin := await self.with_idempotency_key(task.idempotency_key)):
            return twin
        raise RefusedError(
            f"You have {most_per_account:,} tasks working, the limit for one caller "
            "(--max-per-caller). Wait for some, or cancel them, and call again."
        )

    async def change(self, task_id: str, transition: Callable[[Task], Task]) -> Task:
        """Apply a transition to the task as it is now. If that raises, nothing changes."""
        task = await self.apply(task_id, transition)
        return await self._whole(task) if task.output is None else task

    async def apply(self, task_id: str, transition: Callable[[Task], Task]) -> Task:
        """Like `change`, but without reading an output that is already stored."""
        while True:
            record = await self._record(task_id)
            before = Task.model_validate_json(record)
            if (after := transition(before)) is before:
                return after
            after = after.model_copy(update={"updated_at": time.time()})
            completes = after.status == "completed" and before.status != "completed"
            output = [_payload(task_id, "output", after.output)] if completes else []
            if await self._database.write(
                (_CHANGE, *_changing_columns(after), task_id, record), *output
            ):
                telemetry.task_changed(before, after)
                return after

    async def get(self, task_id: str) -> Task:
        return await self._whole(Task.model_validate_json(await self._record(task_id)))

    async def find(self, task_id: str, *, caller: str | None = None) -> Task:
        """Like `get`, for an id from outside. Another caller's task is not found."""
        if (found := await self._where("id = ?", task_id)) and caller in (None, found[0].caller):
            return await self._whole(found[0])
        if await self._database.read(
            "SELECT 1 FROM expired WHERE id = ? AND caller = coalesce(?, caller)", task_id, caller
        ):
            raise RefusedError(
                f"task_id {task_id!r} has expired, with its result and artifacts (--keep-days). "
                "Start a new task."
            )
        raise not_found(task_id)

    async def status(self, task_id: str) -> Status:
        [(status,)] = await self._database.read("SELECT status FROM tasks WHERE id = ?", task_id)
        return status

    async def arguments(self, task_id: str) -> JsonObject:
        """As the caller sent them."""
        return await self._read_payload(task_id, "arguments")

    async def glance(self, task_ids: Collection[str]) -> list[Glance]:
        rows = await self._database.read(f"{_GLANCE} WHERE id {_ANY_OF}", _listed(task_ids))
        return [Glance(*row) for row in rows]

    async def working(self, teams: Collection[str]) -> list[Glance]:
        """Oldest first."""
        query = f"{_GLANCE} WHERE status = 'working' AND team {_ANY_OF} ORDER BY updated_at"
        return [Glance(*row) for row in await self._database.read(query, _listed(teams))]

    async def count_working(self, account: str) -> int:
        query = "SELECT count(*) FROM tasks WHERE account = ? AND status = 'working'"
        [(count,)] = await self._database.read(query, account)
        return count

    async def with_idempotency_key(self, key: str) -> Task | None:
        found = await self._where("idempotency_key = ?", key)
        return await self._whole(found[0]) if found else None

    async def latest_message(self, conversation: str) -> Task | None:
        found = await self._where("conversation = ? ORDER BY turn DESC LIMIT 1", conversation)
        return found[0] if found else None

    async def open_messages(self, conversation: str) -> list[Task]:
        """Oldest first. A cancelled message is open for as long as its job is winding down."""
        is_open = "status IN ('working', 'input_required') OR worker IS NOT NULL"
        return await self._where(f"conversation = ? AND ({is_open}) ORDER BY turn", conversation)

    async def unannounced(self, call_key: str, *, since: float) -> list[Task]:
        """Recent tasks of this very call that started a tool, and whose id never got out."""
        started_a_tool = "EXISTS (SELECT 1 FROM ledger WHERE task = tasks.id)"
        return await self._where(
            f"call_key = ? AND updated_at >= ? AND {started_a_tool}", call_key, since
        )

    async def page(
        self,
        *,
        caller: str | None = None,
        teams: Collection[str] = (),
        status: Status | None = None,
        cursor: str | None = None,
        with_artifacts: bool = False,
        size: int = 50,
    ) -> Page:
        """Tasks, newest first, without their outputs."""
        if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
            raise RefusedError("cursor is not one that a listing gave. Leave it out to start over.")
        filters = {"caller = ?": caller, "status = ?": status, "number < ?": int(cursor or 0)}
        chosen = {clause: value for clause, value in filters.items() if value}
        clauses = [*chosen, f"team IN ({', '.join('?' * len(teams))})" if teams else "TRUE"]
        # Spelled out, so that the database can see that its partial indexes apply.
        clauses += ["status != 'completed'"] * (status not in (None, "completed"))
        clauses += ["has_artifacts = 1"] * with_artifacts
        rows = await self._database.read(
            f"SELECT number, record FROM tasks WHERE {' AND '.join(clauses)}"
            " ORDER BY number DESC LIMIT ?",
            *(*chosen.values(), *teams, size + 1),
        )
        tasks = [Task.model_validate_json(record) for _, record in rows[:size]]
        return Page(tasks, str(rows[size - 1][0]) if len(rows) > size else None)

    async def _record(self, task_id: str) -> str:
        if rows := await self._database.read("SELECT record FROM tasks WHERE id = ?", task_id):
            return rows[0][0]
        raise not_found(task_id)

    async def _whole(self, task: Task) -> Task:
        if task.status != "completed":
            return task
        return task.model_copy(update={"output": await self._read_payload(task.id, "output")})

    async def _read_payload(self, task_id: str, name: str) -> Any:
        [(value,)] = await self._database.read(
            "SELECT value FROM payloads WHERE task = ? AND name = ?", task_id, name
        )
        return from_json(value)

    async def _where(self, condition: str, *values: object) -> list[Task]:
        rows = await self._database.read(f"SELECT record FROM tasks WHERE {condition}", *values)
        return [Task.model_validate_json(record) for (record,) in rows]


def not_found(task_id: str) -> RefusedError:
    return RefusedError(f"task_id {task_id[:64]!r} was not found. List the tasks to find its id.")


def _payload(task_id: str, name: str, value: object) -> Statement:
    sql = "INSERT INTO payloads VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    return sql, task_id, name, to_json(value)


def _listed(names: Collection[str]) -> str:
    return to_json(list(names)).decode()


def _changing_columns(task: Task) -> tuple[object, ...]:
    times = task.updated_at, task.updated_at + task.keep_seconds
    has_artifacts = int(bool(task.artifacts))
    return task.status, task.worker, task.call_key, has_artifacts, *times, task.model_dump_json()
