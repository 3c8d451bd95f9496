"""An OAuth issuer's signing keys: discovered, kept, and fetched again when they change.

PyJWT's own client blocks, finds no issuer's keys by itself, and while an issuer is down both
forgets its keys and asks again for every token.
"""

import logging
import math
from collections import deque
from http import HTTPStatus
from urllib.parse import urlsplit

import anyio
import httpx2
from jwt import PyJWK, PyJWKSet, PyJWTError
from pydantic import BaseModel

from teamport.server.http.refusals import HttpRefusedError
from teamport.settings import is_private_line

logger = logging.getLogger(__name__)

ALGORITHMS = ["EdDSA", *(f"{k}{bits}" for k in ("RS", "PS", "ES") for bits in (256, 384, 512))]
"""None with a shared secret: whoever can check such a token can also make one."""
FRESH_SECONDS = 300
"""How long a key that the issuer has withdrawn is still trusted."""
STALE_SECONDS = 86400
"""The same, while the issuer cannot be reached."""
QUIET_SECONDS = 10
"""In this long, the issuer is asked at most twice: to learn its keys, and for a rotation."""
_FETCH_SECONDS = 5


class _Metadata(BaseModel):
    issuer: str
    jwks_uri: str


class Issuer:
    def __init__(self, url: str) -> None:
        self.url = url
        self._keys: list[PyJWK] = []
        self._fetched_at = -math.inf
        self._attempts = deque([-math.inf] * 2, maxlen=2)
        self._is_down = False
        self._fetching = anyio.Lock()

    async def key(self, key_id: str | None) -> PyJWK | None:
        """None if the issuer has no such key. Raises `HttpRefusedError` if that is not known."""
        is_due = self._age() > FRESH_SECONDS and not self._fetching.locked()
        if is_due or self._find(key_id) is None:
            last_attempt = self._attempts[-1]
            async with self._fetching:
                is_quiet = anyio.current_time() - self._attempts[0] >= QUIET_SECONDS
                if is_quiet and self._attempts[-1] == last_attempt:
                    await self._refresh()
        if (key := self._find(key_id)) is None and self._is_down:
            # Not a 401, which would make a client throw a good token away.
            raise HttpRefusedError(
                HTTPStatus.SERVICE_UNAVAILABLE,
                "The issuer's keys could not be fetched, so the token was not checked. "
                "Call again later. The cause is in the server's log.",
            )
        return key

    def _age(self) -> float:
        return anyio.current_time() - self._fetched_at

    def _find(self, key_id: str | None) -> PyJWK | None:
        if self._age() > STALE_SECONDS:
            return None
        if key_id is None and len(self._keys) == 1:
            return self._keys[0]
        return next((key for key in self._keys if key.key_id == key_id), None)

    async def _refresh(self) -> None:
        try:
            with anyio.fail_after(_FETCH_SECONDS):
                self._keys = await self._fetch()
            self._fetched_at, self._is_down = anyio.current_time(), False
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, PyJWTError) as error:
            logger.error("The keys of the issuer %s could not be fetched: %r", self.url, error)
            self._is_down = True
        self._attempts.append(anyio.current_time())

    async def _fetch(self) -> list[PyJWK]:
        async with httpx2.AsyncClient() as http:
            metadata = await self._discover(http)
            if metadata.issuer != self.url:
                raise ValueError(f"It calls itself {metadata.issuer}. Give that as --issuer.")
            if not is_private_line(metadata.jwks_uri):
                raise ValueError("Its jwks_uri is not an https:// URL.")
            response = (await http.get(metadata.jwks_uri)).raise_for_status()
        keys = PyJWKSet.from_json(response.text).keys
        signing = (key for key in keys if key.public_key_use in (None, "sig"))
        return [key for key in signing if key.algorithm_name in ALGORITHMS]

    async def _discover(self, http: httpx2.AsyncClient) -> _Metadata:
        """Where OpenID Connect puts the metadata, and then where RFC 8414 does."""
        url = urlsplit(self.url.rstrip("/"))
        response = await http.get(f"{url.geturl()}/.well-known/openid-configuration")
        if not response.is_success:
            path = f"/.well-known/oauth-authorization-server{url.path}"
            response = await http.get(url._replace(path=path).geturl())
        return _Metadata.model_validate_json(response.raise_for_status().content)
