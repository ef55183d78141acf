"""Cuts a file into request bodies, without knowing the config: the daemon reads them."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from monitor.decode.files.escapes import escaped
from monitor.decode.files.expected import folded
from monitor.decode.files.folders import Partition, partition_of
from monitor.decode.files.frames import json_pieces
from monitor.decode.files.header import find_header, rows_of
from monitor.decode.files.opened import OpenedFile, open_file
from monitor.decode.files.reader import csv_blocks
from monitor.decode.records import Unreadable

UPLOAD_CHARACTERS = 400_000  # fewer than the events that one request may hold
NDJSON = "application/x-ndjson"


class Upload(NamedTuple):
    body: bytes
    content_type: str
    line_offset: int  # what to add to a line of the body, to get the file's
    progress: float


def uploads_of(path: Path) -> Iterator[Upload]:
    """Each row gains the fields that the file has by its folders."""
    partition = partition_of(path)
    with open_file(path) as opened:
        if opened.form == "csv":
            yield from _csv(opened, partition)
            return
        for upload in _parquet(path, opened) if opened.form == "parquet" else _json(opened):
            yield upload._replace(body=_with_keys(upload.body, partition)) if partition else upload


def _csv(opened: OpenedFile, partition: Partition) -> Iterator[Upload]:
    head = opened.block(UPLOAD_CHARACTERS)
    header = find_header(head)
    above, data = header.split(head)
    own = set(map(folded, header.columns))
    added = {name: value or "" for name, value in partition.items() if folded(name) not in own}
    above = _with_cells(above, header.separator, added)
    for text, lines_before in csv_blocks(opened, header, data, UPLOAD_CHARACTERS):
        body = above + _with_cells(text, header.separator, added.values())
        yield Upload(body.encode(), "text/csv", lines_before - header.lines, opened.progress)


def _with_cells(text: str, separator: str, cells: Collection[str]) -> str:
    """The rows, each with these cells at its end. Their lines keep their numbers."""
    if not cells:
        return text
    ending = "".join(separator + '"' + escaped(cell).replace('"', '""') + '"' for cell in cells)
    lines = text.removesuffix("\n").split("\n")
    rows = list(rows_of(text, separator))
    last_lines = [line - 1 for line, _ in rows[1:]] + [len(lines)]
    for (_, row), last in zip(rows, last_lines, strict=False):
        if "".join(row).strip():
            lines[last - 1] += ending
    return "\n".join(lines) + "\n"


def _with_keys(ndjson: bytes, partition: Partition) -> bytes:
    """The lines, each with these keys first. Where a key is repeated the last counts, which is the file's own."""
    opening = msgspec.json.encode(partition).removesuffix(b"}") + b","
    return re.sub(rb'(?m)^[ \t]*\{(?=[ \t]*")', lambda _: opening, ndjson)


def _json(opened: OpenedFile) -> Iterator[Upload]:
    lines = 0
    for text, is_array in json_pieces(opened, UPLOAD_CHARACTERS):
        yield from _array(text) if is_array else [Upload(text.encode(), NDJSON, lines, opened.progress)]
        lines += text.count("\n")


def _array(text: str) -> Iterator[Upload]:
    try:
        records = msgspec.json.decode(text if text.lstrip().startswith("[") else f"[{text}]", type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise Unreadable(f"not valid JSON: {error}") from None
    yield from _batched((bytes(record).replace(b"\n", b" ") for record in records), len(records))


def _parquet(path: Path, opened: OpenedFile) -> Iterator[Upload]:
    from monitor.decode.files.parquet import open_parquet

    with open_parquet(path, opened) as file:
        yield from _batched(file.json_lines(), file.size)


def _batched(lines: Iterator[bytes], total: int) -> Iterator[Upload]:
    held = []
    size = 0
    for done, line in enumerate(lines, 1):
        held.append(line)
        size += len(line)
        if size >= UPLOAD_CHARACTERS or done == total:
            yield Upload(b"\n".join(held), NDJSON, done - len(held), done / total)
            held = []
            size = 0
