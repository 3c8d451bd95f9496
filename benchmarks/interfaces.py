"""The ways in to a team of `wide_team`. Each yields a client with the same `call`."""

import json
import subprocess
import sys
from contextlib import asynccontextmanager

import anyio
from google.adk import Agent
from google.adk.runners import InMemoryRunner
from google.genai import types

from benchmarks import wide_team
from benchmarks.contenders import connect, environment, scratch_store
from teamport import TeamServer, mount, mount_team, testing
from teamport.client.connecting import client_for
from teamport.client.endpoints import Url
from teamport.client.tools import ToolClient
from tests.daemons import Postgres, Redis, free_port

OPTIONS = {"approvals": "host", "wait": 600}


def targets(names):
    return [f"{wide_team.__file__}:{name}" for name in names]


def serve(names, store, *options):
    flags = [f"--{name}={value}" for name, value in OPTIONS.items()]
    return ["-m", "teamport", "serve", *targets(names), "--store", str(store), *flags, *options]


@asynccontextmanager
async def python(*names):
    with scratch_store() as store:
        teams = [getattr(wide_team, name) for name in names]
        async with testing.connect(TeamServer(*teams, store=store, **OPTIONS)) as client:
            yield client


@asynccontextmanager
async def stdio(*names):
    with scratch_store() as store:
        async with connect(serve(names, store)) as mcp:
            yield ToolClient(mcp)


@asynccontextmanager
async def listening(words, **knobs):
    """A server process on HTTP, and a client for it."""
    port = free_port()
    command = [sys.executable, *map(str, words), "--http", f"--port={port}"]
    pipes = {"stdout": None, "stderr": subprocess.DEVNULL}
    async with await anyio.open_process(command, env=environment(**knobs), **pipes) as process:
        try:
            while not await is_open(port):
                assert process.returncode is None, f"{command} ended"
                await anyio.sleep(0.05)
            async with client_for(
                Url(f"http://127.0.0.1:{port}/mcp", {}, None).transport([])
            ) as mcp:
                yield process, ToolClient(mcp)
        finally:
            if process.returncode is None:
                process.kill()


async def is_open(port):
    try:
        async with await anyio.connect_tcp("127.0.0.1", port):
            return True
    except OSError:
        return False


@asynccontextmanager
async def http(*names):
    with scratch_store() as store:
        async with listening(serve(names, store)) as (_, client):
            yield client


@asynccontextmanager
async def postgres(*names):
    with Postgres(fsync=True) as database:
        async with connect(serve(names, database.url())) as mcp:
            yield ToolClient(mcp)


@asynccontextmanager
async def replica(*names):
    with Postgres(fsync=True) as database, Redis() as queue:
        async with listening(serve(names, database.url(), "--queue", queue.url)) as (_, client):
            yield client


@asynccontextmanager
async def mounted(*names):
    """Two servers and two stores: one in this process, whose agents are all mounts of the other."""
    with scratch_store() as near, scratch_store() as far:
        reach = {"server": [sys.executable, *serve(names, far)], "env": environment()}
        teams = [Agent(name="front", model=wide_team.Model(), sub_agents=mount_team(**reach))]
        if "talker" in names:
            teams.append(mount(tool="chat_talker", **reach))
        async with testing.connect(TeamServer(*teams, store=near, **OPTIONS)) as client:
            yield client


class Floor:
    """Three of the agents, each as the root of a bare Runner on in-memory sessions."""

    def __init__(self):
        roots = {
            "echo": wide_team.agent("echo", "chat"),
            "request_task_finder": wide_team.agent("finder", "task", wide_team.look_up),
            "chat_talker": wide_team.talker.clone(),
        }
        self.runners = {tool: InMemoryRunner(root, app_name="bare") for tool, root in roots.items()}

    async def call(self, tool, conversation_id=None, **arguments):
        runner, user = self.runners[tool], {"user_id": "local"}
        sessions = runner.session_service
        session = conversation_id or (await sessions.create_session(app_name="bare", **user)).id
        message = types.UserContent(arguments.get("message") or json.dumps(arguments))
        stream = runner.run_async(**user, session_id=session, new_message=message)
        last = [event async for event in stream][-1]
        if tool == "chat_talker":
            return {"output": {"reply": last.content.parts[0].text, "conversation_id": session}}
        await sessions.delete_session(app_name="bare", **user, session_id=session)
        return {"output": last.output or json.loads(last.content.parts[0].text)}


INTERFACES = {
    "Python": python,
    "stdio": stdio,
    "HTTP": http,
    "PostgreSQL": postgres,
    "replica": replica,
    "mount": mounted,
}
