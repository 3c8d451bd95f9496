"""The ways to reach a remote server: a URL, a command, a team's folder or a server in memory."""

import os
import shlex
import sys
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from teamport.client.connecting import in_memory
from teamport.settings import HttpSettings

# These describe the parent's own team and server, so a child must not inherit them.
_OURS_ALONE = (
    *("team_id", "only", "exclude", "initial_state", "repeatable", "queue"),
    *HttpSettings.model_fields,
)


class Endpoint(Protocol):
    @property
    def label(self) -> str:
        """Names it in errors, which models read: it holds no secret."""
        ...

    def transport(self, statuses: list[int]) -> AbstractAsyncContextManager[Any]:
        """A new connection's streams. Adds to `statuses` the HTTP status of each reply."""
        ...


@dataclass(frozen=True)
class Url:
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    auth: httpx2.Auth | None = field(repr=False)

    @property
    def label(self) -> str:
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"

    @asynccontextmanager
    async def transport(self, statuses: list[int]) -> AsyncGenerator[Any]:
        async def note(response: httpx2.Response) -> None:
            # The SDK turns an error status into a JSON-RPC error that no longer names it.
            if response.request.method == "POST":
                statuses[:] = [response.status_code]

        http = httpx2.AsyncClient(
            headers=dict(self.headers),
            auth=self.auth,
            timeout=httpx2.Timeout(None, connect=10),  # The mount times each call itself.
            limits=httpx2.Limits(max_keepalive_connections=100),  # Each waiting call holds one.
            event_hooks={"response": [note]},
        )
        # Kept open, so that a request learns why it failed: one that never connected was not sent.
        transport = streamable_http_client(
            self.url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        )
        async with http, transport as streams:
            yield streams


@dataclass(frozen=True)
class Child:
    words: Sequence[str] = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    cwd: Path | None
    label: str

    @classmethod
    def command(cls, words: Sequence[object], env: Mapping[str, str], cwd: Path | None) -> "Child":
        program, *arguments = map(str, words)
        # Of its arguments, only one that names a file or a package: the others may be secrets.
        named = [
            Path(a).name for a in arguments[:2] if a.startswith("@") or Path(a[:255]).is_file()
        ]
        return cls([program, *arguments], env, cwd, shlex.join([Path(program).name, *named[:1]]))

    @classmethod
    def team(cls, path: Path, env: Mapping[str, str], cwd: Path | None) -> "Child":
        ours = {f"TEAMPORT_{name.upper()}" for name in _OURS_ALONE}
        inherited = {name: value for name, value in os.environ.items() if name.upper() not in ours}
        # A mount's schemas are fixed once it is made, so they must be the loaded team's.
        words = [sys.executable, "-m", "teamport", "serve", str(path.absolute()), "--load-first"]
        return cls(words, inherited | dict(env), cwd, f"the team '{path.name}'")

    def transport(self, statuses: list[int]) -> AbstractAsyncContextManager[Any]:
        program, *arguments = self.words
        command = StdioServerParameters(
            command=program, args=arguments, env=dict(self.env), cwd=self.cwd
        )
        return stdio_client(command, errlog=sys.__stderr__ or sys.stderr)


@dataclass(frozen=True)
class InMemory:
    server: Any
    """A `TeamServer`."""
    label: str = "a server in this process"

    @asynccontextmanager
    async def transport(self, statuses: list[int]) -> AsyncGenerator[Any]:
        async with self.server.open() as opened, in_memory(opened.mcp) as streams:
            yield streams
