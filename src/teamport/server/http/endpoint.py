"""`/mcp` while the server runs: the SDK's transport, with our limits around it."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from http import HTTPStatus

import anyio
from mcp import MCPError, types
from mcp.server.context import CallNext, HandlerResult
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from teamport.server.app import McpServer
from teamport.server.callers import IDENTITY
from teamport.server.connections import Context
from teamport.server.http.refusals import HttpRefusedError
from teamport.server.http.shares import Shares
from teamport.settings import Settings

_LONGEST_ESCAPE = len(r"\u003c")
_ENVELOPE_BYTES = 64 * 1024
_SESSIONS_FOR_CALLERS = 100
"""This many callers can hold their full share of sessions at once."""
_REPLY = "teamport.reply"


class Endpoint:
    def __init__(self, server: McpServer, settings: Settings) -> None:
        self._shares = Shares(settings.max_per_caller)
        self._largest_body = settings.max_argument_bytes * _LONGEST_ESCAPE + _ENVELOPE_BYTES
        self._open_posts = 0
        server.middleware += [self._shares.count_sessions, _until_dropped]
        self._transport = StreamableHTTPSessionManager(
            server,
            max_request_body_size=self._largest_body,
            max_sessions=settings.max_per_caller * _SESSIONS_FOR_CALLERS,
        )

    @asynccontextmanager
    async def running(self) -> AsyncGenerator[None]:
        async with self._transport.run():
            yield

    async def finish_replies(self, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            while self._open_posts:  # noqa: ASYNC110 - once, at shutdown
                await anyio.sleep(0.01)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unless_too_large(message: Message) -> None:
            if message.get("status") == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                raise HttpRefusedError(  # The SDK's own refusal names no limit.
                    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                    f"The request is over the limit of {self._largest_body:,} bytes, which "
                    "follows from --max-argument-bytes. Send less.",
                )
            await send(message)

        is_post = scope["method"] == "POST"
        reply = scope[_REPLY] = anyio.CancelScope()
        with self._shares.admit(scope[IDENTITY].account, Headers(scope=scope)):
            self._open_posts += is_post
            try:
                await self._transport.handle_request(scope, receive, send_unless_too_large)
            finally:
                self._open_posts -= is_post
                reply.cancel()


async def _until_dropped(ctx: Context, call_next: CallNext) -> HandlerResult:
    """Stop a call whose HTTP request has gone, as the SDK does only on 2026-07-28.

    Our streams cannot be resumed, so its reply is lost. Left to finish, it would count its task's
    id as received, and the same call sent again would do the work twice.
    """
    if ctx.method != "tools/call" or ctx.request is None:
        return await call_next(ctx)
    with ctx.request.scope[_REPLY]:
        return await call_next(ctx)
    raise MCPError(code=types.CONNECTION_CLOSED, message="The request was dropped.")
