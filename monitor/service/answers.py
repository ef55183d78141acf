"""JSON answers."""

from typing import Any

import msgspec
from aiohttp import web


class Refusal(Exception):
    """Ends a request with an error. Nothing of it has been kept."""

    def __init__(self, status: int, error: str) -> None:
        self.status = status
        self.error = error

    def response(self) -> web.Response:
        response = json_response({"error": self.error}, self.status)
        if self.status in (429, 503):
            response.headers["Retry-After"] = "1" if self.status == 429 else "10"
        if self.status == 401:
            response.headers["WWW-Authenticate"] = 'Basic realm="model-monitor"'
        return response


def json_response(content: Any, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), status=status, content_type="application/json")
