"""Changes to tasks that nobody would make again, kept until the store takes them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from teamport.core.errors import RefusedError, StoreError
from teamport.core.task import Task
from teamport.tasks.records import TaskRecords

_Change = tuple[str, Callable[[Task], Task]]


class Arrears:
    def __init__(self, records: TaskRecords) -> None:
        self._records = records
        self._owed: set[_Change] = set()

    def add(self, task_id: str, transition: Callable[[Task], Task]) -> None:
        self._owed.add((task_id, transition))

    async def apply(self, task_id: str, transition: Callable[[Task], Task]) -> None:
        """Now, or else once the store is back."""
        try:
            await self._records.apply(task_id, transition)
        except StoreError:
            self.add(task_id, transition)

    async def pay(self) -> None:
        """Raises `StoreError`."""
        for change in list(self._owed):
            with suppress(RefusedError):  # It has expired.
                await self._records.apply(change[0], partial(self._if_owed, change))
            self._owed.discard(change)

    def _if_owed(self, change: _Change, task: Task) -> Task:
        """Another `pay` may have been quicker, and the task may have moved on since."""
        return change[1](task) if change in self._owed else task
