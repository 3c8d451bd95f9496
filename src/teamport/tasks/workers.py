"""Runs this process's jobs, and makes sure that each working task has exactly one."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import anyio

from teamport.core.errors import StoreError
from teamport.core.task import Failure, Outcome, Task
from teamport.tasks.job import Agents, Job
from teamport.tasks.presence import Presence
from teamport.tasks.store import Store

logger = logging.getLogger(__name__)

OnStep = Callable[[str], Awaitable[None]]

POLL_SECONDS = 0.2
"""How often a waiting call looks for what other processes did to its task."""
_GRACE_SECONDS = 0.7


@dataclass(frozen=True)
class _Running:
    job: Job
    work: asyncio.Task[Task]


class Workers:
    def __init__(self, store: Store, agents: Agents, presence: Presence, most_running: int) -> None:
        self._places = asyncio.Semaphore(most_running)
        self._store = store
        self._agents = agents
        self._presence = presence
        self._running: dict[str, _Running] = {}
        self._is_closing = False

    def start(self, task: Task, opening: str | None = None) -> None:
        """Run a task that this process has claimed."""
        job = Job(task, self._store, opening)
        work = asyncio.create_task(self._work(job))
        self._running[task.id] = _Running(job, work)
        work.add_done_callback(lambda _: self._finished(job))

    async def pick_up(self, task: Task) -> None:
        """Run a working task here, unless a living process already does."""
        if task.status != "working" or task.id in self._running or self._is_closing:
            return
        if (first := await self._first_in_line(task)).id != task.id:
            await self.pick_up(first)
            return
        us = self._presence.id
        if task.worker != us and self._presence.is_alive(task.worker):
            return
        claimed = await self._store.tasks.change(
            task.id, lambda current: current.claimed(us, replacing=task.worker)
        )
        if claimed.worker == us and claimed.status == "working" and task.id not in self._running:
            self.start(claimed)

    async def watch(self, task: Task, on_step: OnStep | None) -> Task:
        """Follow a working task for a while, and return it as it then is."""
        await self.pick_up(task)
        if (running := self._running.get(task.id)) and not running.work.done():
            with anyio.move_on_after(POLL_SECONDS):
                await self._listen(running, on_step)
            if running.work.done() and not running.work.cancelled():
                return running.work.result()
        else:
            await anyio.sleep(0 if running else POLL_SECONDS)
        task = await self._store.tasks.get(task.id)
        if task.status == "cancelled" and not task.dropped:
            await self.interrupt(task.id)
        return task

    def __len__(self) -> int:
        """Jobs that run, or wait for their turn."""
        return len(self._running)

    def last_step(self, task_id: str) -> str | None:
        running = self._running.get(task_id)
        return running.job.steps[-1].text if running and running.job.steps else None

    async def interrupt(self, task_id: str) -> None:
        """Stop a job now, even in the middle of a step."""
        if running := self._running.get(task_id):
            running.work.cancel()
            await asyncio.wait([running.work], timeout=_GRACE_SECONDS)

    async def close(self, seconds: float) -> None:
        """Let steps under way end, briefly, then interrupt the rest. Their tasks can resume."""
        self._is_closing = True
        if self._running and seconds:
            await asyncio.wait([each.work for each in self._running.values()], timeout=seconds)
        for running in self._running.values():
            running.job.is_suspended = True
        if self._running:
            await asyncio.wait(
                [each.work for each in self._running.values()], timeout=_GRACE_SECONDS
            )
        await asyncio.gather(*map(self.interrupt, list(self._running)))

    async def _first_in_line(self, task: Task) -> Task:
        """The messages of one conversation run one at a time, in order."""
        if task.conversation:
            for message in await self._store.tasks.open_messages(task.conversation):
                if not message.is_over or self._presence.is_alive(message.worker):
                    return message
        return task

    async def _listen(self, running: _Running, on_step: OnStep | None) -> None:
        job, woken = running.job, asyncio.Event()
        if on_step is None:
            await asyncio.wait([running.work])
            return
        job.listeners.add(woken)
        try:
            heard = job.steps_heard
            while heard < len(job.steps) or not running.work.done():
                if heard < len(job.steps):
                    heard = job.steps_heard = heard + 1
                    await on_step(job.steps[heard - 1].text)
                else:
                    await woken.wait()
                    woken.clear()
        finally:
            job.listeners.discard(woken)

    async def _work(self, job: Job) -> Task:
        outcome: Outcome | None = None
        try:
            async with self._places:
                outcome = await self._agents.advance(job)
        except asyncio.CancelledError:
            pass  # Interrupted. What it spent and made is still recorded below.
        except StoreError:
            # The task is as it was stored, and can carry on once the store is mended.
            raise
        except Exception as error:
            logger.exception("Task %s hit a fault in teamport", job.task.id)
            outcome = Failure(code="internal", message=crash_message(error, job.task))
        job.is_over = True
        task = await self._store.tasks.change(
            job.task.id, lambda task: task.settled(outcome, job.progress())
        )
        if task.conversation and task.is_over:
            await self.pick_up(await self._first_in_line(task))
        return task

    def _finished(self, job: Job) -> None:
        work = self._running.pop(job.task.id).work
        job.wake_listeners()
        if not work.cancelled() and (error := work.exception()):
            logger.error("Task %s could not be saved: %s", job.task.id, error)


def crash_message(error: BaseException, task: Task) -> str:
    """Only the exception's kind: its text may hold secrets."""
    return f"{type(error).__name__} in task {task.id}. The details are in the server's log."
