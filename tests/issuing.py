"""An OAuth issuer on a loopback port, which signs real JWTs."""

import secrets
import time
from contextlib import asynccontextmanager
from urllib.parse import parse_qs

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from over_http import hosted
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

AUDIENCE = "api://team"
OPENID_PATH = "/realm/.well-known/openid-configuration"
OAUTH_PATH = "/.well-known/oauth-authorization-server/realm"
_MAKERS = {
    "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "RS256": lambda: rsa.generate_private_key(65537, 2048),
    "EdDSA": ed25519.Ed25519PrivateKey.generate,
    "HS256": lambda: secrets.token_bytes(32),
}


class Key:
    def __init__(self, id, algorithm="ES256"):
        self.id, self.algorithm, self.private = id, algorithm, _MAKERS[algorithm]()

    @property
    def jwk(self):
        public = self.private if self.algorithm == "HS256" else self.private.public_key()
        jwk = jwt.get_algorithm_by_name(self.algorithm).to_jwk(public, as_dict=True)
        return jwk | {"kid": self.id, "alg": self.algorithm}


class Issuer:
    def __init__(self):
        self.url = ""
        self.keys = [Key("first")]
        self.is_down = False
        self.fetches = 0
        self.overrides = {}

    @property
    def options(self):
        return {"issuer": self.url, "audience": AUDIENCE}

    def token(self, sub="ann", *, key=None, **claims):
        """A claim that is given as None is left out."""
        key = key or self.keys[0]
        usual = {"iss": self.url, "sub": sub, "aud": AUDIENCE, "exp": time.time() + 600}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(claims, key.private, key.algorithm, {"kid": key.id})

    async def metadata(self, request):
        usual = {
            "issuer": self.url,
            "jwks_uri": f"{self.url}/keys",
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "registration_endpoint": f"{self.url}/register",
            "code_challenge_methods_supported": ["S256"],
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "client_credentials"],
        }
        return JSONResponse(usual | self.overrides)

    async def key_set(self, request):
        self.fetches += 1
        keys = {"keys": [key.jwk for key in self.keys]}
        return Response(status_code=502) if self.is_down else JSONResponse(keys)

    async def register(self, request):
        return JSONResponse(await request.json() | {"client_id": "host"}, 201)

    async def grant(self, request):
        asked = {name: value for name, [value] in parse_qs((await request.body()).decode()).items()}
        token = self.token("robot", aud=asked["resource"], scope=asked.get("scope"))
        return JSONResponse({"access_token": token, "token_type": "Bearer", "expires_in": 600})


@asynccontextmanager
async def issuing(metadata_path=OPENID_PATH):
    issuer = Issuer()
    routes = [
        Route(metadata_path, issuer.metadata),
        Route("/realm/keys", issuer.key_set),
        Route("/realm/token", issuer.grant, methods=["POST"]),
        Route("/realm/register", issuer.register, methods=["POST"]),
    ]
    async with hosted(Starlette(routes=routes)) as origin:
        issuer.url = f"{origin}/realm"
        yield issuer
