"""Each account's share of this process, so that one flood leaves room for everyone else."""

from collections import Counter
from collections.abc import Generator
from contextlib import contextmanager
from http import HTTPStatus

from mcp.server.context import CallNext, HandlerResult
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.datastructures import Headers

from teamport.server.callers import identity_of
from teamport.server.connections import Context, connection_of
from teamport.server.http.refusals import HttpRefusedError

_REQUESTS_PER_TASK = 4
"""Its call, its session's event stream, a form's answer, and a cancellation."""


class Shares:
    def __init__(self, per_caller: int) -> None:
        self._most_sessions = per_caller
        self._most_requests = per_caller * _REQUESTS_PER_TASK
        self._sessions: Counter[str] = Counter()
        self._requests: Counter[str] = Counter()

    @contextmanager
    def admit(self, account: str | None, headers: Headers) -> Generator[None]:
        """Around one HTTP request. Raises `HttpRefusedError`."""
        if account is None:
            yield
            return
        if self._requests[account] >= self._most_requests:
            raise _refusal(f"{self._most_requests:,} open requests", "Call again when one ends.")
        if self._sessions[account] >= self._most_sessions and _opens_session(headers):
            raise _refusal(f"{self._most_sessions:,} sessions", "Close one, or use one again.")
        with _counted(self._requests, account):
            yield

    async def count_sessions(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """MCP middleware, since only there can the end of a session be seen."""
        if ctx.method == "initialize" and (account := identity_of(ctx).account):
            connection = connection_of(ctx)
            if not connection.state.get(__name__):
                connection.state[__name__] = True
                connection.exit_stack.enter_context(_counted(self._sessions, account))
        return await call_next(ctx)


def _opens_session(headers: Headers) -> bool:
    version = headers.get("mcp-protocol-version")
    return "mcp-session-id" not in headers and version in (None, *HANDSHAKE_PROTOCOL_VERSIONS)


def _refusal(limit: str, remedy: str) -> HttpRefusedError:
    message = f"This caller is at its limit of {limit} (--max-per-caller). {remedy}"
    return HttpRefusedError(HTTPStatus.TOO_MANY_REQUESTS, message)


@contextmanager
def _counted(counts: Counter[str], account: str) -> Generator[None]:
    counts[account] += 1
    try:
        yield
    finally:
        counts[account] -= 1
        if not counts[account]:
            del counts[account]
