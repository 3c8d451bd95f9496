"""`--reload`: swaps in a team's new code while tasks run."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from pathlib import Path

from teamport.adk.agents import TeamAgents
from teamport.core.task import Outcome, Task
from teamport.tasks.job import Job

logger = logging.getLogger(__name__)


class Generations:
    """New jobs go to the newest agents. Older ones are closed once their last job has ended."""

    def __init__(self, first: TeamAgents) -> None:
        self._newest = first
        self._jobs: Counter[TeamAgents] = Counter()

    async def replace(self, newest: TeamAgents) -> None:
        old, self._newest = self._newest, newest
        await self._retire(old)

    def knows(self, task: Task) -> bool:
        return self._newest.knows(task)

    async def advance(self, job: Job) -> Outcome | None:
        agents = self._newest
        self._jobs[agents] += 1
        try:
            return await agents.advance(job)
        finally:
            self._jobs[agents] -= 1
            await self._retire(agents)

    async def release(self, task: Task) -> None:
        await self._newest.release(task)

    async def close(self) -> None:
        await self._newest.close()

    async def _retire(self, agents: TeamAgents) -> None:
        if agents is not self._newest and not self._jobs[agents]:
            del self._jobs[agents]
            try:
                await agents.close()
            except Exception:
                logger.exception("The team's earlier code did not close cleanly")


@asynccontextmanager
async def following_edits(
    folders: Collection[Path], on_edit: Callable[[], Awaitable[None]]
) -> AsyncGenerator[None]:
    from watchfiles import Change, DefaultFilter, awatch  # pyright: ignore - it may use trio

    is_wanted = DefaultFilter()

    def is_source(change: Change, path: str) -> bool:
        return path.endswith((".py", ".yaml", ".yml", ".env")) and is_wanted(change, path)

    async def follow() -> None:
        async for _ in awatch(*folders, watch_filter=is_source, stop_event=stop):
            await on_edit()

    stop = asyncio.Event()  # Cancelling alone would leave its thread waiting for 5 seconds.
    watcher = asyncio.create_task(follow())
    try:
        yield
    finally:
        stop.set()
        watcher.cancel()
        await asyncio.wait([watcher])
