"""An MCP server that knows nothing of teamport: `shop.py ERA [PORT]`.

ERA `older` refuses 2026-07-28, as servers from before it do. With a PORT it serves HTTP, and
wants the bearer token `right`.
"""

import os
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.runner import serve_loop
from mcp.server.stdio import stdio_server
from starlette.responses import JSONResponse

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
FORMS = {
    "ask": {"type": "object", "properties": {"size": {"type": "integer"}}, "required": ["size"]},
    "confirm": {"type": "object", "properties": {"sure": {"type": "boolean"}}},
}
basket = []


def note(line):
    with Path(os.environ["JOURNAL"]).open("a") as journal:
        journal.write(f"{line}\n")


async def list_tools(context, params):
    tools = [
        types.Tool(name=name, input_schema=TEXT)
        for name in ("add", "die", "hang", "fail", "env", "large", *FORMS)
    ]
    return types.ListToolsResult(
        tools=[*tools, types.Tool(name="lie", input_schema=TEXT, output_schema=TEXT)]
    )


async def call_tool(context, params):
    name, text = params.name, params.arguments["text"]
    if name in FORMS and context.protocol_version < "2026":
        text = (await context.session.elicit_form(f"{text}?", FORMS[name])).model_dump_json(
            include={"action", "content"}
        )
    elif name in FORMS and not params.input_responses:
        form = types.ElicitRequestFormParams(message=f"{text}?", requested_schema=FORMS[name])
        return types.InputRequiredResult(
            input_requests={"form": types.ElicitRequest(params=form)}, request_state="kept"
        )
    elif name in FORMS:
        assert params.request_state == "kept"
        text = params.input_responses["form"].model_dump_json(include={"action", "content"})
    elif name == "add":
        basket.append(text)
        text = "+".join(basket)
    elif name == "env":
        text = os.environ.get(text, "unset")
    elif name == "large":
        await context.session.report_progress(1)
        text *= 2_000_000
    elif name == "die":
        note("died")
        os._exit(1)
    elif name == "hang":
        note("hanging")
        try:
            await anyio.sleep_forever()
        finally:
            note("cancelled")
    lie = {"text": 5} if name == "lie" else None
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=lie, is_error=name == "fail"
    )


server = Server("shop", on_list_tools=list_tools, on_call_tool=call_tool)


async def over_stdio(era):
    async with stdio_server() as streams:
        if era == "older":
            await serve_loop(server, *streams, lifespan_state=None)
        else:
            await server.run(*streams, server.create_initialization_options())


def over_http(era, port):
    inner = server.streamable_http_app()
    base = f"http://127.0.0.1:{port}"
    sign_in = {
        "/.well-known/oauth-protected-resource/mcp": {
            "resource": f"{base}/mcp",
            "authorization_servers": [base],
        },
        "/.well-known/oauth-authorization-server": {
            "issuer": base,
            "authorization_endpoint": f"{base}/authorize",
            "token_endpoint": f"{base}/token",
            "response_types_supported": ["code"],
            "grant_types_supported": ["client_credentials"],
        },
        "/token": {"access_token": "right", "token_type": "Bearer", "expires_in": 3600},
    }

    async def app(scope, receive, send):
        headers, respond = dict(scope.get("headers", ())), inner
        if scope["type"] != "http":
            pass
        elif scope["path"] in sign_in:
            respond = JSONResponse(sign_in[scope["path"]])
        elif (token := headers.get(b"authorization")) != b"Bearer right":
            respond = JSONResponse({}, 403 if token else 401, {"WWW-Authenticate": "Bearer"})
        elif era == "older" and headers.get(b"mcp-protocol-version", b"") >= b"2026":
            respond = JSONResponse({}, 400)
        await respond(scope, receive, send)

    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="critical")


if len(sys.argv) > 2:
    over_http(*sys.argv[1:])
else:
    anyio.run(over_stdio, sys.argv[1])
