"""Times teamport beside ADK's `to_mcp_server` and a bare Runner, in turn, and prints the ratios."""

import subprocess
import sys
import warnings
from statistics import median
from time import perf_counter

import anyio

from benchmarks import mounts
from benchmarks.contenders import bare_runner, peer, teamport, teamport_without_mcp

SMALL = {"city": "Oslo", "note": "x" * 80}
LARGE = {"city": "Oslo", "note": "x" * 3_000_000}
WORK = {"pricer": "single_turn", "booker": "task with one tool call"}


async def timed(run, agent, order):
    started = perf_counter()
    receipt = await run(agent, order)
    seconds = perf_counter() - started
    assert receipt == order | {"price": 40}, f"wrong result: {str(receipt)[:200]}"
    return seconds


async def in_turn(runs, agent, order, calls, *, warm_up=3):
    """Each contender's times. Taking turns spreads the machine's noise evenly."""
    rounds = [[await timed(run, agent, order) for run in runs] for _ in range(warm_up + calls)]
    return list(zip(*rounds[warm_up:], strict=True))


def row(work, theirs, ours, *, ratio=None):
    ratio = ratio or theirs / ours
    print(f"| {work} | {theirs * 1000:.1f} | {ours * 1000:.1f} | {ratio:.2f}x |", flush=True)


def heading(other, ratio):
    print(f"\n| work | {other}, ms | teamport, ms | {ratio} |\n|---|---:|---:|---:|")


async def beside_the_peer():
    heading("`to_mcp_server`", "theirs over ours")
    for label, model_seconds, order, calls in (
        ("100 ms a model call", 0.1, SMALL, 15),
        ("instant model", 0, SMALL, 300),
        ("instant model, 3 MB in and out", 0, LARGE, 7),
    ):
        async with peer(None, model_seconds) as theirs, teamport(None, model_seconds) as ours:
            for agent, work in WORK.items():
                row(
                    f"{work}, {label}",
                    *map(median, await in_turn((theirs, ours), agent, order, calls)),
                )

    async with peer("2025-11-25") as theirs, teamport("2025-11-25") as ours:
        times = await in_turn((theirs, ours), "pricer", SMALL, 200, warm_up=0)
    row("200 single_turn calls on one 2025-11-25 connection", *map(sum, times))

    starts = [[await time_to_list(each) for each in (peer, teamport)] for _ in range(5)]
    row("from process start to `tools/list`", *map(median, zip(*starts, strict=True)))
    drift = median(times[1][-10:]) / median(times[1][5:15])
    print(f"\nOf those 200 calls, our last ten took {drift:.2f}x the ten around our tenth.")


async def time_to_list(contender):
    started = perf_counter()
    async with contender():
        return perf_counter() - started


async def beside_the_floor():
    heading("floor", "ours over the floor")
    async with bare_runner() as floor, teamport_without_mcp() as ours:
        for agent, work in WORK.items():
            bare, stored = map(median, await in_turn((floor, ours), agent, SMALL, 500, warm_up=20))
            row(f"{work}, beside a bare Runner", bare, stored, ratio=stored / bare)

    commands = (["-c", "pass"], ["-m", "teamport", "--help"])
    runs = [[time_command(words) for words in commands] for _ in range(15)]
    bare, helped = map(median, zip(*runs, strict=True))
    row("`teamport --help`, beside `python -c pass`", bare, helped, ratio=helped / bare)


async def beside_other_mounts():
    heading("other", "ours over the other")
    async with (
        mounts.mounted() as mounted,
        mounts.local() as local,
        mounts.bare_client() as client,
        mounts.toolset() as toolset,
    ):
        times = await in_turn((mounted, local, client, toolset), "pricer", SMALL, 500, warm_up=20)
    ours, local, client, toolset = map(median, times)
    for other, theirs in (
        ("a local agent plus a bare SDK call", local + client),
        ("`McpToolset`", toolset),
    ):
        row(f"a turn with a warm mount, beside {other}", theirs, ours, ratio=ours / theirs)


def time_command(words):
    started = perf_counter()
    subprocess.run([sys.executable, *words], check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - started


if __name__ == "__main__":
    warnings.filterwarnings("ignore", message=r"\[EXPERIMENTAL\]")
    anyio.run(beside_the_peer)
    anyio.run(beside_the_floor)
    anyio.run(beside_other_mounts)
