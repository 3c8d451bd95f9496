"""Teams and helpers that several test modules share."""

import json
import os
import subprocess
import sys
import textwrap
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from google.adk import Agent
from google.adk.apps import App
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.genai import types

from teamport.client.connecting import Command, client_for
from teamport.client.tools import ToolClient, ungrouped
from teamport.testing import ScriptedModel, call, finish

ROOT = Path(__file__).parents[1]
TEAMPORT = [sys.executable, "-m", "teamport"]


def task_agent(model, name="worker", **fields):
    return Agent(name=name, mode="task", model=model, **fields)


def single_turn_agent(model, name="helper", **fields):
    return Agent(name=name, mode="single_turn", model=model, **fields)


async def start(client, goal="Do it."):
    return await client.call("request_task_worker", goal=goal)


def texts(request):
    """All that a model was told in words, oldest first."""
    return [part.text for content in request.contents for part in content.parts if part.text]


def responses(request):
    """All that tools returned to a model, oldest first."""
    parts = (part for content in request.contents for part in content.parts)
    return [part.function_response.response for part in parts if part.function_response]


class Bookings:
    """An agent with one tool that has an effect, and the journal of that effect."""

    def __init__(self, *, needs_approval=True):
        self.made = []

        def book(seat: str) -> dict:
            """Book a seat."""
            self.made.append(seat)
            return {"booked": seat}

        def reply(request):
            if done := responses(request):
                return finish(result=str(done[-1]))
            return call("book", seat="12A")

        self.tool = FunctionTool(book, require_confirmation=needs_approval)
        self.model = ScriptedModel.always(reply)
        self.agent = task_agent(self.model, tools=[self.tool])


class Gate:
    """Holds a step up until the test lets it go."""

    def __init__(self):
        self.reached = anyio.Event()
        self.opened = anyio.Event()

    async def hold(self):
        self.reached.set()
        await self.opened.wait()

    def before(self, reply):
        """A model step that waits at the gate."""

        async def step(request):
            await self.hold()
            return reply

        return step


def books_then_waits(gate):
    """A model's script: one booking, then a reply that waits at the gate."""

    async def script(request):
        if not responses(request):
            return call("book", seat="1A")
        await gate.hold()
        return "Booked."

    return script


async def eventually(check):
    """Wait for something that announces itself in no other way, such as another process's write."""
    with anyio.fail_after(20):
        while not (value := await check()):  # noqa: ASYNC110 - there is no event to wait on
            await anyio.sleep(0.01)
    return value


async def status_becomes(client, status):
    async def listed():
        return (await client.call("list_tasks", status=status))["tasks"]

    return (await eventually(listed))[0]["task_id"]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text), encoding="utf-8")
    return folder


def teamport(*arguments, stdin="", env=None, cwd=None):
    return subprocess.run(
        [*TEAMPORT, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=90,
    )


@asynccontextmanager
async def serve(*arguments, env=None, **client_options):
    """A real `teamport serve` process, and a client on its stdio."""
    command = Command([*TEAMPORT, "serve", *map(str, arguments)], os.environ | (env or {}))
    async with ungrouped(client_for(command, **client_options)) as mcp:
        yield ToolClient(mcp)


class Plain:
    """A team under ADK's own Runner, with nothing of teamport's server."""

    def __init__(self, root, *plugins):
        self.runner = InMemoryRunner(app=App(name="app", root_agent=root, plugins=list(plugins)))
        self.runner.auto_create_session = True

    async def say(self, message, user="ann"):
        content = types.UserContent(message)
        stream = self.runner.run_async(user_id=user, session_id=user, new_message=content)
        return [event async for event in stream]

    async def answer(self, events, response, user="ann"):
        asked = pause_in(events)
        reply = types.FunctionResponse(id=asked.id, name=asked.name, response=response)
        return await self.say([types.Part(function_response=reply)], user)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.runner.close()


def pause_in(events):
    [asked] = [c for e in events if e.long_running_tool_ids for c in e.get_function_calls()]
    return asked


def last_words(events):
    event = [each for each in events if each.content and each.content.parts[0].text][-1]
    return event.author, event.content.parts[0].text


def coordinator(*agents, **arguments):
    """Hands each user message to all these agents at once, then says what came back, as JSON."""

    def script(request):
        if results := [
            p.function_response for p in request.contents[-1].parts if p.function_response
        ]:
            heard = [result.response for result in results]
            return json.dumps(heard if len(agents) > 1 else heard[0])
        return [call(agent.name, **arguments) for agent in agents]

    return Agent(name="desk", model=ScriptedModel.always(script), sub_agents=list(agents))


def heard(events):
    """What a `coordinator` was given."""
    author, text = last_words(events)
    assert author == "desk"
    return json.loads(text)
