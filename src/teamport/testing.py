"""Test a team as its callers will meet it, with no key and no network.

Only the model is scripted. ADK, the server, the store and the MCP client are the real ones.
"""

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager
from tempfile import TemporaryDirectory
from typing import Any

from teamport.adk.scripted import ScriptedModel, call, finish
from teamport.client.connecting import Form, OnForm, client_for
from teamport.client.tools import ToolClient, ungrouped
from teamport.core.shapes import JsonObject
from teamport.server.app import OpenServer
from teamport.team_server import TeamServer

__all__ = ["Form", "ScriptedModel", "TeamClient", "call", "connect", "finish"]


class TeamClient(ToolClient):
    """An MCP client that can also play the person who answers."""

    server: OpenServer

    async def answer(self, result: JsonObject, answer: Any) -> JsonObject:
        """Answer the question in a result, as a host's model would pass it on."""
        ids = {"task_id": result["task_id"], "question_id": result["question"]["id"]}
        return await self.call("answer_task", **ids, answer=answer)

    async def approve(self, result: JsonObject, approved: bool = True) -> JsonObject:
        """Decide the approval in a result, as a person would at a terminal, and wait."""
        store = self.server.store
        task = await store.tasks.get(result["task_id"])
        await store.record_answer(task, result["question"]["id"], approved, via="terminal")
        return await self.call("wait_task", task_id=task.id)


@asynccontextmanager
async def connect(
    team: object, *, protocol: str | None = None, on_form: OnForm | None = None, **options: Any
) -> AsyncGenerator[TeamClient]:
    """Serve a team in memory, and connect to it.

    Args:
        team: Anything that `TeamServer` takes, or a `TeamServer`.
        protocol: The MCP version to speak. By default, the newest.
        on_form: Fills in forms. Without it, questions come back as results.
        **options: For `TeamServer`. Unless `store` is given, tasks last only for this block.
    """
    async with ungrouped(AsyncExitStack()) as stack:
        if not isinstance(team, TeamServer):
            if "store" not in options:
                options["store"] = stack.enter_context(TemporaryDirectory(prefix="teamport-"))
            team = TeamServer(team, **options)
        elif options:
            raise TypeError(f"Give {', '.join(options)} to the TeamServer, not to connect().")
        server = await stack.enter_async_context(team.open())
        mcp = client_for(server.mcp, protocol=protocol, on_form=on_form)
        client = TeamClient(await stack.enter_async_context(mcp))
        client.server = server
        yield client
