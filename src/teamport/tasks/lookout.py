"""Waits for tasks that run in other processes, with one query for all of them."""

import asyncio

from teamport.core.errors import StoreError
from teamport.core.task import Task
from teamport.tasks.records import TaskRecords

_SOONEST_SECONDS = 0.005
_LATEST_SECONDS = 0.2
_SECONDS_PER_TASK = 0.0002
"""A larger query is made less often, so that it stays a small part of the work."""


class Lookout:
    def __init__(self, records: TaskRecords) -> None:
        self._records = records
        self._waiting: dict[str, dict[asyncio.Future[None], float]] = {}
        self._has_newcomer = asyncio.Event()

    async def change_in(self, task: Task) -> None:
        """Return once the stored task is no longer as given, or at `wake`."""
        woken = asyncio.Future[None]()
        waiters = self._waiting.setdefault(task.id, {})
        waiters[woken] = task.updated_at
        self._has_newcomer.set()
        try:
            await woken
        finally:
            del waiters[woken]
            if not waiters:
                del self._waiting[task.id]

    def wake(self, task_id: str, *, unless_at: float | None = None) -> None:
        for woken, updated_at in self._waiting.get(task_id, {}).items():
            if updated_at != unless_at and not woken.done():
                woken.set_result(None)

    async def keep_watch(self) -> None:
        """Look often just after a waiter comes, since many tasks are short, and then less."""
        pause = _LATEST_SECONDS
        while True:
            try:
                async with asyncio.timeout(pause if self._waiting else None):
                    await self._has_newcomer.wait()
                pause = _SOONEST_SECONDS
                await asyncio.sleep(pause + len(self._waiting) * _SECONDS_PER_TASK)
            except TimeoutError:
                pause = min(pause * 1.2 + len(self._waiting) * _SECONDS_PER_TASK, _LATEST_SECONDS)
            self._has_newcomer.clear()
            await self._look(list(self._waiting))

    async def _look(self, task_ids: list[str]) -> None:
        try:
            seen = {each.id: each.updated_at for each in await self._records.glance(task_ids)}
        except StoreError:
            seen = {}  # Each waiter then reads for itself, and tells its caller what is wrong.
        for task_id in task_ids:
            self.wake(task_id, unless_at=seen.get(task_id))
