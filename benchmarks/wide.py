"""Each feature through each interface, at three sizes."""

import json
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import median

import anyio

from benchmarks import inputs
from benchmarks.contenders import environment, scratch_store
from benchmarks.interfaces import INTERFACES, Floor, targets
from benchmarks.timing import heading, in_turn, medians, ms, python, row, times
from benchmarks.views import views

BYTES = {"100 B": 100, "300 kB": 300_000, "3 MB": 3_000_000}
AGENTS = (1, 30, 300)
SHEET = {"note": inputs.prose(100), "rows": []}


@asynccontextmanager
async def clients_of(*names):
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(each(*names)) for each in INTERFACES.values()]


def report(label, taken):
    """A row for each size, and how much the last step of ten multiplied the time."""
    for size, seconds in taken.items():
        row(f"{label}, {size}", *map(ms, seconds))
    *_, tenth, whole = taken.values()
    row("growth at ten times the size", *(times(b / a) for a, b in zip(tenth, whole, strict=True)))


async def echo(tool, sheet, client):
    result = await client.call(tool, **sheet)
    assert result.get("output") == sheet, str(result)[:300]
    return result


async def artifact(sheet, client):
    [saved] = (await echo("request_task_filer", sheet, client))["artifacts"]
    assert await client.read(saved["uri"]) == sheet["note"].encode()


async def question(client):
    asked = await client.call("request_task_asker", **SHEET)
    done = await client.call("answer_task", **asked["next"]["arguments"], answer="Yes.")
    assert done["output"] == SHEET


async def approval(client):
    asked = await client.call("request_task_careful", **SHEET)
    done = await client.call("approve_task", **asked["next"]["arguments"], approved=True)
    assert done["output"] == SHEET


async def cancellation(client):
    asked = await client.call("request_task_asker", **SHEET)
    assert (await client.call("cancel_task", task_id=asked["task_id"]))["status"] == "cancelled"


async def workflow(client):
    assert (await client.call("request_task_flow", request="Go."))["output"] == "Go."


async def listing(client):
    assert len((await client.call("list_tasks"))["tasks"]) == 50


async def features():
    heading("feature, ms", *INTERFACES)
    async with clients_of("desk", "flow") as clients:
        for label, work in {
            "a question and its answer": question,
            "an approval and its yes": approval,
            "a question, cancelled": cancellation,
            "a call behind a handoff rule": partial(echo, "guarded", SHEET),
            "a workflow": workflow,
            "`list_tasks`": listing,
        }.items():
            row(label, *map(ms, await medians([partial(work, each) for each in clients], 30)))


async def payloads():
    heading("payload, in and out, ms", *INTERFACES, "bare Runner")
    prose = {name: SHEET | {"note": inputs.prose(size)} for name, size in BYTES.items()}
    rows = {name: SHEET | {"rows": inputs.rows(size)} for name, size in BYTES.items()}
    async with clients_of("desk") as clients:
        for label, work, sheets, floor in (
            ("single_turn, prose", partial(echo, "echo"), prose, [Floor()]),
            ("task, prose", partial(echo, "request_task_finder"), prose, [Floor()]),
            ("single_turn, rows", partial(echo, "echo"), rows, [Floor()]),
            ("task, prose also as an artifact", artifact, prose, []),
        ):
            taken = {}
            for (size, sheet), rounds in zip(sheets.items(), (30, 5, 3), strict=True):
                works = [partial(work, sheet, each) for each in clients + floor]
                taken[size] = await medians(works, rounds, warm_up=1)
            report(label, taken)


async def concurrency():
    async def at_once(count, client):
        async with anyio.create_task_group() as group:
            for number in range(count):
                sheet = SHEET | {"note": f"order {number}"}
                group.start_soon(echo, "request_task_finder", sheet, client)

    heading("tasks at once, ms", *INTERFACES, "bare Runner")
    async with clients_of("desk") as clients:
        taken = {}
        for count, rounds in ((1, 15), (100, 3), (1000, 1)):
            works = [partial(at_once, count, each) for each in (*clients, Floor())]
            taken[f"{count:,}"] = await medians(works, rounds, warm_up=0)
        report("all done", taken)


async def chat():
    async def turn(client):
        message = inputs.prose(200)
        output = (await client.call("chat_talker", message=message, **ids[client]))["output"]
        assert output["reply"] == message
        ids[client] = {"conversation_id": output["conversation_id"]}

    heading("chat, ms", *INTERFACES, "bare Runner")
    async with clients_of("desk", "talker") as clients:
        ids = {client: {} for client in (*clients, Floor())}
        turns = await in_turn([partial(turn, client) for client in ids], 503)
    report(
        "one turn", {f"number {n}": [median(t[n - 4 : n + 3]) for t in turns] for n in (5, 50, 500)}
    )


async def agents():
    async def list_tools(client):
        assert len((await client.mcp.list_tools(cache_mode="bypass")).tools) > size

    heading("agents, ms", *INTERFACES)
    lists, calls = {}, {}
    for size in AGENTS:
        async with clients_of(f"crowd_{size}") as clients:
            lists[size] = await medians([partial(list_tools, each) for each in clients], 7)
            calls[size] = await medians([partial(echo, "echo", SHEET, c) for c in clients], 30)
    report("`tools/list`", lists)
    report("a call", calls)


async def commands():
    async def time(label, *runs):
        works = [python("-m", "teamport", *words, env=variables) for words in runs]
        taken = await medians(works, 3, warm_up=0)
        row(label, *map(ms, taken), times(taken[-1] / taken[-2]))

    heading("command, ms", "small", "a tenth of large", "large", "growth")
    crowds = targets(f"crowd_{size}" for size in AGENTS)
    with scratch_store() as store:
        variables = environment(teamport_store=store)
        for name in ("tools", "check", "graph"):
            await time(f"`{name}`: 1, 30 and 300 agents", *([name, each] for each in crowds))
        files = [Path(store, f"{size}.json") for size in BYTES.values()]
        for file in files:
            sheet = {"note": inputs.prose(int(file.stem))}
            await anyio.Path(file).write_text(json.dumps(sheet), encoding="ascii")
        calls = [["call", crowds[0], "echo", "--args", f"@{file}"] for file in files]
        await time("`call`: 100 B, 300 kB and 3 MB", *calls)
        made = [json.loads(await python("-m", "teamport", *c, env=variables)()) for c in calls]
        await time("`tasks show` of those", *(["tasks", "show", m["task_id"]] for m in made))


PARTS = (features, views, payloads, concurrency, chat, agents, commands)
