"""Two replicas over HTTP, on PostgreSQL and Redis: under load, and when one dies or freezes."""

import signal
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from time import perf_counter

import anyio
import psutil

from benchmarks import team
from benchmarks.contenders import TOOLS, serve
from benchmarks.interfaces import listening
from benchmarks.timing import heading, row
from tests.daemons import Postgres, Redis

TASKS = 1000
RUNNING = "SELECT count(*) FROM teamport.tasks WHERE status = 'working' AND worker IS NOT NULL"
COUNTERS = {
    "statements that write": "SELECT pg_snapshot_xmax(pg_current_snapshot())",
    "rows written": "SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_user_tables",
    "statements of any kind": "SELECT sum(xact_commit) FROM pg_stat_database",
    "bytes of write-ahead log": "SELECT pg_current_wal_lsn() - '0/0'",
}


@asynccontextmanager
async def fleet(*options, **knobs):
    """Yields the database, and a function that starts a replica."""
    async with AsyncExitStack() as stack:
        database, queue = stack.enter_context(Postgres(fsync=True)), stack.enter_context(Redis())
        words = serve(team, database.url(), "--queue", queue.url, *options)
        yield database, lambda: stack.enter_async_context(listening(words, **knobs))


async def ask(database, query):
    return await anyio.to_thread.run_sync(database.sql, query)


async def counters(database, replicas):
    await anyio.sleep(11)  # An idle connection reports its counts within 10 seconds.
    counted = Counter({name: int(await ask(database, query)) for name, query in COUNTERS.items()})
    for name, pids in (
        ("PostgreSQL", [database.pid]),
        ("the replicas", [p.pid for p, _ in replicas]),
    ):
        family = [p for top in map(psutil.Process, pids) for p in (top, *top.children())]
        counted[f"CPU ms in {name}"] = sum(1000 * sum(each.cpu_times()[:2]) for each in family)
    return counted


async def load(tool_calls):
    """All the tasks at once, on a model that takes a second."""

    async def book(number):
        order = {"city": "Oslo", "note": f"order {number}"}
        (_, first), (_, second) = replicas[number % 2], replicas[1 - number % 2]
        result = await second.settle(await first.call(TOOLS["booker"], **order))
        assert result["output"] == order | {"price": 40}, result

    async def watch():
        while True:
            seen.append(int(await ask(database, RUNNING)))
            await anyio.sleep(0.5)

    async with fleet(model_seconds=1, tool_calls=tool_calls) as (database, start_replica):
        replicas = [await start_replica(), await start_replica()]
        before, started, seen = await counters(database, replicas), perf_counter(), []
        async with anyio.create_task_group() as watching:
            watching.start_soon(watch)
            async with anyio.create_task_group() as group:
                for number in range(TASKS):
                    group.start_soon(book, number)
            watching.cancel_scope.cancel()
        seconds = perf_counter() - started
        spent = await counters(database, replicas) - before
    each = {f"for each task: {name}": f"{total / TASKS:,.0f}" for name, total in spent.items()}
    return {"most running at once": f"{max(seen):,}", "seconds for all": f"{seconds:.0f}"} | each


async def under_load():
    short, long = await load(1), await load(10)
    heading(f"{TASKS:,} tasks, each with", "1 tool call", "10 tool calls")
    for name in long:
        row(name, short[name], long[name])


async def takeover():
    worker = "SELECT worker FROM teamport.tasks"
    heading("a worker is", "seconds until another has its task")
    for fate, number in (("killed", signal.SIGKILL), ("frozen", signal.SIGSTOP)):
        async with fleet("--wait=1", model_seconds=600) as (database, start_replica):
            process, client = await start_replica()
            await client.call(TOOLS["booker"], city="Oslo")
            await start_replica()
            first, started = await ask(database, worker), perf_counter()
            process.send_signal(number)
            while await ask(database, worker) == first:  # noqa: ASYNC110 - there is no event
                await anyio.sleep(0.1)
            row(fate, f"{perf_counter() - started:.1f}")


PARTS = (under_load, takeover)
