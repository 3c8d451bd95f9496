"""One stretch of work on a task: from its stored state to its next pause or its end."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Protocol

from teamport.core.task import MOST_STEPS, Outcome, Progress, Step, StepKind, Task
from teamport.tasks.store import Store

OnStep = Callable[[str], Awaitable[None]]


class Job:
    """What a running agent may know of its task, and say about it."""

    def __init__(self, task: Task, store: Store, opening: str | None = None) -> None:
        self.task = task
        self.store = store
        self.opening = opening
        """The agent's first message, if the task is new: it has no session or ledger yet."""
        self.has_started_no_tool = opening is not None
        self.usage = task.usage.model_copy()
        self.artifacts = {artifact.name: artifact for artifact in task.artifacts}
        self.steps = list(task.steps)
        self.is_suspended = False
        """The server is closing: stop at the next step, and leave the rest to another."""
        self._steps_heard = len(self.steps)
        self._is_dismissed = False
        self._news = asyncio.Event()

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
        self._wake_listeners()

    def progress(self) -> Progress:
        steps, artifacts = tuple(self.steps[-MOST_STEPS:]), tuple(self.artifacts.values())
        return Progress(steps, self.usage.model_copy(), artifacts)

    async def listen(self, on_step: OnStep | None) -> None:
        """Hear each step that no earlier call has heard, until `dismiss_listeners`."""
        heard = self._steps_heard
        while True:
            if on_step and heard < len(self.steps):
                heard = self._steps_heard = heard + 1
                await on_step(self.steps[heard - 1].text)
            elif self._is_dismissed:
                return
            else:
                await self._news.wait()

    def dismiss_listeners(self) -> None:
        self._is_dismissed = True
        self._wake_listeners()

    def _wake_listeners(self) -> None:
        self._news.set()
        self._news.clear()


class Agents(Protocol):
    """Whatever runs the agents."""

    def knows(self, task: Task) -> bool:
        """Whether its agent is here, with the mode and schemas that the task began with."""
        ...

    async def advance(self, job: Job) -> Outcome | None:
        """Run the task to its next pause or its end. None if it stopped because it was told to."""
        ...

    async def release(self, task: Task) -> None:
        """Let go of whatever a cancelled task still holds elsewhere."""
        ...
