"""Opens a file, gzipped or not, and cuts its text into blocks of whole lines."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np

from monitor.columns import Ints
from monitor.decode.records import Unreadable
from monitor.errors import UserError

MAX_LINE = 16 << 20
MAX_ARRAY = 64 << 20
TO_JSON_LINES = 'write one object a line, as pandas does with to_json(orient="records", lines=True)'

Form = Literal["csv", "ndjson", "json", "parquet"]


class OpenedFile:
    """A file that is open for reading. Its form is told from its content, so its name is free, and a pipe will do."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        self.is_plain_file = file.seekable()
        self.bytes = file
        if file.peek().startswith(b"\x1f\x8b"):
            self.bytes = io.BufferedReader(gzip.GzipFile(fileobj=file))
            self.is_plain_file = False
        self.form = _form(self.bytes.peek())
        self.text = io.TextIOWrapper(self.bytes, "utf-8-sig")

    @property
    def progress(self) -> float:
        return self._file.tell() / self._size if self._size and self._file.seekable() else 0.0

    def block(self, size: int) -> str:
        """About `size` characters, up to the end of a line. Empty at the end of the file."""
        return self.text.read(size) + self.line()

    def line(self) -> str:
        line = self.text.readline(MAX_LINE)
        if len(line) == MAX_LINE:
            remedy = "" if self.form == "csv" else f"; {TO_JSON_LINES}"
            raise Unreadable(f"a line is longer than the limit of {MAX_LINE >> 20} MiB{remedy}")
        return line

    def whole(self) -> str:
        text = self.text.read(MAX_ARRAY)
        if len(text) == MAX_ARRAY:
            raise Unreadable(f"a JSON array is limited to {MAX_ARRAY >> 20} MiB; {TO_JSON_LINES}")
        return text


@contextmanager
def open_file(path: Path) -> Iterator[OpenedFile]:
    """Opens the file. Whatever stops the reading becomes a `UserError` that names it."""
    try:
        with path.open("rb") as file:
            yield OpenedFile(file)
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: {not_utf8(error)}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{path}: the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except Unreadable as error:
        raise UserError(f"{path}: {error}") from None


def line_ends(data: bytes) -> Ints:
    """Their positions. To find them with numpy takes a third of the time that `count` does."""
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))


def not_utf8(error: UnicodeDecodeError) -> str:
    near = error.object[max(error.start - 20, 0) : error.end + 20]
    return f"not UTF-8 text near {near!r}; save it as UTF-8 (in Excel: CSV UTF-8)"


def _form(head: bytes) -> Form:
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith(b"PK\x03\x04"):
        raise Unreadable("is a zip archive or an Excel workbook; save it as CSV")
    text = head.decode("utf-8-sig", "ignore")
    if not text.strip():
        raise Unreadable("is empty")
    if re.match(r"\s*(\[\s*[{\]]|\{\s*\n)", text):
        return "json"
    if re.match(r"\s*\[\s*\[", text):
        raise Unreadable(f"holds lists of values without their names; {TO_JSON_LINES}")
    # A log may open with a stray line or two.
    return "ndjson" if re.match(r'\s*(?:[^"\r\n]*[\r\n]+){0,3}\s*\{\s*["}]', text) else "csv"
