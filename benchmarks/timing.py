"""Takes times, in turn, and prints them as Markdown tables."""

import subprocess
import sys
from statistics import median
from time import perf_counter


async def seconds_for(work):
    started = perf_counter()
    await work()
    return perf_counter() - started


async def in_turn(works, rounds, *, warm_up=0):
    """Each one's times. Taking turns spreads the machine's noise evenly."""
    taken = [[await seconds_for(work) for work in works] for _ in range(warm_up + rounds)]
    return list(zip(*taken[warm_up:], strict=True))


async def medians(works, rounds, *, warm_up=3):
    return [median(times) for times in await in_turn(works, rounds, warm_up=warm_up)]


def python(*words, env=None):
    """A whole run of the interpreter, as something to time. Its result is what it printed."""

    async def run():
        return _output([sys.executable, *map(str, words)], env)

    return run


def _output(words, env):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, env=env).stdout


def heading(*titles):
    print(f"\n| {' | '.join(titles)} |\n|---|{'---:|' * (len(titles) - 1)}")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def ms(seconds):
    return f"{seconds * 1000:,.{0 if seconds >= 0.1 else 1}f}"


def times(ratio):
    return f"{ratio:.2f}x"
