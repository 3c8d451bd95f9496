"""Keeps the early answers true, by asking the real server what any client would."""

from collections.abc import Iterator

from mcp import types
from mcp.shared.message import SessionMessage
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from teamport.client.connecting import in_memory
from teamport.core.shapes import JsonObject
from teamport.server.app import McpServer, OpenServer
from teamport.server.early import LIST, VERSION, EarlyAnswers, Opening

_Script = list[tuple[str, JsonObject]]


async def keep_true(early: EarlyAnswers, server: OpenServer) -> None:
    """Tell the client if what it got was wrong, and save anew what was not seen to be right."""
    await early.checked()
    if early.were_wrong:
        await server.changes.announce()
    if early.were_wrong or not early.were_listed:
        answers: JsonObject = {}
        for script in _scripts():
            answers |= await _rehearse(script, server.mcp)
        early.save(answers)


def _scripts() -> Iterator[_Script]:
    """For every version, since the next host may speak another."""
    client: JsonObject = {"capabilities": {}, "clientInfo": {"name": "teamport", "version": "1"}}
    for version in HANDSHAKE_PROTOCOL_VERSIONS:
        yield [("initialize", client | {"protocolVersion": version}), ("ping", {}), (LIST, {})]
    for version in MODERN_PROTOCOL_VERSIONS:
        meta: JsonObject = {"_meta": {VERSION: version, types.CLIENT_CAPABILITIES_META_KEY: {}}}
        yield [("server/discover", meta), (LIST, meta)]
        yield [(LIST, meta)]


async def _rehearse(script: _Script, server: McpServer) -> JsonObject:
    opening = Opening()
    answers: JsonObject = {}
    async with in_memory(server) as (replies, requests):
        for method, params in script:
            request = types.JSONRPCRequest(jsonrpc="2.0", id=0, method=method, params=params)
            await requests.send(SessionMessage(request))
            reply = await replies.receive()
            assert isinstance(reply, SessionMessage)
            sent = reply.message.model_dump(mode="json", by_alias=True, exclude_unset=True)
            answers[opening.key_of(request.model_dump()) or method] = sent["result"]
    return answers
