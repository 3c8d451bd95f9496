"""Many calls in a row, and many stored tasks. Every result is checked."""

import itertools
from contextlib import AsyncExitStack
from functools import partial

import anyio
import psutil

from benchmarks import team
from benchmarks.contenders import TOOLS, connect, scratch_store, serve
from benchmarks.timing import heading, medians, ms, row, times

IN_A_ROW, STORED, WARM_UP = 50_000, 100_000, 2000
numbers = itertools.count()


def serving(store):
    return connect(serve(team, store))


async def call(client, agent=None):
    number = next(numbers)
    order = {"city": "Oslo", "note": f"order {number}"}
    result = await client.call_tool(TOOLS[agent or ("booker", "pricer")[number % 2]], order)
    assert result.structured_content["output"] == order | {"price": 40}, result


async def calls(client, count, *, at_once, agent=None):
    async def caller():
        for _ in range(count // at_once):
            await call(client, agent)

    async with anyio.create_task_group() as group:
        for _ in range(at_once):
            group.start_soon(caller)


async def many_in_a_row(store):
    async with serving(store) as client:
        [server] = psutil.Process().children()
        await calls(client, WARM_UP, at_once=10)
        memory, files = server.memory_info().rss, server.num_fds()
        await calls(client, IN_A_ROW, at_once=10)
        growth = server.memory_info().rss / memory - 1
        print(
            f"Over {IN_A_ROW:,} calls, after {WARM_UP:,} to warm up, memory grew by {growth:.1%} "
            f"from {memory / 2**20:.0f} MiB. Open files went from {files} to {server.num_fds()}.",
            flush=True,
        )
        await calls(client, STORED - IN_A_ROW - WARM_UP, at_once=10, agent="pricer")


async def start(store):
    async with connect(serve(team, store, "--load-first")) as client:
        await client.list_tools()


async def many_stored(*stores):
    async def report(label, work, subjects, rounds):
        new, full = await medians([partial(work, each) for each in subjects], rounds, warm_up=1)
        row(label, ms(new), ms(full), times(full / new))

    heading("work", "new store, ms", f"{STORED:,} tasks, ms", "ratio")
    await report("start and stop", start, stores, 7)
    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(serving(store)) for store in stores]
        await report("a call", partial(call, agent="booker"), clients, 300)
        await report("`list_tasks`", lambda each: each.call_tool("list_tasks", {}), clients, 300)


async def endurance():
    with scratch_store() as few, scratch_store() as many:
        await many_in_a_row(many)
        await many_stored(few, many)


PARTS = (endurance,)
