"""Who may talk to the daemon."""

import base64
import hmac
import ipaddress
import re
import socket
from functools import lru_cache

from aiohttp import HttpVersion11, web

from monitor.config import Config
from monitor.config.server import Address, check_exposure, is_loopback
from monitor.service.answers import Refusal

OPEN_PATHS = frozenset(["/metrics", "/-/healthy", "/-/ready"])
INGEST_ROUTES = frozenset(["/v1/models/{model}/events", "/v1/models/{model}/kserve"])

_PROXY_HEADER = re.compile(r"forwarded$|via$|x-forwarded-|x-real-ip$|x-envoy-|l5d-", re.IGNORECASE)


class Access:
    def __init__(self, config: Config, listen: Address) -> None:
        check_exposure(config, listen)
        self._token = config.token.encode() if config.token else None
        self._ingest_token = config.ingest_token.encode() if config.ingest_token else None
        self._local_names_only = is_loopback(listen.host) and (config.auth is None or self._token is not None)

    def check(self, request: web.Request) -> None:
        headers = request.headers
        host = headers.get("Host", "localhost")
        if "Origin" in headers and headers["Origin"].partition("://")[2].lower() != host.lower():
            raise Refusal(403, "requests from a web page of another origin are refused")
        if _holds(request, self._token):
            return
        if _holds(request, self._ingest_token):
            if posts_events(request) or request.path in OPEN_PATHS:
                return
            raise Refusal(403, "the ingest token may only post events; this takes the config's `auth.token`")
        if self._token and request.path not in OPEN_PATHS:
            raise Refusal(401, "send the token as `Authorization: Bearer TOKEN`, or as the password in a browser")
        # Any site can point its own name at 127.0.0.1, and its pages would then count as the same origin.
        if self._local_names_only and not _is_local_name(host):
            raise Refusal(403, "use localhost or an IP address; behind a proxy, set `auth` in the config")

    def check_rows(self, request: web.BaseRequest) -> None:
        """After `check`, for a request that would be given stored rows, or erase them."""
        # A link or a <script> sends no `Origin`, and a browser adds the password that it remembers.
        if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            raise Refusal(403, "requests from a web page of another origin are refused")
        if not self._token and not _is_from_this_machine(request):
            raise Refusal(
                403,
                "without a token, rows are given out or erased only for a caller on the daemon's machine that asks "
                "localhost directly; set `auth: {token: ...}` in the config",
            )


def posts_events(request: web.Request) -> bool:
    """By the route that matched, since the text of a path can be made to look like another's."""
    resource = request.match_info.route.resource
    return request.method == "POST" and resource is not None and resource.canonical in INGEST_ROUTES


def _holds(request: web.BaseRequest, token: bytes | None) -> bool:
    return token is not None and hmac.compare_digest(_credential(request.headers.get("Authorization", "")), token)


def _is_from_this_machine(request: web.BaseRequest) -> bool:
    """A proxy on loopback speaks for others. It shows in the host's name, in its headers, or as nginx in HTTP/1.0."""
    name = _name_in(request.headers.get("Host", "localhost"))
    has_proxy = request.version < HttpVersion11 or any(map(_PROXY_HEADER.match, request.headers))
    return is_loopback(request.remote or "") and (is_loopback(name) or name in ("0.0.0.0", "::")) and not has_proxy


def _name_in(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0].lower()


def _credential(header: str) -> bytes:
    scheme, _, value = header.partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip().encode(errors="surrogateescape") if scheme.lower() == "bearer" else b""


@lru_cache(maxsize=64)
def _is_local_name(host: str) -> bool:
    name = _name_in(host)
    try:
        return bool(ipaddress.ip_address(name))
    except ValueError:
        return name in ("localhost", socket.gethostname().lower())
