"""Turns a request away before MCP sees it, in words that an MCP client will show."""

from http import HTTPStatus

from mcp import types
from starlette.responses import JSONResponse, Response

_WORTH_RETRYING = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


class HttpRefusedError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status

    def response(self) -> Response:
        code = types.INTERNAL_ERROR if self.status >= 500 else types.INVALID_REQUEST
        return JSONResponse(
            {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": str(self)}},
            status_code=self.status,
            headers={"Retry-After": "5"} if self.status in _WORTH_RETRYING else None,
        )
