"""Connections to one server: opened when needed, shared where that is safe, closed when idle.

A 2026-07-28 server keeps nothing per connection, so one serves everybody. An older one may keep a
conversation there, and its forms cannot be traced to their calls. So each of its connections
belongs to one conversation, and carries one call at a time.
"""

import asyncio
import contextvars
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

from mcp import Client, types
from mcp.shared.message import SessionMessage
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from teamport.client.background import OWNER
from teamport.client.endpoints import Endpoint
from teamport.client.faults import unreachable
from teamport.client.tasks_extension import TakesHandles

logger = logging.getLogger(__name__)

IDLE_SECONDS = 1800
MOST_IDLE = 32
_OPEN_SECONDS = 60

OpenForm = tuple[types.ElicitRequestFormParams, asyncio.Future[types.ElicitResult]]


class Connection:
    def __init__(self, endpoint: Endpoint) -> None:
        self.conversation: str | None = None
        self.calls = 0
        self.expiry: asyncio.TimerHandle | None = None
        self.statuses: list[int] = []
        self.forms: asyncio.Queue[OpenForm] = asyncio.Queue()
        self.tools: dict[str, types.Tool] = {}
        self._endpoint = endpoint
        self._opened: asyncio.Future[Client] = asyncio.Future()
        self._closing = asyncio.Event()
        # The SDK's client must be entered and left by one task.
        self._owner = asyncio.create_task(self._own(), name=OWNER, context=contextvars.Context())

    @property
    def client(self) -> Client:
        return self._opened.result()

    @property
    def is_modern(self) -> bool:
        return self.client.protocol_version in MODERN_PROTOCOL_VERSIONS

    @property
    def is_alive(self) -> bool:
        return not self._closing.is_set()

    async def opened(self) -> None:
        await asyncio.shield(self._opened)

    def close(self) -> asyncio.Task[None]:
        self._closing.set()
        if not self._opened.done():
            self._owner.cancel()
        return self._owner

    async def _own(self) -> None:
        client = Client(
            self._watched_transport(),
            elicitation_callback=self._on_form,
            elicitation_capabilities=types.ElicitationCapability(
                form=types.FormElicitationCapability()
            ),
            extensions=[TakesHandles()],
            cache=None,
        )
        try:
            async with client:
                cursor = None
                while (page := await client.list_tools(cursor=cursor)).tools:
                    self.tools |= {tool.name: tool for tool in page.tools}
                    if not (cursor := page.next_cursor):
                        break
                self._opened.set_result(client)
                await self._closing.wait()
        except Exception as error:
            if not self._opened.done():
                self._opened.set_exception(error)
            logger.debug("The connection to %s ended: %r", self._endpoint.label, type(error))
        finally:
            self._closing.set()
            self._opened.cancel()

    @asynccontextmanager
    async def _watched_transport(self) -> AsyncGenerator[Any]:
        """Notice a server that has gone while idle, so that no call is sent into the void."""
        async with self._endpoint.transport(self.statuses) as (incoming, outgoing):
            yield _Watched(incoming, self._closing), outgoing

    async def _on_form(
        self, context: object, params: types.ElicitRequestParams
    ) -> types.ElicitResult:
        if not self.calls or not isinstance(params, types.ElicitRequestFormParams):
            return types.ElicitResult(action="decline")
        reply: asyncio.Future[types.ElicitResult] = asyncio.Future()
        self.forms.put_nowait((params, reply))
        return await reply


class _Watched:
    """A read stream that tells when it has ended."""

    def __init__(self, stream: Any, ended: asyncio.Event) -> None:
        self._stream = stream
        self._ended = ended

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._ended.set()
        await self._stream.aclose()

    def __aiter__(self) -> AsyncIterator[SessionMessage | Exception]:
        return aiter(self._stream)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Pool:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._connections: list[Connection] = []
        self._opening = asyncio.Lock()
        self._is_modern: bool | None = None

    @asynccontextmanager
    async def lease(self, conversation: str | None) -> AsyncGenerator[Connection]:
        """A connection that this conversation may use; None only looks at the tools."""
        connection = await self._find_or_open(conversation)
        try:
            yield connection
        finally:
            self._release(connection)

    async def close(self) -> None:
        """Close those that are idle. Another runner may be using the rest."""
        if closing := [self._drop(each) for each in list(self._connections) if not each.calls]:
            await asyncio.wait(closing)

    async def _find_or_open(self, conversation: str | None) -> Connection:
        if self._is_modern is False:  # These are never shared, so they may open side by side.
            return self._find(conversation) or await self._open(conversation)
        async with self._opening:
            return self._find(conversation) or await self._open(conversation)

    def _find(self, conversation: str | None) -> Connection | None:
        self._connections = [each for each in self._connections if each.is_alive]
        usable = (
            each
            for owner in (conversation, None)  # Its own first; else one that nobody has used.
            for each in self._connections
            if each.is_modern or (not each.calls and each.conversation == owner)
        )
        found = next(usable, None)
        return found and self._take(found, conversation)

    async def _open(self, conversation: str | None) -> Connection:
        connection = Connection(self.endpoint)
        try:
            await asyncio.wait_for(connection.opened(), _OPEN_SECONDS)
        except asyncio.CancelledError:
            connection.close()
            raise
        except Exception as error:
            connection.close()
            raise unreachable(self.endpoint.label, error, connection.statuses) from error
        self._is_modern = connection.is_modern
        self._connections.append(connection)
        return self._take(connection, conversation)

    def _take(self, connection: Connection, conversation: str | None) -> Connection:
        connection.calls += 1
        connection.conversation = conversation
        if connection.expiry:
            connection.expiry.cancel()
        return connection

    def _release(self, connection: Connection) -> None:
        connection.calls -= 1
        if connection.calls:
            return
        connection.expiry = asyncio.get_running_loop().call_later(
            IDLE_SECONDS, self._drop, connection
        )
        idle = [each for each in self._connections if each.expiry and not each.calls]
        if len(idle) > MOST_IDLE:
            self._drop(min(idle, key=lambda each: each.expiry.when() if each.expiry else 0))

    def _drop(self, connection: Connection) -> asyncio.Task[None]:
        if connection in self._connections:
            self._connections.remove(connection)
        return connection.close()
