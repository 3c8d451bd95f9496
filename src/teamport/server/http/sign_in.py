"""Lets only signed-in callers through, and tells the others where to sign in (RFC 9728)."""

from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.provider import principal_components
from pydantic import AnyHttpUrl
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from teamport.server.callers import ANONYMOUS, IDENTITY, Identity
from teamport.server.http.verifier import Verifier
from teamport.settings import MCP_PATH, Settings

METADATA_PATH = "/.well-known/oauth-protected-resource"


class SignIn:
    """ASGI middleware that puts an `Identity` in the scope of each request that it lets through."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._scopes = sorted({scope for each in settings.scopes.values() for scope in each})
        backend = BearerAuthBackend(Verifier(settings))
        self._authenticate = AuthenticationMiddleware(self._require_token, backend)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._settings.has_authentication:
            await self._authenticate({**scope}, receive, send)
        else:
            await self._app({**scope, IDENTITY: ANONYMOUS}, receive, send)

    async def metadata(self, request: Request) -> Response:
        document = {
            "resource": self._endpoint_url(request),
            "authorization_servers": [self._settings.issuer],
            "bearer_methods_supported": ["header"],
        }
        scopes = {"scopes_supported": self._scopes} if self._scopes else {}
        return JSONResponse(document | scopes, headers={"Access-Control-Allow-Origin": "*"})

    async def _require_token(self, scope: Scope, receive: Receive, send: Send) -> None:
        metadata_url = None
        if self._settings.issuer:
            # Beside the endpoint and not at the host's root, which a mounted app does not own.
            base = self._endpoint_url(Request(scope)).removesuffix(MCP_PATH)
            metadata_url = AnyHttpUrl(f"{base}{METADATA_PATH}{MCP_PATH}")
        await RequireAuthMiddleware(self._identify, [], metadata_url)(scope, receive, send)

    async def _identify(self, scope: Scope, receive: Receive, send: Send) -> None:
        token = scope["user"].access_token
        client, issuer, subject = principal_components(token)
        scope[IDENTITY] = Identity.signed_in(issuer, subject or client, token.scopes)
        await self._app(scope, receive, send)

    def _endpoint_url(self, request: Request) -> str:
        path = request.scope.get("root_path", "") + MCP_PATH
        return self._settings.endpoint_url or str(request.url.replace(path=path, query=""))
