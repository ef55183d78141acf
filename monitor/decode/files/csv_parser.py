"""Parses blocks of CSV rows."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from monitor.decode.batch import Problems
from monitor.decode.cells import Records, Values
from monitor.decode.events import Decoder
from monitor.decode.files.chunk import Chunk, by_field
from monitor.decode.files.escapes import NO_ID, NO_TEXT, TOTAL, unescaped
from monitor.decode.files.expected import holders
from monitor.decode.files.header import UNCLOSED, Header, rows_of
from monitor.decode.files.marks import Ambiguous, decimal_mark, plain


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
        needed_as_text = {*model.fields.all_ids, *chain(*model.slicings), *nested}
        numbers = [*self.task.number_fields, *model.fields.prediction_columns.values(), model.fields.weight]
        self.numeric = [name for name in numbers if name in self.places and name not in needed_as_text]
        self._features = [name for name in model.features if name not in [*self.numeric, *needed_as_text]]
        self._marks: dict[str, str] = {}

    def parse(self, text: str, lines_before: int) -> Chunk:
        """A block's rows. One that is too short or too long is rejected, since its cells may have shifted."""
        width = len(self.header.columns)
        problems = Problems()
        rows: list[list[str]] = []
        lines = []
        for line, cells in rows_of(text, self.header.separator):
            if not (cells and cells[0].strip()) and not "".join(cells).strip():
                continue
            if len(cells) != width:
                if len(cells) < width or "".join(cells[width:]).strip():
                    problems.add(len(rows), None, "malformed", _misshapen(cells, width))
                    cells = [""] * width
                del cells[width:]
            rows.append(cells)
            lines.append(lines_before + line)
        if len(rows) > 2 and self.is_total(rows[-1]):
            problems.add(len(rows) - 1, None, "malformed", "looks like a row of totals, not an event")
        flat = list(chain.from_iterable(rows))
        texts = {name: list(map(str.strip, flat[place::width])) for name, place in self.places.items()}
        self._marks |= self.unseen_marks(texts)
        records: Records = {name: self.values(name, cells, problems) for name, cells in texts.items()}
        return Chunk(by_field(records, self.fields), len(rows), lambda: lines, self.columns, problems)

    def is_total(self, cells: list[str]) -> bool:
        """Whether a last row sums up the others. As a segment or a class, `Total` is a value like any other."""
        labelled = zip(self.header.columns, map(str.strip, cells), strict=False)
        name, label = next(((name, cell) for name, cell in labelled if cell), ("", ""))
        is_value = name in chain(*self.model.slicings) or label in (self.model.classes or ())
        return bool(TOTAL.fullmatch(label)) and not is_value

    def unseen_marks(self, columns: dict[str, list[str]]) -> dict[str, str]:
        """The decimal marks that these cells show, in columns that had shown none."""
        unknown = [name for name in self.numeric if name in columns and name not in self._marks]
        marks = {name: decimal_mark(cell for cell in columns[name] if "." in cell or "," in cell) for name in unknown}
        return {name: mark for name, mark in marks.items() if mark}

    def has_own_mark(self, name: str) -> bool:
        return name in self._marks

    def mark(self, name: str) -> str | None:
        """A column's decimal mark. One that has not shown its own takes another's."""
        return self._marks.get(name) or next(iter(self._marks.values()), None)

    def values(self, name: str, cells: list[str], problems: Problems, rows: Sequence[int] | None = None) -> Values:
        """One field's values. `rows` says where the cells come from, if they are not the whole chunk."""
        values = self._read(name, cells, problems, rows)
        if isinstance(values, list) and "'" in "".join(cells):
            return [value and unescaped(value) for value in values]
        return values

    def _read(self, name: str, cells: list[str], problems: Problems, rows: Sequence[int] | None) -> Values:
        if name in self._features and "," in "".join(cells):
            own = decimal_mark(cells) or self.mark(name) or ","
            return [plain(cell, own) or None for cell in cells]
        if name not in self.numeric:
            absent = (NO_ID if name in self.model.fields.all_ids else NO_TEXT).difference(self.model.classes or ())
            return cells if absent.isdisjoint(cells) else [None if cell in absent else cell for cell in cells]
        mark = self.mark(name)
        if mark != "," and name not in self.task.number_or_class_fields and rows is None:
            with suppress(ValueError):
                numbers = np.array(cells, float)
                if np.isfinite(numbers).all():
                    return numbers
        values: list[Any] = []
        for row, cell in zip(rows or range(len(cells)), cells, strict=True):
            try:
                values.append(cell if cell in (self.model.classes or ()) else plain(cell, mark) or None)
            except Ambiguous as error:
                problems.add(row, name, "invalid_value", str(error))
                values.append(None)
        return values


def _misshapen(cells: list[str], width: int) -> str:
    if cells is UNCLOSED:
        return "has a quote that is never closed"
    noun = "cell" if len(cells) == 1 else "cells"
    return f"has {len(cells)} {noun}, but the header has {width}"
