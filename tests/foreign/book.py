"""Books a flight with the Python SDK 1.x: `book.py TRIP COMMAND...`."""

import json
import os
import sys
from importlib.metadata import version

import anyio
from mcp import ClientSession, StdioServerParameters, stdio_client, types

asked = []


async def fill(context, params):
    [field] = params.requestedSchema["required"]
    asked.append(field)
    return types.ElicitResult(action="accept", content={field: field == "approved" or "XA101"})


async def book(trip, command, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    server = StdioServerParameters(command=command, args=list(arguments), env=environment)
    async with (
        stdio_client(server) as streams,
        ClientSession(*streams, elicitation_callback=fill) as session,
    ):
        await session.initialize()
        result = await session.call_tool("request_task_flight_booker", json.loads(trip))
    print(json.dumps({"asked": asked, "sdk": version("mcp"), "result": result.structuredContent}))


anyio.run(book, *sys.argv[1:])
