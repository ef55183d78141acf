"""Cuts a file into request bodies, without knowing the config: the daemon reads them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from monitor.decode.files.header import find_header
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
    with open_file(path) as opened:
        if opened.form == "csv":
            yield from _csv(opened)
        elif opened.form == "parquet":
            yield from _parquet(path, opened)
        elif opened.form == "json":
            yield from _array(opened.whole())
        else:
            lines = 0
            while text := opened.block(UPLOAD_CHARACTERS):
                yield Upload(text.encode(), NDJSON, lines, opened.progress)
                lines += text.count("\n")


def _csv(opened: OpenedFile) -> Iterator[Upload]:
    head = opened.block(UPLOAD_CHARACTERS)
    header = find_header(head)
    above, data = header.split(head)
    for text, lines_before in csv_blocks(opened, header, data, UPLOAD_CHARACTERS):
        yield Upload((above + text).encode(), "text/csv", lines_before - header.lines, opened.progress)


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
