"""The MCP server: which request goes to which handler."""

import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import AsyncGenerator, Mapping
from contextlib import asynccontextmanager
from importlib.metadata import version

import anyio
from mcp import types
from mcp.server import apps
from mcp.server.lowlevel import Server
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity

from teamport.core.catalog import Tool
from teamport.core.results import ApprovalRoute
from teamport.server import listing, resources
from teamport.server.callers import caller_of
from teamport.server.calls import Call, Offer, Result
from teamport.server.changes import Changes, ChangingServer
from teamport.server.forms import Context, OpenForms
from teamport.settings import Settings, default_store
from teamport.tasks.life import Tasks

McpServer = Server[OpenForms]


def list_tools(catalog: Mapping[str, Tool], settings: Settings) -> list[types.Tool]:
    agents = map(listing.agent_tool, catalog.values())
    return [*agents, *listing.task_tools(host_may_approve=settings.approvals == "host")]


def make_offer(catalog: Mapping[str, Tool], tasks: Tasks, settings: Settings) -> Offer:
    approvals = ApprovalRoute(_approve_command(settings), settings.approvals == "host")
    return Offer(catalog, tasks, settings, approvals, Changes())


async def build_server(offer: Offer) -> McpServer:
    tasks, settings = offer.tasks, offer.settings

    @asynccontextmanager
    async def connection(_: McpServer) -> AsyncGenerator[OpenForms]:
        forms = OpenForms(tasks)
        try:
            yield forms
        finally:
            with anyio.CancelScope(shield=True):
                await forms.close()

    async def on_list_tools(context: Context, _: object) -> types.ListToolsResult:
        offer.changes.remember(context)
        return types.ListToolsResult(tools=list_tools(offer.catalog, settings))

    async def on_call_tool(context: Context, params: types.CallToolRequestParams) -> Result:
        return await Call(offer, context, params).result()

    async def on_list_resources(
        context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        return await resources.list_resources(
            tasks, caller_of(context), params.cursor if params else None
        )

    async def on_list_templates(_: Context, __: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[resources.TEMPLATE])

    async def on_read_resource(
        context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        return await resources.read_resource(tasks, caller_of(context), params.uri)

    server = (ChangingServer if settings.reload else McpServer)(
        "teamport",
        version=version("teamport"),
        title=", ".join(dict.fromkeys(tool.team_name for tool in offer.catalog.values())),
        instructions=listing.INSTRUCTIONS.format(keep_days=settings.keep_days),
        lifespan=connection,
        on_list_tools=on_list_tools,
        on_call_tool=on_call_tool,
        on_list_resources=on_list_resources,
        on_list_resource_templates=on_list_templates,
        on_read_resource=on_read_resource,
        on_subscriptions_listen=offer.changes.listen if settings.reload else None,
    )
    server.extensions[apps.EXTENSION_ID] = {}
    # The key is the store's, so that a form stays good for days, and across a restart.
    key = await tasks.store.secret("request_state")
    seal = RequestStateSecurity(keys=[key], ttl=settings.keep_seconds, bind_principal=caller_of)
    server.middleware.append(RequestStateBoundary(seal, default_audience="teamport"))
    return server


def _approve_command(settings: Settings) -> str:
    """A command that works as pasted, though teamport's environment is seldom on the PATH."""
    script = shutil.which("teamport", path=sysconfig.get_path("scripts"))
    words = [script] if script else [sys.executable, "-m", "teamport"]
    words += ["tasks", "approve", "TASK_ID"]
    if settings.store != default_store():
        words += ["--store", str(settings.store)]
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join(words).replace(" TASK_ID", " {task_id}", 1)
