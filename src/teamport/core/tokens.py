"""Static bearer tokens, as people type them. No error here repeats any part of an entry."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from teamport.core.errors import SetupError

SHORTEST_SECRET = 12
_NAME = re.compile(r"[A-Za-z0-9_.@-]{1,64}")
_SECRET = re.compile(r"[!-~]+")  # What a header carries unchanged.
_MAKE_ONE = "Make one with: openssl rand -hex 24"


@dataclass(frozen=True)
class Token:
    name: str
    secret: str = field(repr=False)


def read_tokens(given: str | Mapping[str, str]) -> tuple[Token, ...]:
    """From `name:secret,...` or a dict. One name may have several secrets. Raises `SetupError`."""
    tokens: list[Token] = []
    for number, (name, secret) in enumerate(_entries(given), 1):
        token = Token(name.strip(), secret.strip())
        if fault := _fault(token, tokens):
            raise SetupError(f"Entry {number} of TEAMPORT_TOKENS {fault}")
        tokens.append(token)
    if not tokens:
        raise SetupError("TEAMPORT_TOKENS holds no token. Give name:secret, or leave it unset.")
    return tuple(tokens)


def _entries(given: str | Mapping[str, str]) -> Iterable[tuple[str, str]]:
    if not isinstance(given, str):
        return ((name, secret or "") for name, secret in given.items())
    entries = (entry.partition(":") for entry in re.split(r"[,\n]", given) if entry.strip())
    return ((name, secret) for name, _, secret in entries)


def _fault(token: Token, earlier: Iterable[Token]) -> str | None:
    if not (token.name and token.secret):
        return "is not name:secret. Give each token a name, and put no comma in a secret."
    if not _NAME.fullmatch(token.name):
        return "has a name that is not 1 to 64 letters, digits or _.@- signs. Leave out any quotes."
    if not _SECRET.fullmatch(token.secret):
        return "has a space or a non-ASCII sign in its secret. Put commas between entries."
    if len(token.secret) < SHORTEST_SECRET:
        return f"has a secret of under {SHORTEST_SECRET} characters. {_MAKE_ONE}"
    for number, other in enumerate(earlier, 1):
        if token.secret == other.secret and token.name != other.name:
            return f"has the secret of entry {number}, so it could be either caller. {_MAKE_ONE}"
        if token.name != other.name and token.name.lower() == other.name.lower():
            return f"has the name of entry {number} in another letter case. Rename one of them."
    return None
