"""Finds a CSV file's separator and its header, which may have a title above it."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from monitor.decode.files.escapes import unescaped
from monitor.decode.files.expected import folded, respelled
from monitor.decode.files.opened import MAX_LINE
from monitor.decode.paths import root_of
from monitor.decode.records import Unreadable

SEPARATORS = ",;\t|"
UNCLOSED = ['"']  # stands for the cells of a row with a quote that is never closed
_MOST_UNCLOSED = 100
_ROWS = 50  # the header is among this many first rows
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?", re.IGNORECASE)

csv.field_size_limit(MAX_LINE)


@dataclass(frozen=True)
class Header:
    separator: str
    columns: list[str]  # one without a name is `column1`, by its place
    lines: int  # how many lines lie above the data

    def split(self, text: str) -> tuple[str, str]:
        """The start of a file, as what lies above the data, and the rest."""
        rest = "".join(text.split("\n", self.lines)[self.lines :])
        return text[: len(text) - len(rest)], rest


def rows_of(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line, counted from 1, and its cells. A quote that is never closed spoils its own line only."""
    lines = io.StringIO(text).readlines()
    done = 0
    for _ in range(_MOST_UNCLOSED):
        start = done
        reader = _reader(islice(lines, done, None), separator)
        for cells in reader:
            end = start + reader.line_num
            if end > done + 1 and not _is_well_formed(lines[done:end], separator):
                done += 1
                yield done, UNCLOSED
                break
            yield done + 1, cells
            done = end
        else:
            return
    raise Unreadable(f"has more than {_MOST_UNCLOSED} quotes that are never closed")


def ends_in_a_cell(text: str, separator: str) -> bool:
    """Whether the text ends inside a quoted cell, where a further line break would not be an empty row."""
    (last_row,) = deque(_reader(io.StringIO(text + "\n"), separator), maxlen=1)
    return bool(last_row)


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _is_well_formed(lines: list[str], separator: str) -> bool:
    try:
        return bool(list(_reader(lines, separator, strict=True)))
    except csv.Error:
        return False


def find_header(text: str, fields: Sequence[str] = ()) -> Header:
    """The row that names the most `fields`; or else the fullest one above the first row with numbers."""
    wanted = set(map(folded, [*fields, *map(root_of, fields)]))
    head = text[: 1 << 18]
    separators = [separator for separator in SEPARATORS if separator in head]
    candidates = []
    for separator in separators or [","]:
        rows = [(line, cells) for line, cells in islice(rows_of(head, separator), _ROWS) if "".join(cells).strip()]
        widths = Counter(len(cells) for _, cells in rows)
        above = _rows_above_data([cells for _, cells in rows], max(widths, key=widths.__getitem__, default=0))
        for position, (line, cells) in enumerate(rows):
            names = set(map(folded, cells)) - {""}
            fit = widths[len(cells)] if len(cells) > 1 else 0
            rank = len(names & wanted), position < above, fit, len(names), -line
            candidates.append((rank, separator, cells, line + "".join(cells).count("\n")))
    if not candidates:
        raise Unreadable("has no header")
    _, separator, cells, last = max(candidates, key=lambda candidate: candidate[0])
    columns = [unescaped(name.strip()) or f"column{place}" for place, name in enumerate(cells, 1)]
    return Header(separator, respelled(columns, fields), last)


def _rows_above_data(rows: list[list[str]], width: int) -> int:
    """How many rows lie above the data. The first full one does even with numbers, which can name classes."""
    full = [position for position, cells in enumerate(rows) if len(cells) >= width]
    numeric = (at for at in full[1:] if any(_NUMBER.fullmatch(cell.strip()) for cell in rows[at]))
    return next(numeric, full[0] + 1 if full else 0)
