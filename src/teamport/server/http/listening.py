"""Puts an ASGI app on a port, with uvicorn."""

import asyncio
import logging
import os
import socket
from collections.abc import AsyncGenerator, Generator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from typing_extensions import override

from teamport.core.errors import SetupError
from teamport.server.http.app import HttpApp
from teamport.settings import MCP_PATH

logger = logging.getLogger(__name__)
logger.setLevel(logging.INFO)  # Whoever starts a server wants to be told where it is.

_KEEP_ALIVE_SECONDS = 75
"""Longer than a proxy's usual 60, so that it never sends on a connection that we are closing."""


def bind(host: str, port: int) -> socket.socket:
    """Raises `SetupError`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise SetupError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from None
    # asyncio sets this only on sockets that it made. Without it, a reply may be held for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@asynccontextmanager
async def listening(app: HttpApp, listener: socket.socket) -> AsyncGenerator[str]:
    """Serve the app during the block, and yield its endpoint's URL. On leaving, it drains."""
    config = uvicorn.Config(
        app,
        lifespan="off",  # uvicorn would stop listening first, and callers need us while we drain.
        ws="none",
        log_config=None,
        access_log=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=1,
    )
    server, serving = _WithoutSignals(config), None
    host, port, *_ = listener.getsockname()
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}{MCP_PATH}"
    try:
        async with app.lifespan():
            serving = asyncio.create_task(server.serve([listener]))
            logger.info("Serving at %s", url)
            yield url
    finally:
        server.should_exit = True
        if serving:
            await serving
        listener.close()


class _WithoutSignals(uvicorn.Server):
    """At a signal that uvicorn sees, sse-starlette cuts every stream, and so every waiting call."""

    @override
    @contextmanager
    def capture_signals(self) -> Generator[None]:
        yield
