"""Parses blocks of CSV rows."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from monitor.decode.batch import Problems
from monitor.decode.cells import Records, Values, as_list
from monitor.decode.events import Decoder
from monitor.decode.files.chunk import Chunk, by_field
from monitor.decode.files.escapes import NO_ID, NO_TEXT, TOTAL, unescaped
from monitor.decode.files.expected import holders
from monitor.decode.files.header import UNCLOSED, Header, regular_cells, rows_of
from monitor.decode.files.marks import Ambiguous, decimal_mark, floats, plain
from monitor.decode.printed import as_json

_LONGEST_ABSENT = max(map(len, NO_ID))
_NO_NUMBER = NO_ID - {"NaN", "nan"}  # these two are rejected, since they may show a broken model


class CsvParser:
    """Parses one file or body. Cells stay text, except in the fields that hold numbers, where they are made plain."""

    def __init__(self, header: Header, decoder: Decoder) -> None:
        self.header = header
        self.task = decoder.task
        model = decoder.model
        self.model = model
        self.fields = holders(decoder.fields, header.columns)
        self.columns = list(dict.fromkeys([*header.columns, *self.fields]))
        self.places = {name: header.columns.index(name) for name in self.fields.values()}
        nested = [holder for name, holder in self.fields.items() if holder != name]
        needed_as_text = decoder.text_fields.union(nested)
        self.numeric = [name for name in decoder.number_fields if name in self.places and name not in nested]
        self._may_hold_lists = {model.fields.prediction, model.fields.outcome} - decoder.text_fields
        self._features = [name for name in model.features if name not in [*self.numeric, *needed_as_text]]
        times = [] if model.timestamp_format else [model.fields.timestamp, model.fields.outcome_timestamp]
        self._times = [name for name in times if name not in needed_as_text]
        self._marks: dict[str, str] = {}

    def parse(self, text: str, lines_before: int) -> Chunk:
        """A block's rows. One that is too short or too long is rejected, since its cells may have shifted."""
        width = len(self.header.columns)
        problems = Problems()
        flat = regular_cells(text, self.header.separator, width)
        lines: Sequence[int]
        if flat and not _has_blank_row(flat, width):
            lines = range(lines_before + 1, lines_before + 1 + len(flat) // width)
        else:
            flat, lines = self._row_by_row(text, lines_before, problems)
        if len(lines) > 2 and self._is_total(flat[-width:]):
            problems.add(len(lines) - 1, None, "malformed", "looks like a row of totals, not an event")
        texts = {name: list(map(str.strip, flat[place::width])) for name, place in self.places.items()}
        for name in self.numeric:
            self._learn_mark(name, texts[name])
        records: Records = {name: self._values(name, cells, problems) for name, cells in texts.items()}
        return Chunk(by_field(records, self.fields), len(lines), lambda: lines, self.columns, problems)

    def _row_by_row(self, text: str, lines_before: int, problems: Problems) -> tuple[list[str], list[int]]:
        """All cells, row after row, and each row's line."""
        width = len(self.header.columns)
        flat: list[str] = []
        lines: list[int] = []
        for line, cells in rows_of(text, self.header.separator):
            if not (cells and cells[0].strip()) and not "".join(cells).strip():
                continue
            if len(cells) != width:
                if len(cells) < width or "".join(cells[width:]).strip():
                    problems.add(len(lines), None, "malformed", _misshapen(cells, width))
                    cells = [""] * width
                del cells[width:]
            flat += cells
            lines.append(lines_before + line)
        return flat, lines

    def _is_total(self, cells: list[str]) -> bool:
        """Whether a last row sums up the others. As a segment or a class, `Total` is a value like any other."""
        labelled = zip(self.header.columns, map(str.strip, cells), strict=False)
        name, label = next(((name, cell) for name, cell in labelled if cell), ("", ""))
        is_value = name in chain(*self.model.slicings) or label in (self.model.classes or ())
        return bool(TOTAL.fullmatch(label)) and not is_value

    def _learn_mark(self, name: str, cells: list[str]) -> None:
        """Notes the decimal mark that these cells show, if their column has shown none."""
        if name not in self._marks:
            mark = decimal_mark(cells)
            if mark:
                self._marks[name] = mark

    def _mark(self, name: str) -> str | None:
        """A column's decimal mark. One that has not shown its own takes another's."""
        return self._marks.get(name) or next(iter(self._marks.values()), None)

    def _values(self, name: str, cells: list[str], problems: Problems) -> Values:
        values = self._numbers(name, cells, problems) if name in self.numeric else self._texts(name, cells)
        if not isinstance(values, list):
            return values
        text = "".join(cells)
        if name in self._may_hold_lists and ("[" in text or "{" in text):
            classes = set(self.model.classes or ())
            values = [as_json(one) if isinstance(one, str) and one not in classes else one for one in values]
        if "'" in text:
            values = [unescaped(one) if isinstance(one, str) else one for one in values]
        return values

    def _texts(self, name: str, cells: list[str]) -> Values:
        if name in self._features and "," in "".join(cells):
            own = decimal_mark(cells) or self._mark(name) or ","
            return [plain(cell, own) or None for cell in cells]
        if name in self._times and cells and cells[0][:9].isdigit() and min(map(len, cells)) > 8:
            unix_times = floats(cells, ".", frozenset())
            if unix_times is not None:
                return unix_times
        if min(map(len, cells), default=0) > _LONGEST_ABSENT:  # quicker than to look each up
            return cells
        absent = (NO_ID if name in self.model.fields.all_ids else NO_TEXT).difference(self.model.classes or ())
        return cells if absent.isdisjoint(cells) else [None if cell in absent else cell for cell in cells]

    def _numbers(self, name: str, cells: list[str], problems: Problems) -> Values:
        classes = self.model.classes or ()
        mark = self._mark(name)
        numbers = floats(cells, mark, _NO_NUMBER.difference(classes))
        unread: Sequence[int] = range(len(cells))
        values: list[Any] = list(cells)
        if numbers is not None:
            may_be_class = name in self.task.number_or_class_fields  # `1` may be one, where `1.0` is a score
            whole = np.flatnonzero(numbers == np.floor(numbers)).tolist() if may_be_class else []
            unread = [row for row in whole if cells[row].isdigit() or cells[row] in classes]
            if not unread:
                return numbers
            values = as_list(numbers)
        for row in unread:
            if cells[row] in classes:
                values[row] = cells[row]
                continue
            try:
                values[row] = None if cells[row] in _NO_NUMBER else plain(cells[row], mark)
            except Ambiguous as error:
                problems.add(row, name, "invalid_value", str(error))
                values[row] = None
        return values


def _has_blank_row(flat: list[str], width: int) -> bool:
    if all(map(str.strip, flat[::width])):
        return False
    return not all("".join(flat[at : at + width]).strip() for at in range(0, len(flat), width) if not flat[at].strip())


def _misshapen(cells: list[str], width: int) -> str:
    if cells is UNCLOSED:
        return "has a quote that is never closed"
    noun = "cell" if len(cells) == 1 else "cells"
    return f"has {len(cells)} {noun}, but the header has {width}"
