"""A client that declares MCP Apps, as the host of the task card does."""

import os
from contextlib import AsyncExitStack, asynccontextmanager

from helpers import TEAMPORT
from mcp import Client, StdioServerParameters
from mcp.client.extension import advertise
from mcp.server.apps import APP_MIME_TYPE, EXTENSION_ID

from teamport import TeamServer
from teamport.client.connecting import in_memory
from teamport.client.tools import ungrouped


@asynccontextmanager
async def apps_client(team, *, client=None, **options):
    """A TARGET gets a real `teamport serve` process. Any other team is served in memory."""
    async with ungrouped(AsyncExitStack()) as stack:
        if isinstance(team, str):
            program, *words = *TEAMPORT, "serve", team
            transport = StdioServerParameters(command=program, args=words, env=dict(os.environ))
        else:
            server = await stack.enter_async_context(TeamServer(team, **options).open())
            transport = in_memory(server.mcp)
        apps = advertise(EXTENSION_ID, {"mimeTypes": [APP_MIME_TYPE]})
        yield await stack.enter_async_context(Client(transport, extensions=[apps], **client or {}))


def wire(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
