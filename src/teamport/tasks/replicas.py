"""Workers that share tasks through Redis, on pydocket.

Its queue hands a task to whichever replica has room, and its heartbeats say which replicas live.
Redis holds nothing that the store lacks: a sweep offers again each working task that has no living
worker, which mends a killed or frozen replica and an emptied Redis alike.

A delivery ends as soon as its job has started. After any Redis error pydocket takes no more work
until its deliveries have ended, and a job may run for an hour.
"""

import asyncio
import hashlib
import logging
import time
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta
from typing import Self

from docket import Docket, Worker
from redis import RedisError
from typing_extensions import override

from teamport.core.errors import RefusedError, SetupError
from teamport.core.secrets import without_credentials
from teamport.core.task import Task
from teamport.settings import Settings
from teamport.tasks.database import Presence
from teamport.tasks.job import Agents
from teamport.tasks.lookout import Lookout
from teamport.tasks.records import Glance
from teamport.tasks.store import Store
from teamport.tasks.workers import Workers

logger = logging.getLogger(__name__)

_BEAT = timedelta(seconds=1)
_MISSED_BEATS = 6
_GRACE_SECONDS = 4
"""How long a replica may then be missing, since after Redis restarts all are."""
_REDIS_SECONDS = 5
_DELIVERIES_AT_ONCE = 16
_OFFERS_AT_ONCE = 200
ROLLOUT_SECONDS = 30
"""How long a task waits for a replica that has its version of the agent."""
_MARK = "/replica"


class Replica(Workers):
    def __init__(
        self,
        store: Store,
        agents: Agents,
        presence: Presence,
        settings: Settings,
        teams: Collection[str],
    ) -> None:
        super().__init__(store, agents, presence, settings)
        self.id = presence.id + _MARK
        self._teams = teams
        self._dockets: dict[str, Docket] = {}
        self._lookout = Lookout(store.tasks)
        self._has_room = asyncio.Event()
        self._queued: set[str] = set()
        """The tasks that wait for any replica, as far as this one knows."""
        self._strange_since: dict[str, float] = {}
        """When each task of another version of an agent was first offered here."""
        self._beating: set[str] = set()
        self._missing_since: dict[str, float] = {}
        self._roll_called_at = 0.0

    @override
    @asynccontextmanager
    async def open(self) -> AsyncGenerator[Self]:
        if self._settings.reload:
            raise SetupError("--reload is for one server. Leave it out, or leave out --queue.")
        async with AsyncExitStack() as stack:
            for team in self._teams:
                await self._join(team, stack)
            async with super().open():
                self._spawn(self._lookout.keep_watch())
                self._repeat(self._sweep, _BEAT.total_seconds())
                yield self

    @override
    async def close(self, seconds: float) -> None:
        self._has_room.set()
        await super().close(seconds)

    @property
    @override
    def _load(self) -> int:
        return len(self.jobs) + len(self._queued)

    @property
    @override
    def first_worker(self) -> None:
        return None

    @override
    async def pick_up(self, task: Task | Glance) -> None:
        if (due := await self._due(task)) is not None:
            self._queued.add(due.id)
            with suppress(RedisError, TimeoutError):  # The sweep says so, and offers it again.
                await self._offer([due])

    @override
    async def revive(self, task: Task) -> None:
        if task.id not in self._queued:  # Sooner than the sweep would.
            await self.pick_up(task)

    @override
    async def is_alive(self, process: str | None) -> bool:
        # The store knows of a kill at once, and only the heartbeat knows of a freeze.
        return await super().is_alive(process) and await self._is_worker_alive(process)

    @override
    async def _is_worker_alive(self, process: str | None) -> bool:
        if process is None or process == self.id or not process.endswith(_MARK):
            return await super().is_alive(process)
        if process in self._beating:
            return True
        missing_since = self._missing_since.setdefault(process, time.monotonic())
        return self._roll_called_at - missing_since < _GRACE_SECONDS

    @override
    async def _watch_elsewhere(self, task: Task) -> Task | None:
        await self._lookout.change_in(task)
        return None if task.id in self.jobs else await self._store.tasks.get(task.id)

    @override
    def _will_run(self, task: Task) -> bool:
        if self._agents.knows(task):
            return True
        now = time.monotonic()
        return now - self._strange_since.setdefault(task.id, now) > ROLLOUT_SECONDS

    @override
    def _start(self, task: Task, *, opening: str | None, due_at: float) -> asyncio.Task[Task]:
        work = super()._start(task, opening=opening, due_at=due_at)
        work.add_done_callback(lambda _: self._has_room.set())
        self._queued.discard(task.id)
        self._lookout.wake(task.id)
        return work

    @property
    def _has_place(self) -> bool:
        return len(self.jobs) + len(self._claiming) < self._settings.max_running

    async def _join(self, team: str, stack: AsyncExitStack) -> None:
        """One queue for each team of each store, so that any number of them can share a Redis."""
        url = self._settings.queue or ""
        name = hashlib.sha256(await self._store.secret("queue") + team.encode()).hexdigest()[:16]
        try:
            docket = Docket(
                f"teamport-{name}",
                url,
                heartbeat_interval=_BEAT,
                missed_heartbeats=_MISSED_BEATS,
                execution_ttl=timedelta(0),
            )
            async with asyncio.timeout(_REDIS_SECONDS):
                self._dockets[team] = await stack.enter_async_context(docket)
                await docket.workers()
        except (RedisError, TimeoutError, ValueError) as error:
            cause = error if isinstance(error, RedisError) else "its URL is not valid"
            raise SetupError(
                f"The queue {without_credentials(url)} cannot be used: "
                f"{'it does not answer' if isinstance(error, TimeoutError) else cause}. "
                "Check Redis and the URL in --queue."
            ) from None
        docket.register(self._take, ["take"])
        worker = Worker(
            docket,
            name=self.id,
            concurrency=_DELIVERIES_AT_ONCE,
            redelivery_timeout=_BEAT * _MISSED_BEATS,
            reconnection_delay=_BEAT,
            schedule_automatic_tasks=False,
        )
        await stack.enter_async_context(worker)
        taking = asyncio.create_task(worker.run_forever())
        stack.push_async_callback(asyncio.wait, [taking])
        stack.callback(taking.cancel)

    async def _offer(self, tasks: Sequence[Task | Glance]) -> None:
        """pydocket drops an offer whose key is already in the queue."""
        async with asyncio.timeout(_REDIS_SECONDS):
            for team, docket in self._dockets.items():
                offers = [
                    docket.call("take", key=task.id)(task.id, task.worker)
                    for task in tasks
                    if task.team == team
                ]
                if offers:
                    await docket.add_many(offers)

    async def _take(self, task_id: str, replacing: str | None) -> None:
        """If this replica stays full, the task goes back for another: the sweep offers it again."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_BEAT.total_seconds()):
                while not (self._has_place or self._is_closing):
                    self._has_room.clear()
                    await self._has_room.wait()
        if self._has_place:
            with suppress(RefusedError):  # It has expired.
                await self._claim(task_id, replacing=replacing)

    async def _sweep(self) -> None:
        try:
            await self._call_the_roll()
            working = await self._store.tasks.working(self._teams)
            waiting = [task for task in working if task.worker is None]
            self._queued = {task.id for task in waiting}
            for task_id in self._strange_since.keys() - {task.id for task in working}:
                del self._strange_since[task_id]
            held = {task.worker for task in working if task.worker}
            gone = {each for each in held if not await self._is_worker_alive(each)}
            # Our own, too, if its job ended while the store was down.
            orphans = [task for task in working if task.worker in {*gone, self.id}]
            due = await self._first_due(orphans, len(orphans))
            await self._offer(due + await self._first_due(waiting, _OFFERS_AT_ONCE))
        except (RedisError, TimeoutError) as error:
            self._missing_since.clear()
            logger.warning("New tasks wait until the queue answers: %r", error)

    async def _first_due(self, tasks: Sequence[Glance], most: int) -> list[Task | Glance]:
        """Messages that wait their turn, perhaps for days, take no place from other tasks."""
        found: list[Task | Glance] = []
        for task in {each.conversation or each.id: each for each in tasks}.values():
            if len(found) == most:
                break
            if (due := await self._due(task)) is not None:
                found.append(due)
        return found

    async def _call_the_roll(self) -> None:
        async with asyncio.timeout(_REDIS_SECONDS):
            asked_at = time.monotonic()
            rolls = [await docket.workers() for docket in self._dockets.values()]
        beating = {worker.name for roll in rolls for worker in roll}
        self._missing_since = {
            process: self._missing_since.get(process, asked_at)
            for process in {*self._beating, *self._missing_since} - beating
        }
        self._beating, self._roll_called_at = beating, asked_at
