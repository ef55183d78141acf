"""The first records of a file, with all their fields."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from monitor.decode.batch import Problems
from monitor.decode.cells import Cells
from monitor.decode.files.header import find_header, rows_of
from monitor.decode.files.marks import decimal_mark, plain
from monitor.decode.files.opened import open_file
from monitor.decode.paths import flattened

SAMPLE_CHARACTERS = 4 << 20
MOST_KEYS = 500


def json_records(text: str, is_array: bool, most: int) -> Iterator[dict[str, Any]]:
    """The first records, with nested values under their dotted paths too. What is not a valid object is skipped."""
    for piece in [text] if is_array else text.split("\n", most)[:most]:
        with suppress(ValueError, RecursionError):
            found = json.loads(piece)
            records = islice(found, most) if is_array and isinstance(found, list) else [found]
            yield from (dict(flattened(record)) for record in records if isinstance(record, dict))


def sample_file(path: Path, most: int) -> dict[str, list[Any]]:
    """Every column's values in the first rows. A CSV cell is text, with its number, if it is one, spelled plainly."""
    with open_file(path) as opened:
        if opened.form == "parquet":
            from monitor.decode.files.parquet import open_parquet

            with open_parquet(path, opened) as file:
                found = file.read(range(len(file.columns)), 0, most)
                return {
                    name: Cells(name, one, Problems()).as_list() for name, one in zip(file.columns, found, strict=True)
                }
        text = opened.whole() if opened.form == "json" else opened.block(SAMPLE_CHARACTERS)
        if opened.form == "csv":
            return _csv_sample(text, most)
        records = list(json_records(text, opened.form == "json", most))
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
