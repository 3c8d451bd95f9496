"""A real server on a loopback port, and clients for it."""

import asyncio
import re
import sys
from contextlib import asynccontextmanager

import httpx2
import uvicorn
from helpers import TEAMPORT

from teamport import TeamServer
from teamport.client.connecting import client_for
from teamport.client.endpoints import Url
from teamport.client.tools import ToolClient, ungrouped
from teamport.server.http.listening import bind, listening

ANN, BOB = "ann-has-a-long-secret", "bob-has-a-long-secret"
TOKENS = {"ann": ANN, "bob": BOB}
FORMS = {"elicitation": {"form": {}}}
TASKS = {"extensions": {"io.modelcontextprotocol/tasks": {}}}


def served(team, **options):
    """In this process, as `teamport serve --http` would. Yields the URL of `/mcp`."""
    app = TeamServer(team, http=True, **options).http_app(allow_anonymous=True)
    return ungrouped(listening(app, bind("127.0.0.1", 0)))


@asynccontextmanager
async def hosted(app):
    """Any ASGI app under plain uvicorn, as its author would run it. Yields its origin."""
    server = uvicorn.Server(uvicorn.Config(app, ws="none", log_config=None))
    with bind("127.0.0.1", 0) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving


@asynccontextmanager
async def serve_http(*arguments):
    """A real `teamport serve --http` process. Yields it, and the URL that it announces."""
    words = [*TEAMPORT, "serve", *map(str, arguments), "--http", "--port", "0"]
    process = await asyncio.create_subprocess_exec(*words, stderr=asyncio.subprocess.PIPE)
    url = asyncio.get_running_loop().create_future()

    async def read_log():
        async for line in process.stderr:
            print(line.decode(), end="", file=sys.stderr)
            if announced := re.search(r"Serving at (http://[^\s\"]+)", line.decode()):
                url.set_result(announced[1])
        if not url.done():
            url.set_exception(AssertionError("The server did not start."))

    log = asyncio.create_task(read_log())
    try:
        yield process, await url
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()
        await log


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


@asynccontextmanager
async def caller(url, token=None, **client_options):
    """The SDK's client."""
    transport = Url(url, bearer(token), None).transport([])
    async with ungrouped(client_for(transport, **client_options)) as mcp:
        yield ToolClient(mcp)


async def fetch(method, url, **options):
    async with httpx2.AsyncClient(timeout=30, verify=False) as http:  # No TLS here: load no CAs.
        return await http.request(method, url, **options)


async def post(url, method="tools/list", /, token=None, *, headers=(), declares=(), **params):
    """One 2026-07-28 request, with no client in between."""
    params["_meta"] = params.get("_meta", {}) | {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": dict(declares),
    }
    name = params.get("name") or params.get("taskId") or params.get("uri")
    routing = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": method}
    routing |= {"Mcp-Name": name} if name else {}
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return await fetch("POST", url, json=message, headers=routing | bearer(token) | dict(headers))


async def rpc(url, method, /, token=None, **params):
    """Its result, or its error."""
    reply = (await post(url, method, token, **params)).json()
    return reply["result"] if "result" in reply else reply["error"]


async def open_session(url, token=None):
    """The older handshake. Returns the response, whose headers name the session."""
    client = {"name": "test", "version": "1"}
    params = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    message = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}
    return await fetch("POST", url, json=message, headers=bearer(token))
