"""Recognises obvious secrets. It is a net for slips, and no promise that there are no others."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatch
from pathlib import Path

_SECRET_NAME = re.compile(r"(key|token|secret|password|passwd|credential)s?(_|$)", re.IGNORECASE)
_SECRET_FIELD = r'(?i:(api.?key|token|secret|password)(=|"\s*:\s*"))'
_SHAPES = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
    r"\bAIza[\w-]{35}",  # Google
    r"\bsk-(?=[\w-]*\d)(?=[\w-]*[A-Z])[\w-]{32,}",  # OpenAI and Anthropic
    r"\bgh[pousr]_\w{36}",  # GitHub
    r"\bAKIA[A-Z0-9]{16}\b",  # AWS
)
_URL_WITH_PASSWORD = r"://[^/\s:@]*:[^/\s]+@"
_LABELLED = (
    r"""(?i)(://[^/\s:@]*:(?=\S+@)|\bbearer\s+|(?:api.?key|token|secret|password|[?&]key)"""
    r"""(?:=['"]?|['"]\s*:\s*['"]))(?:\S+(?=@)|[^\s&'"]+)"""
)
_FILES = (
    *("*.env", "*.env.*", "env.bak", "*.pem", "*.key", "*.p12", "*.pfx", "id_rsa*", "id_ed25519*"),
    *("*credentials*.json", "client_secret*.json", "*service?account*.json", "token.json"),
    *("secret*.json", "secret*.toml", "secret*.y*ml", "secret*.txt", "*.teamport.bak"),
)


def is_secret(name: str, value: str) -> bool:
    """Whether a variable or an option is a secret, or holds one in a URL or in JSON."""
    inside = "|".join((*_SHAPES, _URL_WITH_PASSWORD, _SECRET_FIELD))
    return bool(_SECRET_NAME.search(name) or re.search(inside, value))


def masked(text: str, variables: Mapping[str, str]) -> str:
    """Without the values of secret variables, and whatever is shaped or labelled like a secret."""
    known = [v for k, v in variables.items() if _SECRET_NAME.search(k) and len(v) >= 8]
    for value in sorted(known, key=len, reverse=True):
        text = text.replace(value, "***")
    return re.sub("|".join(_SHAPES), "***", re.sub(_LABELLED, r"\1***", text))


def without_credentials(url: str) -> str:
    """Its scheme, host and path, however its password was written."""
    scheme, _, rest = url.partition("://")
    rest = re.sub(r"\?(\w+=[^&]*&?)+$", "", rest)
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"


def is_secret_file(path: Path) -> bool:
    return any(fnmatch(path.name.lower(), pattern) for pattern in _FILES)


def line_with_secret(data: bytes, known: Iterable[str]) -> int | None:
    """The first line that holds a key of a familiar shape, or one of the `known` secrets."""
    # A short value, such as "none" or "ollama", is a placeholder and may be anywhere.
    patterns = (*_SHAPES, *(re.escape(value) for value in known if len(value) >= 12))
    found = re.search("|".join(patterns).encode(), data)
    return data.count(b"\n", 0, found.start()) + 1 if found else None
