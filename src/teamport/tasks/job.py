"""One stretch of work on a task: from its stored state to its next pause or its end."""

import asyncio
import time
from contextlib import suppress
from typing import Protocol

from teamport.core.errors import StoreError
from teamport.core.task import MOST_STEPS, Outcome, Progress, Step, StepKind, Task
from teamport.tasks.store import Store


class Job:
    """What a running agent may know of its task, and say about it."""

    def __init__(self, task: Task, store: Store, opening: str | None = None) -> None:
        self.task = task
        self.store = store
        self.opening = opening
        """The agent's first message, if the task is new: it has no session or ledger yet."""
        self.usage = task.usage.model_copy()
        self.artifacts = {artifact.name: artifact for artifact in task.artifacts}
        self.steps = list(task.steps)
        self.steps_heard = len(self.steps)
        self.is_over = False
        self._saving: asyncio.Task[None] | None = None
        self.listeners: set[asyncio.Event] = set()
        self.is_suspended = False
        """The server is closing: stop at the next step, and leave the rest to another."""

    async def should_stop(self) -> bool:
        """Asks the store, because any process may cancel a task."""
        return self.is_suspended or await self.store.tasks.status(self.task.id) != "working"

    async def note_progress(self) -> None:
        if self.task.crashes:
            self.task = await self.store.tasks.change(self.task.id, Task.progressed)

    def report(self, text: str, kind: StepKind = "note") -> None:
        """Tell the caller of a step. Never include model thoughts or tool arguments."""
        number = self.steps[-1].number + 1 if self.steps else 1
        self.steps.append(Step(number=number, at=time.time(), kind=kind, text=text))
        self.wake_listeners()
        self._saving = self._saving or asyncio.create_task(self._save_soon())

    def progress(self) -> Progress:
        steps, artifacts = tuple(self.steps[-MOST_STEPS:]), tuple(self.artifacts.values())
        return Progress(steps, self.usage.model_copy(), artifacts)

    async def _save_soon(self) -> None:
        await asyncio.sleep(0.5)
        self._saving = None
        if not self.is_over:
            with suppress(StoreError):
                await self.store.tasks.change(self.task.id, lambda t: t.noted(self.progress()))

    def wake_listeners(self) -> None:
        for listener in self.listeners:
            listener.set()


class Agents(Protocol):
    """Whatever runs the agents."""

    async def advance(self, job: Job) -> Outcome | None:
        """Run the task to its next pause or its end. None if it stopped because it was told to."""
        ...

    async def release(self, task: Task) -> None:
        """Let go of whatever a cancelled task still holds elsewhere."""
        ...
