"""The ASGI app: its routes, and its life from opening the store to draining."""

import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from http import HTTPStatus

import anyio
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from teamport.core.errors import SetupError, StoreError
from teamport.server.app import OpenServer
from teamport.server.http.endpoint import Endpoint
from teamport.server.http.origins import Origins
from teamport.server.http.refusals import HttpRefusedError
from teamport.server.http.sign_in import METADATA_PATH, SignIn
from teamport.settings import MCP_PATH, Settings

logger = logging.getLogger(__name__)

REPLY_SECONDS = 2
"""After a drain, how long the last replies have to get out."""
_CHECK_SECONDS = 3
_NOT_STARTED = (
    "The teamport app was not started. A mounted app gets no lifespan of its own, so give its "
    "`lifespan` to the app that mounts it: FastAPI(lifespan=team_app.lifespan)."
)
_STOPPING = "The server is shutting down. Call again."


class HttpApp:
    """Serves `/mcp`, `/healthz` and `/readyz`. An app that mounts it must run its `lifespan`."""

    def __init__(
        self, open_server: Callable[[], AbstractAsyncContextManager[OpenServer]], settings: Settings
    ) -> None:
        self._open_server = open_server
        self._settings = settings
        self._running: tuple[OpenServer, Endpoint] | None = None
        self._why_not_ready: str | None = _NOT_STARTED

        sign_in = SignIn(self._serve_mcp, settings)
        guards = [*_cors(settings), Middleware(_Guard, Origins(settings))]
        routes = [
            Route(MCP_PATH, sign_in, middleware=guards),
            Route("/healthz", self._health),
            Route("/readyz", self._readiness),
        ]
        if settings.issuer:
            routes += [Route(METADATA_PATH + path, sign_in.metadata) for path in ("", MCP_PATH)]
        self._router = Router(routes, lifespan=self.lifespan)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncGenerator[None]:
        """Open the store. On leaving, drain: running tasks get `drain_seconds` to finish."""
        if self._running:
            raise SetupError("This teamport app is running already. Enter its lifespan once.")
        async with self._open_server() as server:
            endpoint = Endpoint(server.mcp, self._settings)
            async with endpoint.running():
                self._running, self._why_not_ready = (server, endpoint), None
                try:
                    yield
                    self._why_not_ready = _STOPPING
                    await server.tasks.drain(self._settings.drain_seconds)
                    await endpoint.finish_replies(REPLY_SECONDS)
                finally:
                    self._running, self._why_not_ready = None, _STOPPING

    async def _serve_mcp(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._running is None:
            if self._why_not_ready == _NOT_STARTED:
                logger.error(_NOT_STARTED)
            raise HttpRefusedError(HTTPStatus.SERVICE_UNAVAILABLE, str(self._why_not_ready))
        _, endpoint = self._running
        await endpoint(scope, receive, send)

    async def _health(self, request: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def _readiness(self, request: Request) -> Response:
        if self._why_not_ready or self._running is None:
            return PlainTextResponse(f"{self._why_not_ready}\n", HTTPStatus.SERVICE_UNAVAILABLE)
        server, _ = self._running
        try:
            with anyio.fail_after(_CHECK_SECONDS):
                await server.store.check()
        except (StoreError, TimeoutError) as error:
            logger.error("The server is not ready: %r", error)  # Anyone may ask, so only here.
            return PlainTextResponse("The store does not answer.\n", HTTPStatus.SERVICE_UNAVAILABLE)
        return PlainTextResponse("ok\n")


class _Guard:
    """Checks Host and Origin, and sends any refusal from here on in."""

    def __init__(self, app: ASGIApp, origins: Origins) -> None:
        self._app = app
        self._origins = origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._origins.check(Headers(scope=scope))
            await self._app(scope, receive, send)
        except HttpRefusedError as refusal:
            await refusal.response()(scope, receive, send)


def _cors(settings: Settings) -> list[Middleware]:
    """A page at an origin that was named may also read the replies."""
    cors = Middleware(
        CORSMiddleware,
        allow_origins=settings.allowed_origins,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        expose_headers=["Mcp-Session-Id", "WWW-Authenticate", "Retry-After"],
    )
    return [cors] if settings.allowed_origins else []
