"""What a caller can do with a task. Tools and forms, in both protocol eras, are views of this."""

import secrets
import time
from collections import Counter
from collections.abc import AsyncGenerator, Collection
from contextlib import asynccontextmanager
from typing import Any, Self

import anyio

from teamport.core.catalog import Tool
from teamport.core.digests import digest
from teamport.core.errors import RefusedError, needing_extra
from teamport.core.questions import Via
from teamport.core.results import Ran
from teamport.core.shapes import JsonObject
from teamport.core.task import Task
from teamport.settings import Settings
from teamport.tasks import telemetry
from teamport.tasks.job import Agents, OnStep
from teamport.tasks.records import not_found
from teamport.tasks.store import Store
from teamport.tasks.workers import Workers

REJOIN_SECONDS = 600
"""How long the same call resumes a task whose id never reached its caller."""
_KEY_LENGTH = 64
"""Stored tasks are found by these keys, so a change would start their calls anew."""


class Tasks:
    def __init__(
        self,
        store: Store,
        agents: Agents,
        workers: Workers,
        teams: Collection[str],
        settings: Settings,
    ) -> None:
        self.store = store
        self.teams = teams
        self._agents = agents
        self._workers = workers
        self._settings = settings
        self._calls_waiting: Counter[str] = Counter()
        self._waits: set[anyio.CancelScope] = set()
        self._is_draining = False
        self._has_drained = False

    @classmethod
    @asynccontextmanager
    async def open(
        cls, store: Store, agents: Agents, teams: Collection[str], settings: Settings
    ) -> AsyncGenerator[Self]:
        """On leaving, running tasks stop where another server can pick them up."""
        with store.database.presence() as presence:
            if settings.queue:
                with needing_extra("replicas", "--queue"):
                    from teamport.tasks.replicas import Replica
                workers = Replica(store, agents, presence, settings, teams)
            else:
                workers = Workers(store, agents, presence, settings)
            async with workers.open():
                yield cls(store, agents, workers, teams, settings)

    async def drain(self, seconds: float) -> None:
        """Take no more work, and give running tasks this long. Then calls stop waiting."""
        self._is_draining = True
        await self._workers.close(seconds)
        self._has_drained = True
        for patience in self._waits:
            patience.cancel()

    async def start(
        self,
        tool: Tool,
        arguments: JsonObject,
        *,
        caller: str,
        account: str | None = None,
        idempotency_key: str | None = None,
    ) -> Task:
        """Start a task, or find the one that this same call started before."""
        arguments = tool.parameters.decode(arguments, tool=tool.name)
        opening = tool.opening(arguments)
        scope = (tool.team, caller, tool.agent)
        call_key = digest(*scope, arguments, length=_KEY_LENGTH)
        await self._workers.arrears.pay()  # This very call may have been dropped in an outage.
        if idempotency_key is not None:
            idempotency_key = digest(*scope, idempotency_key, length=_KEY_LENGTH)
            if twin := await self.store.tasks.with_idempotency_key(idempotency_key):
                return await self.rejoin(twin)
        elif orphan := await self._adopt_orphan(call_key):
            return orphan
        self._check_room()
        conversation = None
        if tool.kind == "chat":
            conversation = await self._conversation(tool, arguments.get("conversation_id"), caller)
        now = time.time()
        fresh = Task(
            team=tool.team,
            caller=caller,
            account=account,
            tool=tool.name,
            agent=tool.agent,
            kind=tool.kind,
            contract=tool.contract,
            conversation=conversation,
            keep_seconds=self._settings.keep_seconds,
            created_at=now,
            updated_at=now,
            # A message waits its turn.
            worker=None if conversation else self._workers.first_worker,
            trace=telemetry.current_trace(),
            attendant=self._workers.id,
            call_key=call_key,
            idempotency_key=idempotency_key,
        )
        most = self._settings.max_per_caller
        if (
            task := await self.store.tasks.add(fresh, arguments, most_per_account=most)
        ) is not fresh:
            return await self.rejoin(task)
        with anyio.CancelScope(shield=True):  # So that a call that is cut short can stop it.
            await self._workers.begin(task, opening)
        return task

    async def find(self, task_id: str, *, caller: str) -> Task:
        """Another caller's task, or another team's, is not found. Raises `RefusedError`."""
        task = await self.store.tasks.find(task_id, caller=caller)
        if task.team not in self.teams:
            raise not_found(task_id)
        return task

    async def wait(self, task: Task, *, deadline: float, on_step: OnStep | None = None) -> Task:
        """Return the task once it ends or needs an answer, or at the deadline on anyio's clock."""
        if not task.is_working or self._has_drained:
            return task
        await self._workers.revive(task)
        with anyio.CancelScope(deadline=deadline) as patience:
            self._waits.add(patience)
            try:
                while task.is_working:
                    task = await self._workers.watch(task, on_step)
            finally:
                self._waits.remove(patience)
        return await self.store.tasks.get(task.id) if patience.cancelled_caught else task

    def progress(self, task: Task) -> str | None:
        return self._workers.jobs.last_step(task)

    async def ran(self, task: Task) -> list[Ran]:
        """What may have taken effect, if the task stopped short."""
        stopped_short = task.status in ("failed", "cancelled")
        return await self.store.ledger.ran(task.id) if stopped_short else []

    async def answer(
        self, task: Task, question_id: str, value: Any, *, via: Via, by: str | None = None
    ) -> Task:
        if task.question:
            await self._check_share(task)
        task = await self.store.record_answer(task, question_id, value, via=via, by=by)
        await self._workers.pick_up(task)
        return task

    async def cancel(self, task: Task) -> Task:
        cancelled = await self.store.tasks.change(task.id, Task.cancelled)
        await self._workers.jobs.interrupt(task.id)
        if not task.is_over and cancelled.status == "cancelled":
            await self._agents.release(cancelled)
        return await self.store.tasks.get(task.id)

    async def rejoin(self, task: Task) -> Task:
        if await self._is_overtaken(task):
            return task
        if task.dropped:
            await self._check_share(task)
        task = await self.store.tasks.change(task.id, lambda now: now.rejoined(self._workers.id))
        await self._workers.pick_up(task)
        return task

    async def announce(self, task: Task) -> None:
        """Note that the caller is being given the task's id."""
        if task.call_key:
            await self.store.tasks.apply(task.id, Task.announced)

    @asynccontextmanager
    async def attending(self, task: Task) -> AsyncGenerator[None]:
        """Around the call that started a task: if the call is cut short, the task stops."""
        self._calls_waiting[task.id] += 1
        try:
            yield
        except BaseException:
            if self._calls_waiting[task.id] == 1:
                with anyio.CancelScope(shield=True):
                    await self._workers.arrears.apply(task.id, self._abandon)
            raise
        finally:
            self._calls_waiting[task.id] -= 1
            if not self._calls_waiting[task.id]:
                del self._calls_waiting[task.id]

    def _abandon(self, task: Task) -> Task:
        """Unless the same call has come again, and waits in another process."""
        return task.abandoned() if task.attendant == self._workers.id else task

    def _check_room(self) -> None:
        if self._is_draining:
            raise RefusedError("The server is shutting down, and started nothing. Call again.")
        if self._workers.is_full:
            running, queued = self._settings.max_running, self._settings.max_queued
            raise RefusedError(
                f"The server is at its limit of {running:,} running and {queued:,} queued tasks "
                "(--max-running, --max-queued). Call again later."
            )

    async def _check_share(self, task: Task) -> None:
        """Before a task resumes. It gets twice the room, so new calls crowd out no answer."""
        most = 2 * self._settings.max_per_caller
        if task.account and await self.store.tasks.count_working(task.account) >= most:
            raise RefusedError(
                f"You have {most:,} tasks working, twice --max-per-caller, so this one was left "
                "as it was. Wait for some, or cancel them, and send this again."
            )

    async def _conversation(self, tool: Tool, named: str | None, caller: str) -> str:
        """The conversation that a new message joins. Raises `RefusedError`."""
        if not named:
            return secrets.token_hex(16)
        latest = await self.store.tasks.latest_message(named)
        if latest is None or (latest.team, latest.caller) != (tool.team, caller):
            raise RefusedError(
                f"conversation_id {named[:64]!r} was not found. Leave it out to start a new one."
            )
        for message in await self.store.tasks.open_messages(named):
            if message.question:
                raise RefusedError(
                    f"conversation_id names a conversation that waits for an answer in task "
                    f"{message.id}. Call wait_task to see the question, or cancel_task to drop it."
                )
        return named

    async def _is_overtaken(self, task: Task) -> bool:
        """A dropped message cannot be revived once its conversation has moved on."""
        if not (task.dropped and task.conversation):
            return False
        latest = await self.store.tasks.latest_message(task.conversation)
        return latest is not None and latest.id != task.id

    async def _adopt_orphan(self, call_key: str) -> Task | None:
        def adopt(task: Task) -> Task:
            nonlocal adopted
            # Looked at again inside the change: another call may be adopting it too.
            adopted = bool(task.call_key) and task.attendant == seen.attendant
            return task.rejoined(self._workers.id) if adopted else task

        adopted = False
        for seen in await self.store.tasks.unannounced(
            call_key, since=time.time() - REJOIN_SECONDS
        ):
            if not (await self._workers.is_alive(seen.attendant) or await self._is_overtaken(seen)):
                if seen.dropped:
                    await self._check_share(seen)
                task = await self.store.tasks.change(seen.id, adopt)
                if adopted:
                    return task
        return None
