"""Words what went wrong with a remote call, for a model that must decide what to do next."""

from collections.abc import Sequence
from http import HTTPStatus

import httpx2
from mcp import MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError, SessionNotFoundError

from teamport.core.errors import RemoteError

MAY_HAVE_RUN = "It may have taken effect, and was not sent again."


class NotSentError(RemoteError):
    """The server never took the call, so it is safe to send it on a new connection."""


class CutError(RemoteError):
    """The connection broke while the call was under way."""


def unreachable(label: str, error: BaseException, statuses: Sequence[int]) -> RemoteError:
    error = _innermost(error)
    if refusal := _http_refusal(label, error, statuses):
        return refusal
    if isinstance(error, TimeoutError):
        cause = "it did not answer in time"
    elif isinstance(error.__cause__, httpx2.ConnectError):
        cause = "no connection could be made"
    elif isinstance(error, OSError) and error.strerror:
        cause = error.strerror
    elif isinstance(error, ConnectionClosedError):
        cause = "it closed the connection, and its log may say why"
    else:
        cause = type(error).__name__  # Its text may hold the URL, and so a key.
    return RemoteError(f"Cannot reach {label}: {cause}.")


def failed_call(label: str, error: BaseException, statuses: Sequence[int]) -> RemoteError:
    error = _innermost(error)
    cause = error.__cause__
    if isinstance(error, SessionNotFoundError) or isinstance(cause, httpx2.ConnectError):
        return NotSentError(f"Cannot reach {label}: the connection is gone.")
    if isinstance(error, TimeoutError | RequestTimeoutError):
        return RemoteError(f"The call to {label} timed out. {MAY_HAVE_RUN}")
    is_cut = isinstance(cause, httpx2.TransportError)
    if isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED and not is_cut:
        refusal = _http_refusal(label, error, statuses)
        return refusal or RemoteError(f"The call was refused by {label}: {error.message}")
    if isinstance(error, RuntimeError | ValueError):  # How the SDK rejects a result.
        return RemoteError(
            f"The output from {label} is not valid: {str(error).splitlines()[0][:300]}"
        )
    return CutError(f"The connection to {label} broke during the call. {MAY_HAVE_RUN}")


def _http_refusal(label: str, error: BaseException, statuses: Sequence[int]) -> RemoteError | None:
    # 400 is how a 2026-07-28 server sends an ordinary error, whose own message says more.
    for status in (each for each in statuses if each > HTTPStatus.BAD_REQUEST):
        remedy = " Check the mount's token or auth." if status in (401, 403) else ""
        if status == HTTPStatus.NOT_FOUND:
            remedy = " Check the URL's path, which usually ends in /mcp."
        if status in (413, 421, 429, 503) and isinstance(error, MCPError):
            remedy = f" {error.message[:300]}"  # Such as the limit that was passed.
        return RemoteError(f"The server at {label} answered HTTP {status}.{remedy}")
    return None


def _innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]  # pyright: ignore - a group of unknown exceptions
    return error  # pyright: ignore - likewise
