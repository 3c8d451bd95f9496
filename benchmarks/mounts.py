"""The ways for a coordinator to reach a remote tool, each under a bare Runner."""

import json
import sys
from contextlib import asynccontextmanager

from google.adk import Agent
from google.adk.runners import InMemoryRunner
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.genai import types
from mcp import Client, StdioServerParameters

from benchmarks import pricer, team
from teamport import mount

SERVER = StdioServerParameters(command=sys.executable, args=[pricer.__file__])


@asynccontextmanager
async def coordinator(**members):
    runner = InMemoryRunner(Agent(name="desk", model=team.Model(), **members))
    ids = {"user_id": "local", "session_id": "one"}

    async def run(agent, order):
        await runner.session_service.create_session(app_name=runner.app_name, **ids)
        message = types.UserContent(json.dumps([agent, order]))
        last = [event async for event in runner.run_async(**ids, new_message=message)][-1]
        await runner.session_service.delete_session(app_name=runner.app_name, **ids)
        heard = json.loads(last.content.parts[0].text)
        return heard.get("structuredContent", heard)

    async with runner:
        yield run


def mounted():
    return coordinator(
        sub_agents=[mount([SERVER.command, *SERVER.args], "pricer", mode="single_turn")]
    )


def local():
    return coordinator(sub_agents=[team.specialist("pricer", "single_turn")])


def toolset():
    connection = StdioConnectionParams(server_params=SERVER, timeout=60)
    return coordinator(tools=[McpToolset(connection_params=connection)])


@asynccontextmanager
async def bare_client():
    async def run(agent, order):
        return (await client.call_tool(agent, order)).structured_content

    async with Client(SERVER) as client:
        yield run
