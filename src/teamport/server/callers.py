"""Who is calling. Tasks, conversations, artifacts and `user:` state all belong to a caller.

A caller's id is also the ADK user, which some services put in a path. So ids hold only signs that
are safe there, and no two differ by letter case alone:

    local                     over stdio
    anonymous                 over HTTP with no authentication
    ann~token                 a static token
    ann@example.com~9f86...   a JWT: its subject, made safe, and a digest of issuer and subject
    any of these.2c26...      a mount's end user
"""

import hashlib
import re
from dataclasses import dataclass
from typing import Self

from mcp import MCPError, types

from teamport.core import meta
from teamport.core.digests import digest
from teamport.server.connections import Context

IDENTITY = "teamport.identity"
"""The key under which an HTTP request's ASGI scope holds its `Identity`."""


@dataclass(frozen=True)
class Identity:
    """Whom a request came from, before any end user that it acts for."""

    name: str
    scopes: frozenset[str] | None = None
    """None if nobody signed in: then neither scopes nor a caller's limits apply."""

    @classmethod
    def signed_in(cls, issuer: str | None, subject: str, scopes: list[str]) -> Self:
        if issuer is None:
            return cls(f"{subject}~token", frozenset(scopes))
        readable = re.sub(r"[^A-Za-z0-9_.@-]", "_", subject)[:48]
        return cls(f"{readable}~{digest(issuer, subject)}", frozenset(scopes))

    @property
    def account(self) -> str | None:
        return None if self.scopes is None else self.name


LOCAL = Identity("local")
ANONYMOUS = Identity("anonymous")


def identity_of(context: Context) -> Identity:
    return LOCAL if context.request is None else context.request.scope[IDENTITY]


def caller_of(context: Context) -> str:
    """A mount's end users are callers of their own, under the caller that they came through."""
    name = identity_of(context).name
    if (end_user := meta_text(context, meta.END_USER)) is None:
        return name
    return f"{name}.{hashlib.sha256(end_user.encode()).hexdigest()[:32]}"


def meta_text(context: Context, key: str) -> str | None:
    value = (context.meta or {}).get(key)
    if value is not None and not (isinstance(value, str) and value):
        message = f'_meta["{key}"] must be a string that is not empty.'
        raise MCPError(code=types.INVALID_PARAMS, message=message)
    return value
