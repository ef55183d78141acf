"""The first records of a file, with all their fields."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from monitor.decode.cells import as_list
from monitor.decode.files.folders import files_in, partition_of
from monitor.decode.files.frames import JsonPiece, json_pieces
from monitor.decode.files.header import find_header, rows_of
from monitor.decode.files.marks import decimal_mark, plain
from monitor.decode.files.opened import open_file
from monitor.decode.paths import flattened

SAMPLE_CHARACTERS = 4 << 20
MOST_KEYS = 500
MOST_FILES = 24


def json_records(text: str, is_array: bool, most: int) -> Iterator[dict[str, Any]]:
    """The first records, with nested values under their dotted paths too. What is not a valid object is skipped."""
    for piece in [text] if is_array else text.split("\n", most)[:most]:
        with suppress(ValueError, RecursionError):
            found = json.loads(piece)
            records = islice(found, most) if is_array and isinstance(found, list) else [found]
            yield from (dict(flattened(record)) for record in records if isinstance(record, dict))


def sample_file(path: Path, most: int) -> dict[str, list[Any]]:
    """Every column's values in the first rows. A CSV cell is text, with its number, if it is one, spelled plainly.

    A folder gives the first rows of some of its files, evenly spread.
    """
    files = files_in([path])
    files = files[:: math.ceil(len(files) / MOST_FILES)]
    samples = [_sample(file, math.ceil(most / len(files))) for file in files]
    columns: dict[str, list[Any]] = {name: [] for sample in samples for name in sample}
    for file in files:
        columns |= {name: [] for name in partition_of(file)}
    for file, sample in zip(files, samples, strict=True):
        size = len(next(iter(sample.values()), ()))
        partition = partition_of(file)
        for name, values in columns.items():
            values += sample.get(name, [partition.get(name)] * size)
    return columns


def _sample(path: Path, most: int) -> dict[str, list[Any]]:
    with open_file(path) as opened:
        if opened.form == "parquet":
            from monitor.decode.files.parquet import open_parquet

            with open_parquet(path, opened) as file:
                found = file.read(range(len(file.names)), 0, most)
                return dict(zip(file.names, map(as_list, found), strict=True))
        if opened.form == "csv":
            return _csv_sample(opened.block(SAMPLE_CHARACTERS), most)
        first = next(json_pieces(opened, SAMPLE_CHARACTERS), JsonPiece("", False))
        records = list(json_records(first.text, first.is_array, most))
        keys = islice(dict.fromkeys(key for record in records for key in record), MOST_KEYS)
        return {key: [record.get(key) for record in records] for key in keys}


def _csv_sample(text: str, most: int) -> dict[str, list[Any]]:
    header = find_header(text)
    width = len(header.columns)
    rows = islice(rows_of(header.split(text)[1], header.separator), most)
    full = [list(map(str.strip, cells[:width])) for _, cells in rows if len(cells) >= width]
    columns = zip(header.columns, zip(*full, strict=True), strict=False)
    return {name: _plain_cells(cells) for name, cells in columns}


def _plain_cells(cells: Sequence[str]) -> list[Any]:
    if not any("," in cell for cell in cells):
        return [cell or None for cell in cells]
    mark = decimal_mark(cells) or ","
    return [plain(cell, mark) or None for cell in cells]
