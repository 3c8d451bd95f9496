"""The MCP server: which request goes to which handler."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server import apps
from mcp.server.context import CallNext, HandlerResult
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity
from typing_extensions import override

from teamport.client import tasks_extension
from teamport.core.catalog import Tool
from teamport.core.errors import StoreError
from teamport.server import listing, resources
from teamport.server.callers import caller_of
from teamport.server.calls import Call, Result
from teamport.server.changes import Changes
from teamport.server.connections import Context
from teamport.server.extension import TasksExtension
from teamport.server.offer import Offer
from teamport.settings import Settings
from teamport.tasks.life import Tasks
from teamport.tasks.store import Store


class McpServer(Server[Any]):
    @override
    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        """The older handshake: it says whether the tools may change, and knows no tasks."""
        may_change = self.get_request_handler("subscriptions/listen") is not None
        extensions = {n: e for n, e in self.extensions.items() if n != tasks_extension.IDENTIFIER}
        return super().create_initialization_options(
            NotificationOptions(tools_changed=may_change), extensions=extensions
        )


@dataclass(frozen=True)
class OpenServer:
    """A server with its store open, ready for any number of connections."""

    mcp: McpServer
    tasks: Tasks
    changes: Changes

    @property
    def store(self) -> Store:
        return self.tasks.store


def list_tools(catalog: Mapping[str, Tool], settings: Settings) -> list[types.Tool]:
    agents = map(listing.agent_tool, catalog.values())
    return [*agents, *listing.task_tools(host_may_approve=settings.approvals == "host")]


async def build_server(offer: Offer, *, may_change: bool) -> McpServer:
    tasks, settings = offer.tasks, offer.settings

    async def on_list_tools(context: Context, _: object) -> types.ListToolsResult:
        offer.changes.remember(context)
        tools = list_tools(offer.catalog_for(context), settings)
        return types.ListToolsResult(tools=tools, cache_scope="private")

    async def on_call_tool(context: Context, params: types.CallToolRequestParams) -> Result:
        return await Call(offer, context, params).result()

    async def on_list_resources(
        context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        return await resources.list_resources(offer, context, params.cursor if params else None)

    async def on_list_templates(_: Context, __: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[resources.TEMPLATE])

    async def on_read_resource(
        context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        return await resources.read_resource(offer, context, params.uri)

    async def explain_store_errors(ctx: Context, call_next: CallNext) -> HandlerResult:
        try:
            return await call_next(ctx)
        except StoreError as error:
            raise MCPError(code=types.INTERNAL_ERROR, message=offer.explain(ctx, error)) from None

    def input_schema(name: str) -> Mapping[str, Any] | None:
        return tool.parameters.schema if (tool := offer.catalog.get(name)) else None

    server = McpServer(
        "teamport",
        version=version("teamport"),
        title=", ".join(dict.fromkeys(tool.team_name for tool in offer.catalog.values())),
        instructions=listing.INSTRUCTIONS.format(keep_days=settings.keep_days),
        get_tool_input_schema=input_schema,  # Or the SDK lists every tool for each call.
        on_list_tools=on_list_tools,
        on_list_resources=on_list_resources,
        on_list_resource_templates=on_list_templates,
        on_read_resource=on_read_resource,
        on_subscriptions_listen=offer.changes.listen if may_change else None,
    )
    # Not as a keyword, whose type leaves no room for a task handle.
    server.add_request_handler("tools/call", types.CallToolRequestParams, on_call_tool)
    server.extensions[apps.EXTENSION_ID] = {}
    TasksExtension(offer).add_to(server)
    # The key is the store's, so that a form stays good for days, and across a restart.
    key = await tasks.store.secret("request_state")
    seal = RequestStateSecurity(keys=[key], ttl=settings.keep_seconds, bind_principal=caller_of)
    boundary = RequestStateBoundary(seal, default_audience="teamport")
    server.middleware += [boundary, explain_store_errors]
    return server
