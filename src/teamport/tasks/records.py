"""Stored tasks. Every change is one atomic read, transition and write."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from teamport.core.errors import RefusedError
from teamport.core.shapes import JsonObject
from teamport.core.task import Status, Task
from teamport.tasks.database import Database


@dataclass(frozen=True)
class Page:
    tasks: list[Task]
    next_cursor: str | None


class TaskRecords:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def with_idempotency_key(self, key: str) -> Task | None:
        return next(map(self._whole, self._where("idempotency_key", key)), None)

    async def latest_message(self, conversation: str) -> Task | None:
        return next(
            iter(self._where("conversation", conversation, "ORDER BY number DESC LIMIT 1")), None
        )

    async def open_messages(self, conversation: str) -> list[Task]:
        """Oldest first. A cancelled message is open for as long as its job is winding down."""
        is_open = "status IN ('working', 'input_required') OR json_extract(record, '$.worker') > ''"
        return self._where("conversation", conversation, f"AND ({is_open}) ORDER BY number")

    async def add(self, task: Task, arguments: JsonObject) -> Task:
        """Store a new task and return it, or return the one that has its idempotency key."""
        with self._database.transaction():
            if task.idempotency_key and (
                twin := self._where("idempotency_key", task.idempotency_key)
            ):
                return self._whole(twin[0])
            self._database.run(
                "INSERT INTO tasks (id, team, caller, conversation, idempotency_key,"
                " status, call_key, has_artifacts, updated_at, expires_at, record)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(task.id, task.team, task.caller, task.conversation, task.idempotency_key),
                *_changing_columns(task),
            )
            self._write_payload(task.id, "arguments", arguments)
        return task

    async def get(self, task_id: str) -> Task:
        return self._whole(self._get(task_id))

    async def find(self, task_id: str, *, caller: str | None = None) -> Task:
        """Like `get`, for an id from outside. Another caller's task is not found."""
        if (found := self._where("id", task_id)) and caller in (None, found[0].caller):
            return self._whole(found[0])
        if self._database.run(
            "SELECT 1 FROM expired WHERE id = ? AND caller = coalesce(?, caller)", task_id, caller
        ):
            raise RefusedError(
                f"task_id {task_id!r} has expired, with its result and artifacts (--keep-days). "
                "Start a new task."
            )
        raise not_found(task_id)

    async def status(self, task_id: str) -> Status:
        [(status,)] = self._database.run("SELECT status FROM tasks WHERE id = ?", task_id)
        return status

    async def arguments(self, task_id: str) -> JsonObject:
        """As the caller sent them."""
        return self._read_payload(task_id, "arguments")

    async def change(self, task_id: str, transition: Callable[[Task], Task]) -> Task:
        """Apply a transition to the task as it is now. If that raises, nothing changes."""
        with self._database.transaction():
            before = self._get(task_id)
            if (after := transition(before)) is not before:
                after = after.model_copy(update={"updated_at": time.time()})
                self._database.run(
                    "UPDATE tasks SET status = ?, call_key = ?, has_artifacts = ?,"
                    " updated_at = ?, expires_at = ?, record = ? WHERE id = ?",
                    *(*_changing_columns(after), task_id),
                )
            if after.status == "completed" and before.status != "completed":
                self._write_payload(task_id, "output", after.output)
                return after
        return self._whole(after)

    async def unannounced(self, call_key: str, *, since: float) -> list[Task]:
        """Recent tasks of this very call that started a tool, and whose id never got out."""
        rows = self._database.run(
            "SELECT record FROM tasks WHERE call_key = ? AND updated_at >= ?"
            " AND EXISTS (SELECT 1 FROM ledger WHERE task = tasks.id)",
            *(call_key, since),
        )
        return [Task.model_validate_json(record) for (record,) in rows]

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
        filters = {"caller = ?": caller, "status = ?": status, "number < ?": cursor}
        chosen = {clause: value for clause, value in filters.items() if value}
        clauses = [*chosen, f"team IN ({', '.join('?' * len(teams))})" if teams else "1"]
        # Spelled out, so that SQLite can see that its partial indexes apply.
        clauses += ["status != 'completed'"] * (status not in (None, "completed"))
        clauses += ["has_artifacts = 1"] * with_artifacts
        rows = self._database.run(
            f"SELECT number, record FROM tasks WHERE {' AND '.join(clauses)}"
            " ORDER BY number DESC LIMIT ?",
            *(*chosen.values(), *teams, size + 1),
        )
        tasks = [Task.model_validate_json(record) for _, record in rows[:size]]
        return Page(tasks, str(rows[size - 1][0]) if len(rows) > size else None)

    def _get(self, task_id: str) -> Task:
        if found := self._where("id", task_id):
            return found[0]
        raise not_found(task_id)

    def _whole(self, task: Task) -> Task:
        if task.status != "completed":
            return task
        return task.model_copy(update={"output": self._read_payload(task.id, "output")})

    def _read_payload(self, task_id: str, name: str) -> Any:
        [(value,)] = self._database.run(
            "SELECT value FROM payloads JOIN tasks ON task = number WHERE id = ? AND name = ?",
            *(task_id, name),
        )
        return from_json(value)

    def _write_payload(self, task_id: str, name: str, value: object) -> None:
        self._database.run(
            "INSERT INTO payloads SELECT number, ?, ? FROM tasks WHERE id = ?",
            *(name, to_json(value), task_id),
        )

    def _where(self, column: str, value: str, more: str = "") -> list[Task]:
        rows = self._database.run(f"SELECT record FROM tasks WHERE {column} = ? {more}", value)
        return [Task.model_validate_json(record) for (record,) in rows]


def not_found(task_id: str) -> RefusedError:
    return RefusedError(f"task_id {task_id[:64]!r} was not found. List the tasks to find its id.")


def _changing_columns(task: Task) -> tuple[object, ...]:
    times = task.updated_at, task.updated_at + task.keep_seconds
    return task.status, task.call_key, bool(task.artifacts), *times, task.model_dump_json()
