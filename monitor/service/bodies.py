"""Reads request bodies within limits of size, time and memory."""

import asyncio
import gzip
import io
import zlib

from aiohttp import web

from monitor.service.answers import Refusal

MAX_BODY = 16 << 20  # before and after gzip
MAX_SECONDS = 60

# Bodies larger than `_SMALL` share one allowance while they arrive. Smaller ones pass, so stalled uploads block none.
_SMALL = 256 << 10
_ALLOWANCE = 64 << 20
_TOO_LARGE = f"the body is larger than the limit of {MAX_BODY >> 20} MiB; send it in parts"


class Bodies:
    def __init__(self) -> None:
        self._arriving = 0

    async def read(self, request: web.BaseRequest) -> bytes:
        if (request.content_length or 0) > MAX_BODY:
            raise Refusal(413, _TOO_LARGE)
        if request.content.is_eof():
            return request.content.read_nowait()
        chunks = []
        size = 0
        try:
            async with asyncio.timeout(MAX_SECONDS):
                while chunk := await request.content.readany():
                    chunks.append(chunk)
                    size += len(chunk)
                    self._arriving += len(chunk)
                    if size > MAX_BODY:
                        raise Refusal(413, _TOO_LARGE)
                    if size > _SMALL and self._arriving > _ALLOWANCE:
                        raise Refusal(429, "too many large bodies are arriving at once")
        except TimeoutError:
            raise Refusal(408, f"the body took longer than {MAX_SECONDS} s to arrive") from None
        except (ConnectionError, web.RequestPayloadError):
            raise Refusal(400, "the body was cut short") from None
        finally:
            self._arriving -= size
        return b"".join(chunks)


def is_gzipped(request: web.BaseRequest) -> bool:
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise Refusal(415, "the only Content-Encoding is gzip")
    return encoding != "identity"


def gunzip(body: bytes) -> bytes:
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal(400, f"not valid gzip: {error}") from None
    if len(plain) > MAX_BODY:
        raise Refusal(413, f"once unzipped, {_TOO_LARGE}")
    return plain
