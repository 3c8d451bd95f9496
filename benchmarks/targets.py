"""teamport beside ADK's `to_mcp_server`, a bare Runner and other ways to reach a remote tool."""

from functools import partial
from statistics import median
from time import perf_counter

from benchmarks import mounts
from benchmarks.contenders import (
    bare_runner,
    peer,
    scratch_store,
    teamport,
    teamport_without_mcp,
)
from benchmarks.inputs import prose
from benchmarks.timing import heading, in_turn, medians, ms, python, row, times

SMALL = {"city": "Oslo", "note": prose(80)}
LARGE = {"city": "Oslo", "note": prose(3_000_000)}
WORK = {"pricer": "single_turn", "booker": "task with one tool call"}


def checked(runs, agent, order):
    async def work(run):
        receipt = await run(agent, order)
        assert receipt == order | {"price": 40}, f"wrong result: {str(receipt)[:200]}"

    return [partial(work, run) for run in runs]


async def beside_the_peer():
    def report(work, theirs, ours, target):
        row(work, ms(theirs), ms(ours), times(theirs / ours), target)

    heading("work", "`to_mcp_server`, ms", "teamport, ms", "theirs over ours", "target")
    for label, model_seconds, order, calls, targets in (
        ("100 ms a model call", 0.1, SMALL, 25, ("2.7x", "1.9x")),
        ("instant model", 0, SMALL, 500, ("2.3x", "1.5x")),
        ("instant model, 3 MB in and out", 0, LARGE, 11, ("", "")),
    ):
        speed = {"model_seconds": model_seconds}
        async with peer(**speed) as theirs, teamport(**speed) as ours:
            for (agent, work), target in zip(WORK.items(), targets, strict=True):
                pair = await medians(checked((theirs, ours), agent, order), calls)
                report(f"{work}, {label}", *pair, target)

    async with peer(protocol="2025-11-25") as theirs, teamport(protocol="2025-11-25") as ours:
        taken = await in_turn(checked((theirs, ours), "pricer", SMALL), 200)
    report("200 single_turn calls on one 2025-11-25 connection", *map(sum, taken), "10x")

    first, second = await starts(import_seconds=0, rounds=5)
    report("from process start to `tools/list`, first start", *first, "")
    report("the same, second start", *second, "2x")
    _, second = await starts(import_seconds=5, rounds=3)
    report("the same, for a team that takes 5 s more to import", *second, "as quick")
    drift = median(taken[1][-10:]) / median(taken[1][5:15])
    print(f"\nOf those 200 calls, our last ten took {times(drift)} the ten around our tenth.")


async def starts(*, import_seconds, rounds):
    """Their time and ours, for a first start and for a second."""

    async def to_list(contender):
        started = perf_counter()
        async with contender(import_seconds=import_seconds):
            return perf_counter() - started

    taken = []
    for _ in range(rounds):
        with scratch_store() as store:
            ours = partial(teamport, store=store)
            taken.append([await to_list(each) for each in (peer, ours, ours)])
    theirs, first, second = map(median, zip(*taken, strict=True))
    return (theirs, first), (theirs, second)


async def beside_the_floor():
    def report(work, floor, ours, target):
        row(work, ms(floor), ms(ours), times(ours / floor), target)

    heading("work", "floor, ms", "teamport, ms", "ours over the floor", "at most")
    async with bare_runner() as floor, teamport_without_mcp() as ours:
        for agent, work in WORK.items():
            pair = await medians(checked((floor, ours), agent, SMALL), 500, warm_up=20)
            report(f"{work}, beside a bare Runner", *pair, "1.5x")
    pair = await medians([python("-c", "pass"), python("-m", "teamport", "--help")], 15)
    report("`teamport --help`, beside `python -c pass`", *pair, "10x")


async def beside_other_mounts():
    heading("a turn with a warm mount, beside", "other, ms", "teamport, ms", "ours over the other")
    async with (
        mounts.mounted() as mounted,
        mounts.local() as local,
        mounts.bare_client() as client,
        mounts.toolset() as toolset,
    ):
        works = checked((mounted, local, client, toolset), "pricer", SMALL)
        ours, local, client, toolset = await medians(works, 500, warm_up=20)
    for other, theirs in (
        ("a local agent plus a bare SDK call", local + client),
        ("`McpToolset`", toolset),
    ):
        row(other, ms(theirs), ms(ours), times(ours / theirs))


PARTS = (beside_the_peer, beside_the_floor, beside_other_mounts)
