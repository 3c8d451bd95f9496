"""One question and its answer through each view of a task, on a server in this process."""

from contextlib import AsyncExitStack
from functools import partial

from mcp import Client, types
from mcp.client.extension import advertise
from mcp.server import apps

from benchmarks import wide_team
from benchmarks.contenders import scratch_store
from benchmarks.timing import heading, medians, ms, row
from teamport import TeamServer
from teamport.client import tasks_extension as extension
from teamport.client.connecting import client_for, in_memory
from teamport.server import card

SHEET = {"note": "Oslo", "rows": []}
YES = {"answer": "Yes."}


async def start(client):
    return (await client.call_tool("request_task_asker", SHEET)).structured_content


async def plain(client):
    arguments = (await start(client))["next"]["arguments"] | YES
    return (await client.call_tool("answer_task", arguments)).structured_content


async def on_the_card(client):
    asked = await start(client)
    task = {"task_id": asked["task_id"]}
    secret = (await client.call_tool(card.TOOL, task)).meta[card.SECRET]
    answer = task | YES | {"question_id": asked["question"]["id"], "secret": secret}
    view = (await client.call_tool(card.TOOL, answer)).structured_content
    while view["result"]["status"] == "working":
        later = task | {"seen": view["version"]}
        view = (await client.call_tool(card.TOOL, later)).structured_content
    return view["result"]


async def by_the_extension(client):
    asked = await client.session.call_tool("request_task_asker", SHEET, allow_input_required=True)
    [(question, form)] = asked.input_requests.items()
    task_id = form.params.message.split()[-1].strip(".)")
    filled = {question: types.ElicitResult(action="accept", content=YES).model_dump()}
    await client.request(
        extension.UPDATE, extension.Responses(task_id=task_id, input_responses=filled)
    )
    while not (
        seen := await client.request(extension.GET, extension.OfTask(task_id=task_id))
    ).result:
        pass
    return seen.result["structuredContent"]


async def views():
    async def checked(work, client):
        assert (await work(client))["output"] == SHEET

    async def fill(*_):
        return types.ElicitResult(action="accept", content=YES)

    with scratch_store() as store:
        async with (
            TeamServer(wide_team.desk, store=store).open() as server,
            AsyncExitStack() as stack,
        ):
            forms = partial(client_for, server.mcp, on_form=lambda _: YES)
            shows_apps = advertise(apps.EXTENSION_ID, {"mimeTypes": [apps.APP_MIME_TYPE]})
            polls = {"extensions": [extension.TakesHandles()], "elicitation_callback": fill}
            ways = {
                "`answer_task`": (plain, client_for(server.mcp)),
                "a form, on 2025-11-25": (start, forms(protocol="2025-11-25")),
                "a form, on 2026-07-28": (start, forms()),
                "the card": (on_the_card, Client(in_memory(server.mcp), extensions=[shows_apps])),
                "the tasks extension": (by_the_extension, Client(in_memory(server.mcp), **polls)),
            }
            works = [
                partial(checked, work, await stack.enter_async_context(client))
                for work, client in ways.values()
            ]
            taken = await medians(works, 50)
    heading("a task whose question is answered by", "ms")
    for way, seconds in zip(ways, taken, strict=True):
        row(way, ms(seconds))
