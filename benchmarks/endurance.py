"""Many calls at once, many calls in a row, and many stored tasks. Every result is checked."""

import itertools
import warnings
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from time import perf_counter

import anyio
import psutil

from benchmarks import team
from benchmarks.contenders import TOOLS, connect, scratch_store

AT_ONCE, IN_A_ROW, STORED, WARM_UP = 1000, 50_000, 100_000, 2000
numbers = itertools.count()


def serving(store, model_seconds=0):
    words = ["-m", "teamport", "serve", str(Path(team.__file__)), "--store", store]
    return connect(words, None, model_seconds)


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


async def seconds_for(work):
    started = perf_counter()
    await work
    return perf_counter() - started


async def many_at_once():
    with scratch_store() as store:
        async with serving(store, model_seconds=1) as client:
            seconds = await seconds_for(calls(client, AT_ONCE, at_once=AT_ONCE))
    print(f"{AT_ONCE:,} calls at once, at 1 s a model call, were all right after {seconds:.0f} s.")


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
    started = perf_counter()
    async with serving(store) as client:
        await client.list_tools()
        return perf_counter() - started


async def many_stored(few, many):
    starts = [[await start(store) for store in (few, many)] for _ in range(7)]
    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(serving(store)) for store in (few, many)]

        async def in_turn(work):
            return [[await seconds_for(work(each)) for each in clients] for _ in range(300)]

        times = {
            "start": starts,
            "a call": await in_turn(lambda client: call(client, "booker")),
            "`list_tasks`": await in_turn(lambda client: client.call_tool("list_tasks", {})),
        }
    print(f"\n| work | new store, ms | {STORED:,} tasks, ms | ratio |\n|---|---:|---:|---:|")
    for work, pairs in times.items():
        new, full = map(median, zip(*pairs, strict=True))
        print(f"| {work} | {new * 1000:.1f} | {full * 1000:.1f} | {full / new:.2f}x |")


async def main():
    await many_at_once()
    with scratch_store() as few, scratch_store() as many:
        await many_in_a_row(many)
        await many_stored(few, many)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", message=r"\[EXPERIMENTAL\]")
    anyio.run(main)
