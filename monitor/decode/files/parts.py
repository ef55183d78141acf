"""Cuts a file into request bodies, without knowing the config: the daemon reads them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from monitor.decode.files.header import find_header
from monitor.decode.files.reader import csv_blocks
from monitor.decode.files.source import Source, open_source
from monitor.decode.records import Unreadable

PART_CHARACTERS = 400_000  # fewer than the events that one request may hold
NDJSON = "application/x-ndjson"


class Part(NamedTuple):
    body: bytes
    content_type: str
    line_offset: int  # what to add to a line of the body, to get the file's
    progress: float


def parts_of(path: Path) -> Iterator[Part]:
    with open_source(path) as source:
        if source.form == "csv":
            yield from _csv(source)
        elif source.form == "parquet":
            yield from _parquet(path, source)
        elif source.form == "json":
            yield from _array(source.whole())
        else:
            lines = 0
            while text := source.block(PART_CHARACTERS):
                yield Part(text.encode(), NDJSON, lines, source.progress)
                lines += text.count("\n")


def _csv(source: Source) -> Iterator[Part]:
    head = source.block(PART_CHARACTERS)
    header = find_header(head)
    above, data = header.split(head)
    for text, lines_before in csv_blocks(source, header, data, PART_CHARACTERS):
        yield Part((above + text).encode(), "text/csv", lines_before - header.lines, source.progress)


def _array(text: str) -> Iterator[Part]:
    try:
        records = msgspec.json.decode(text if text.lstrip().startswith("[") else f"[{text}]", type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise Unreadable(f"not valid JSON: {error}") from None
    yield from _batched((bytes(record).replace(b"\n", b" ") for record in records), len(records))


def _parquet(path: Path, source: Source) -> Iterator[Part]:
    from monitor.decode.files.parquet import open_parquet

    with open_parquet(path, source) as file:
        yield from _batched(file.json_lines(), file.size)


def _batched(lines: Iterator[bytes], total: int) -> Iterator[Part]:
    held, size = [], 0
    for done, line in enumerate(lines, 1):
        held.append(line)
        if (size := size + len(line)) >= PART_CHARACTERS or done == total:
            yield Part(b"\n".join(held), NDJSON, done - len(held), done / total)
            held, size = [], 0
