"""The jobs of this process: runs them, keeps the store up with them, and stops them."""

import asyncio
import logging
import time
from collections.abc import Collection
from dataclasses import dataclass, field

from teamport.core.errors import StoreError
from teamport.core.task import Failure, Outcome, Task
from teamport.tasks import telemetry
from teamport.tasks.database import SupersededError
from teamport.tasks.job import Agents, Job, OnStep
from teamport.tasks.records import Glance
from teamport.tasks.store import Store

logger = logging.getLogger(__name__)

_SAVE_SECONDS = 0.5
_GRACE_SECONDS = 0.7


@dataclass
class _Running:
    job: Job
    work: asyncio.Task[Task] = field(init=False)
    saved: Task
    """The task as this job last stored it."""
    is_ending: bool = False
    """It was interrupted, or is storing its outcome: nothing may cancel it again."""


class Jobs:
    def __init__(self, store: Store, agents: Agents, most_running: int) -> None:
        self._store = store
        self._agents = agents
        self._places = asyncio.Semaphore(most_running)
        self._running: dict[str, _Running] = {}

    def __len__(self) -> int:
        """Those that run, or wait for their turn."""
        return len(self._running)

    def __contains__(self, task_id: str) -> bool:
        return task_id in self._running

    def start(self, task: Task, *, opening: str | None, due_at: float) -> asyncio.Task[Task]:
        """Run a task that this process has claimed. The result is the task as the job left it."""
        running = self._running[task.id] = _Running(Job(task, self._store, opening), task)
        running.work = asyncio.create_task(self._work(running, due_at))
        running.work.add_done_callback(lambda _: self._finished(running))
        return running.work

    async def follow(self, task_id: str, on_step: OnStep | None) -> Task:
        """Wait for a job to end, and return its task as it then is."""
        running = self._running[task_id]
        await running.job.listen(on_step)
        work = running.work
        if (
            work.done()
            and not work.cancelled()
            and not isinstance(work.exception(), SupersededError)
        ):
            return work.result()
        await asyncio.wait([work], timeout=0.05)  # It ignores its interruption: do not spin.
        return await self._store.tasks.get(task_id)

    def last_step(self, task: Task) -> str | None:
        steps = self._running[task.id].job.steps if task.id in self._running else task.steps
        return steps[-1].text if steps else None

    async def tend(self) -> None:
        """Store how far each job has got, and interrupt those that another process has ended."""
        if watched := {id: each for id, each in self._running.items() if not each.is_ending}:
            seen = await self._store.tasks.glance(watched)
            needy = [each for each in seen if _needs_care(watched[each.id], each)]
            await asyncio.gather(*(self._care_for(watched[each.id]) for each in needy))

    async def interrupt(self, task_id: str) -> None:
        """Stop a job now, even in the middle of a step."""
        if running := self._running.get(task_id):
            if not running.is_ending:
                running.is_ending = True
                running.work.cancel()
            await asyncio.wait([running.work], timeout=_GRACE_SECONDS)
            running.job.dismiss_listeners()

    async def close(self, seconds: float) -> None:
        """Give jobs this long, then a moment to end their step. Their tasks can resume."""
        await _wait(self._running.values(), seconds)
        for running in self._running.values():
            running.job.is_suspended = True
        await _wait(self._running.values(), _GRACE_SECONDS)
        await asyncio.gather(*map(self.interrupt, list(self._running)))

    async def _care_for(self, running: _Running) -> None:
        def note(task: Task) -> Task:
            is_ours = task.worker == running.job.task.worker and not running.is_ending
            return task.noted(running.job.progress()) if is_ours and task.is_working else task

        task = running.saved = await self._store.tasks.change(running.job.task.id, note)
        is_unwanted = task.status == "cancelled" and not task.dropped
        if not running.is_ending and (is_unwanted or task.worker != running.job.task.worker):
            await self.interrupt(task.id)

    async def _work(self, running: _Running, due_at: float) -> Task:
        def settle(task: Task) -> Task:
            task = task.settled(outcome, job.progress())
            # The same call again may simply run again, so its reply needs no write of its own.
            is_harmless = task.status == "completed" and job.has_started_no_tool
            return task.announced() if is_harmless else task

        job = running.job
        with self._store.database.fenced(job.task.id, job.task.worker or ""):
            outcome = await self._advance(job, due_at)
            running.is_ending = True
            return await self._store.tasks.change(job.task.id, settle)

    async def _advance(self, job: Job, due_at: float) -> Outcome | None:
        try:
            async with self._places:
                with telemetry.running(job.task, waited_seconds=max(time.time() - due_at, 0)):
                    outcome = await self._agents.advance(job)
                    if isinstance(outcome, Failure):
                        telemetry.job_failed(outcome.code)
                    return outcome
        except asyncio.CancelledError:
            return None  # Interrupted. What it spent and made is still recorded.
        except StoreError:
            # The task is as it was stored, and can carry on once the store is mended.
            raise
        except Exception as error:
            extra = {"task_id": job.task.id}
            logger.exception("Task %s hit a fault in teamport", job.task.id, extra=extra)
            return Failure(code="internal", message=crash_message(error, job.task))

    def _finished(self, running: _Running) -> None:
        task_id, running.is_ending = running.job.task.id, True
        del self._running[task_id]
        running.job.dismiss_listeners()
        if not running.work.cancelled() and (error := running.work.exception()):
            logger.error("Task %s was not saved: %s", task_id, error, extra={"task_id": task_id})


def crash_message(error: BaseException, task: Task) -> str:
    """Only the exception's kind: its text may hold secrets."""
    return f"{type(error).__name__} in task {task.id}. The details are in the server's log."


def _needs_care(running: _Running, seen: Glance) -> bool:
    job, saved = running.job, running.saved
    if seen.status != "working" or seen.worker != job.task.worker:
        return True
    has_news = job.steps[-1:] != list(saved.steps[-1:]) or job.usage != saved.usage
    return has_news and time.time() - saved.updated_at >= _SAVE_SECONDS


async def _wait(jobs: Collection[_Running], seconds: float) -> None:
    if jobs and seconds:
        await asyncio.wait([each.work for each in jobs], timeout=seconds)
