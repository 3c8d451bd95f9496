"""Host and Origin checks, which keep a web page from calling the server through its visitor.

The SDK's take only exact lists, which a container cannot know: it is reached by its address or by
its service's name. No stranger can point either at us, so both pass, and a domain must be named.
"""

import re
from http import HTTPStatus
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from teamport.server.http.refusals import HttpRefusedError
from teamport.settings import Settings, is_loopback

_AUTHORITY = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d+)?", re.ASCII)


class Origins:
    def __init__(self, settings: Settings) -> None:
        own = [urlsplit(url.lower()) for url in [settings.endpoint_url] if url]
        self._hosts = {
            settings.host.lower(),
            *settings.allowed_hosts,
            *(url.hostname for url in own),
        }
        self._origins = {*settings.allowed_origins, *(f"{u.scheme}://{u.netloc}" for u in own)}

    def check(self, headers: Headers) -> None:
        """Raises `HttpRefusedError`."""
        for origin in headers.getlist("origin"):
            if not self._is_our_origin(origin.lower()):
                raise HttpRefusedError(
                    HTTPStatus.FORBIDDEN,
                    f"The Origin {origin[:256]!r} is not among the server's --allowed-origins.",
                )
        host = ",".join(headers.getlist("host"))
        if not self._is_our_host(_host_in(host.lower())):
            raise HttpRefusedError(
                HTTPStatus.MISDIRECTED_REQUEST,
                f"The Host {host[:256]!r} is not among the server's --allowed-hosts.",
            )

    def _is_our_origin(self, origin: str) -> bool:
        return origin in self._origins or is_loopback(_host_in(origin.partition("://")[2]))

    def _is_our_host(self, host: str) -> bool:
        try:
            ip_address(host)
        except ValueError:
            return bool(host) and ("." not in host or not self._hosts.isdisjoint((host, "*")))
        return True


def _host_in(authority: str) -> str:
    """Without its port. Empty if it is malformed."""
    match = _AUTHORITY.fullmatch(authority)
    return (match["address"] or match["name"]) if match else ""
