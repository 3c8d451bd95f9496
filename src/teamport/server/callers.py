"""Who is calling. Tasks, conversations, artifacts and `user:` state all belong to a caller."""

import hashlib
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext

from teamport.core import meta

_LOCAL = "local"
"""Over stdio, the user whose store this is."""


def caller_of(context: ServerRequestContext[Any]) -> str:
    """A mount's end users are callers of their own, under the caller that they came through."""
    if (end_user := meta_text(context, meta.END_USER)) is None:
        return _LOCAL
    return f"{_LOCAL}.{hashlib.sha256(end_user.encode()).hexdigest()[:32]}"


def meta_text(context: ServerRequestContext[Any], key: str) -> str | None:
    value = (context.meta or {}).get(key)
    if value is not None and not (isinstance(value, str) and value):
        message = f'_meta["{key}"] must be a string that is not empty.'
        raise MCPError(code=types.INVALID_PARAMS, message=message)
    return value
