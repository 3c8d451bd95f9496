"""Checks bearer tokens for the SDK: the static ones, and an issuer's JWTs."""

import hashlib
import logging
from typing import Any

import jwt
from mcp.server.auth.provider import AccessToken
from pydantic import BaseModel, Field, ValidationError

from teamport.server.http.issuer import ALGORITHMS, Issuer
from teamport.settings import Settings

logger = logging.getLogger(__name__)

_CLOCK_SKEW_SECONDS = 60
"""For a token that seems to come from the future. The SDK holds its expiry to the second."""


class _Claims(BaseModel):
    sub: str = Field(min_length=1)
    exp: float = Field(allow_inf_nan=False)
    client_id: str | None = None
    azp: str | None = None
    scope: str | list[str] = ""
    scp: str | list[str] = ""
    """What Entra ID and Okta call `scope`."""

    @property
    def scopes(self) -> list[str]:
        scopes = self.scope or self.scp
        return scopes.split() if isinstance(scopes, str) else scopes


class Verifier:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # By digest, so that the time a look-up takes tells nothing of a secret.
        self._names = {_digest(token.secret): token.name for token in settings.tokens}
        self._issuer = Issuer(settings.issuer) if settings.issuer else None

    async def verify_token(self, token: str) -> AccessToken | None:
        token = token.strip()
        if name := self._names.get(_digest(token)):
            scopes = self._settings.token_scopes.get(name, [])
            return AccessToken(token=token, client_id=name, subject=name, scopes=scopes)
        if self._issuer is None:
            return None
        try:
            payload = await self._decode(token, self._issuer)
            claims = _Claims.model_validate(payload)
        except (jwt.PyJWTError, ValidationError) as error:
            # Only its kind: its text may quote the token.
            logger.warning("A token was refused: %s", type(error).__name__)
            return None
        return AccessToken(
            token=token,
            client_id=claims.client_id or claims.azp or claims.sub,
            subject=claims.sub,
            scopes=claims.scopes,
            expires_at=int(claims.exp),
            claims=payload,
        )

    async def _decode(self, token: str, issuer: Issuer) -> dict[str, Any]:
        key = await issuer.key(jwt.get_unverified_header(token).get("kid"))
        if key is None:
            raise jwt.InvalidKeyError
        return jwt.decode(
            token,
            key,
            algorithms=ALGORITHMS,
            issuer=issuer.url,
            audience=self._settings.audience,
            leeway=_CLOCK_SKEW_SECONDS,
        )


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()
