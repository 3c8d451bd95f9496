"""The ways to get a specialist's result. Each yields a function of an agent and an order."""

import json
import os
import sys
from contextlib import asynccontextmanager
from tempfile import TemporaryDirectory

import anyio
from google.adk import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types

from benchmarks import team
from teamport import TeamServer
from teamport.client.connecting import Command, client_for
from teamport.settings import default_store

TOOLS = {"pricer": "pricer", "booker": "request_task_booker"}


def scratch_store():
    """On the disk that the default store is on, since `/tmp` may be memory."""
    default_store().parent.mkdir(parents=True, exist_ok=True)
    return TemporaryDirectory(prefix="teamport-bench-", dir=default_store().parent)


def environment(**knobs):
    """The teams read their speed and size from it."""
    return os.environ | {"PYTHONWARNINGS": "ignore"} | {k.upper(): str(v) for k, v in knobs.items()}


def connect(words, *, protocol=None, **knobs):
    command = Command([sys.executable, *map(str, words)], environment(**knobs))
    return client_for(command, protocol=protocol)


def serve(module, store, *options):
    return ["-m", "teamport", "serve", module.__file__, "--store", store, *options]


@asynccontextmanager
async def peer(**options):
    async def run(agent, order):
        result = await client.call_tool("desk", {"request": json.dumps([agent, order])})
        return json.loads(result.content[-1].text)

    async with connect([team.__file__], **options) as client:
        await client.list_tools()
        yield run


@asynccontextmanager
async def teamport(*, store=None, **options):
    async def run(agent, order):
        return (await client.call_tool(TOOLS[agent], order)).structured_content["output"]

    with scratch_store() as scratch:
        async with connect(serve(team, store or scratch), **options) as client:
            await client.list_tools()
            yield run


@asynccontextmanager
async def teamport_without_mcp():
    async def run(agent, order):
        task = await tasks.start(server.catalog[TOOLS[agent]], order, caller="local")
        task = await tasks.wait(task, deadline=anyio.current_time() + 60)
        await tasks.announce(task)
        return task.output

    with scratch_store() as store:
        server = TeamServer(team.root_agent, store=store)
        async with server.open() as opened:
            tasks = opened.tasks
            yield run


@asynccontextmanager
async def bare_runner():
    """The floor: the specialist as a Runner's root, on a new in-memory session."""
    sessions = InMemorySessionService()
    roots = [
        team.specialist("pricer", "chat"),
        team.specialist("booker", "task", tools=[team.quote]),
    ]
    runners = {r.name: Runner(app_name="bare", agent=r, session_service=sessions) for r in roots}

    async def run(agent, order):
        session = await sessions.create_session(app_name="bare", user_id="local")
        message = types.Content(role="user", parts=[types.Part(text=json.dumps(order))])
        stream = runners[agent].run_async(
            user_id="local", session_id=session.id, new_message=message
        )
        last = [event async for event in stream][-1]
        await sessions.delete_session(app_name="bare", user_id="local", session_id=session.id)
        return last.output or json.loads(last.content.parts[0].text)

    yield run
