"""A file of JSON in pieces, with the rows of a pandas frame taken out of the layouts of `DataFrame.to_json()`."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from monitor.decode.files.opened import TO_JSON_LINES, OpenedFile
from monitor.decode.records import Unreadable

_INDEX_LABEL = re.compile(r"-?\d+|\d{4}-\d\d-\d\d(T.*)?")  # a row number or a time

Record = dict[str, Any]


class JsonPiece(NamedTuple):
    text: str
    is_array: bool  # or else NDJSON


def json_pieces(opened: OpenedFile, size: int) -> Iterator[JsonPiece]:
    """NDJSON comes in pieces of about `size` characters, and a frame as NDJSON with a line for each row."""
    is_array = opened.form == "json"
    text = opened.whole() if is_array else opened.block(size) + opened.line()
    rows = _frame_rows(text) if is_array or "\n" not in text.strip() else None
    if rows is None:
        yield JsonPiece(text, is_array)
    else:
        step = max(1, len(rows) * size // len(text) // 2)
        for start in range(0, len(rows), step):
            yield JsonPiece(msgspec.json.Encoder().encode_lines(rows[start : start + step]).decode(), False)
    while text := opened.block(size):
        yield JsonPiece(text, False)


def is_frame(body: bytes) -> bool:
    """Whether the body of a request is a whole frame, which is no event."""
    try:
        return _frame_rows(body.decode(errors="replace")) is not None
    except Unreadable:
        return True


def _frame_rows(text: str) -> list[Record] | None:
    """The rows, if the text is one object that holds a frame. Its index is the field `index`."""
    try:
        frame = json.loads(text, parse_constant=str) if text.lstrip().startswith("{") else {}
        if {"columns", "data"} <= frame.keys() <= {"columns", "index", "data"}:
            rows = [dict(zip(map(str, frame["columns"]), row, strict=True)) for row in frame["data"]]
            return _indexed(frame["index"], rows) if "index" in frame else rows
        if frame.keys() == {"schema", "data"}:
            return msgspec.convert(frame["data"], list[Record])
    except (msgspec.DecodeError, RecursionError, TypeError, ValueError):
        return None
    inner = list(frame.values())
    if not inner or not all(isinstance(one, dict) and one and one.keys() == inner[0].keys() for one in inner):
        return None
    by_column = all(map(_INDEX_LABEL.fullmatch, inner[0]))
    by_row = all(map(_INDEX_LABEL.fullmatch, frame))
    if by_column and not by_row:
        return _indexed(inner[0], [{name: cells[label] for name, cells in frame.items()} for label in inner[0]])
    if by_row and not by_column:
        return _indexed(frame, inner)
    if len(frame) > 1:
        raise Unreadable(f"holds a table whose rows cannot be told from its columns; {TO_JSON_LINES}")
    return None


def _indexed(labels: Iterable[Any], rows: list[Record]) -> list[Record]:
    return [{"index": label} | row for label, row in zip(labels, rows, strict=True)]
