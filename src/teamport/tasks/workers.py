"""Makes sure that each working task has exactly one job. Here, in the process that is asked."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Self

from teamport.core.errors import StoreError
from teamport.core.task import Task
from teamport.settings import Settings
from teamport.tasks.arrears import Arrears
from teamport.tasks.database import Presence
from teamport.tasks.expiry import expire
from teamport.tasks.job import Agents, OnStep
from teamport.tasks.jobs import Jobs
from teamport.tasks.records import Glance
from teamport.tasks.store import Store

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2
"""How often we look for what other processes did to a task."""
_EXPIRY_SECONDS = 3600


class Workers:
    def __init__(
        self, store: Store, agents: Agents, presence: Presence, settings: Settings
    ) -> None:
        self.jobs = Jobs(store, agents, settings.max_running)
        self.arrears = Arrears(store.tasks)
        self.id: str = presence.id
        self._store = store
        self._agents = agents
        self._presence = presence
        self._settings = settings
        self._claiming: set[str] = set()
        self._chores: set[asyncio.Task[None]] = set()
        self._is_closing = False

    @asynccontextmanager
    async def open(self) -> AsyncGenerator[Self]:
        self._repeat(self.jobs.tend, POLL_SECONDS)
        self._repeat(self.arrears.pay, POLL_SECONDS)
        self._repeat(lambda: expire(self._store.database, time.time()), _EXPIRY_SECONDS)
        try:
            yield self
        finally:
            await self.close(0)
            for chore in self._chores:
                chore.cancel()
            await asyncio.wait(self._chores)

    async def close(self, seconds: float) -> None:
        """Start no more jobs, and give those that run this long."""
        self._is_closing = True
        await self.jobs.close(seconds)

    @property
    def is_full(self) -> bool:
        return self._load >= self._settings.max_running + self._settings.max_queued

    @property
    def _load(self) -> int:
        return len(self.jobs)

    @property
    def first_worker(self) -> str | None:
        """Who has a new task from the moment that it is stored."""
        return self.id

    async def begin(self, task: Task, opening: str) -> None:
        """Run a task that has just been stored."""
        if task.worker is None:
            await self.pick_up(task)
        elif task.id not in self.jobs:
            self._start(task, opening=opening, due_at=task.updated_at)

    async def pick_up(self, task: Task | Glance) -> None:
        """Get a working task a job, unless a living process already runs it."""
        if (due := await self._due(task)) is not None:
            await self._claim(due.id, replacing=due.worker)

    async def watch(self, task: Task, on_step: OnStep | None) -> Task:
        """Follow a working task for a while, and return it as it then is."""
        if task.id not in self.jobs and (later := await self._watch_elsewhere(task)):
            heard = task.steps[-1].number if task.steps else 0
            for step in later.steps:
                if on_step and step.number > heard:
                    await on_step(step.text)
            return later
        return await self.jobs.follow(task.id, on_step)

    async def revive(self, task: Task) -> None:
        """A call is about to wait for this task. Nothing else would notice that its worker died."""
        await self.pick_up(task)

    async def is_alive(self, process: str | None) -> bool:
        if process is None or process == self.id:
            return process is not None
        return await self._presence.is_alive(process.partition("/")[0])

    async def _is_worker_alive(self, process: str | None) -> bool:
        return await self.is_alive(process)

    async def _watch_elsewhere(self, task: Task) -> Task | None:
        """The task a little later, or None as soon as it has a job here."""
        await self.pick_up(task)
        if task.id in self.jobs:
            return None
        await asyncio.sleep(POLL_SECONDS)
        return None if task.id in self.jobs else await self._store.tasks.get(task.id)

    async def _due(self, task: Task | Glance) -> Task | Glance | None:
        """What needs a job for this task to get on: itself, a message before it, or nothing."""
        if task.status != "working" or task.id in self.jobs:
            return None
        due = await self._first_in_line(task.conversation) if task.conversation else task
        return due if due and due.status == "working" and not await self._is_held(due) else None

    async def _is_held(self, task: Task | Glance) -> bool:
        if task.worker == self.id:
            return task.id in self.jobs
        return await self._is_worker_alive(task.worker)

    async def _first_in_line(self, conversation: str) -> Task | None:
        """The messages of one conversation run one at a time, in order."""
        for message in await self._store.tasks.open_messages(conversation):
            if not message.is_over or await self._is_held(message):
                return message
            # If its worker is only frozen, it must not write to the conversation when it wakes.
            await self._store.tasks.apply(message.id, partial(Task.released, worker=message.worker))
        return None

    async def _claim(self, task_id: str, *, replacing: str | None) -> None:
        if task_id in self.jobs or task_id in self._claiming or self._is_closing:
            return
        due_at = 0.0

        def claim(task: Task) -> Task:
            nonlocal due_at
            due_at = task.updated_at
            return task.claimed(self.id, replacing=replacing) if self._will_run(task) else task

        self._claiming.add(task_id)
        try:
            task = await self._store.tasks.change(task_id, claim)
        finally:
            self._claiming.remove(task_id)
        if task.worker == self.id and task.is_working and task_id not in self.jobs:
            self._start(task, opening=None, due_at=due_at)

    def _will_run(self, task: Task) -> bool:
        return True

    def _start(self, task: Task, *, opening: str | None, due_at: float) -> asyncio.Task[Task]:
        work = self.jobs.start(task, opening=opening, due_at=due_at)
        work.add_done_callback(lambda _: self._release_if_unsaved(task.id, work))
        if conversation := task.conversation:
            work.add_done_callback(lambda _: self._spawn(self._next_message(conversation, task.id)))
        return work

    def _release_if_unsaved(self, task_id: str, work: asyncio.Task[Task]) -> None:
        """Or other processes would leave the task to this one for as long as it lives."""

        def release(task: Task) -> Task:
            is_idle = task_id not in self.jobs and task_id not in self._claiming
            return task.released(self.id) if is_idle else task

        if not work.cancelled() and isinstance(work.exception(), StoreError):
            self.arrears.add(task_id, release)

    async def _next_message(self, conversation: str, last: str) -> None:
        with suppress(StoreError):  # Whoever waits for that message will pick it up.
            if (message := await self._first_in_line(conversation)) and message.id != last:
                await self.pick_up(message)

    def _repeat(self, chore: Callable[[], Awaitable[None]], seconds: float) -> None:
        async def forever() -> None:
            while True:
                try:
                    await chore()
                except StoreError as error:
                    logger.warning("%s", error)
                except Exception:
                    logger.exception("A regular chore failed")
                await asyncio.sleep(seconds)

        self._spawn(forever())

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._chores.add(chore := asyncio.create_task(work))
        chore.add_done_callback(self._chores.discard)
