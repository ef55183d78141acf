"""Parses blocks of CSV rows."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np

from monitor.config import ModelConfig
from monitor.decode.batch import Problems
from monitor.decode.cells import Records, Values
from monitor.decode.files.chunk import Chunk
from monitor.decode.files.header import Header, rows_of
from monitor.decode.files.marks import Ambiguous, decimal_mark, plain

_SAMPLE = 1000


class Table:
    """One file or body. Cells stay text, except in the fields that hold numbers: there the spelling is made plain."""

    def __init__(self, header: Header, model: ModelConfig, fields: Sequence[str]) -> None:
        self.header, self.model = header, model
        self.places = {name: header.columns.index(name) for name in fields if name in header.columns}
        self.numeric = [name for name in number_fields(model) if name in self.places]
        self._marks: dict[str, str] = {}

    def parse(self, text: str, lines_before: int) -> Chunk:
        """A row that is too short or too long is rejected, since its cells may have shifted."""
        width, problems = len(self.header.columns), Problems()
        rows: list[list[str]] = []
        lines = []
        for first, last, cells in rows_of(text, self.header.separator):
            if not (cells and cells[0].strip()) and not "".join(cells).strip():
                continue
            if len(cells) != width:
                if len(cells) < width or "".join(cells[width:]).strip():
                    cause = f"has {len(cells)} cell{'s' * (len(cells) != 1)}, but the header has {width}"
                    quote = f"; a quote runs on to line {lines_before + last}" if last > first else ""
                    problems.add(len(rows), None, "malformed", cause + quote)
                    cells = [""] * width
                del cells[width:]
            rows.append(cells)
            lines.append(lines_before + first)
        flat = list(chain.from_iterable(rows))
        texts = {name: list(map(str.strip, flat[place::width])) for name, place in self.places.items()}
        self._learn_marks({name: texts[name] for name in self.numeric})
        records: Records = {name: self.values(name, cells, problems) for name, cells in texts.items()}
        return Chunk(records, len(rows), lambda: lines, self.header.columns, problems)

    def learn_marks(self, text: str) -> None:
        rows = [cells for *_, cells in islice(rows_of(text[: 1 << 16], self.header.separator), _SAMPLE)][:-1]
        rows = [cells for cells in rows if len(cells) == len(self.header.columns)]
        self._learn_marks({name: [cells[self.places[name]].strip() for cells in rows] for name in self.numeric})

    def mark(self, name: str) -> str | None:
        """A column's decimal mark. One that has not shown its own takes another's."""
        return self._marks.get(name) or next(iter(self._marks.values()), None)

    def values(self, name: str, cells: list[str], problems: Problems, rows: Sequence[int] | None = None) -> Values:
        """`rows` says where the cells come from, if they are not the whole chunk."""
        if name not in self.numeric:
            return [cell or None for cell in cells] if "" in cells else cells
        mark = self.mark(name)
        if mark != "," and self.model.task == "regression" and rows is None:
            with suppress(ValueError):
                if np.isfinite(numbers := np.array(cells, float)).all():
                    return numbers
        values: list[Any] = []
        for row, cell in zip(rows or range(len(cells)), cells, strict=True):
            try:
                values.append(cell if cell in (self.model.classes or ()) else plain(cell, mark) or None)
            except Ambiguous as error:
                problems.add(row, name, "invalid_value", str(error))
                values.append(None)
        return values

    def _learn_marks(self, columns: dict[str, list[str]]) -> None:
        for name, cells in columns.items():
            if name not in self._marks and (mark := decimal_mark(c for c in cells if "." in c or "," in c)):
                self._marks[name] = mark


def number_fields(model: ModelConfig) -> list[str]:
    """Those that usually hold one number, and are not needed as text too."""
    names = model.fields
    halves = {"regression": [names.prediction, names.outcome], "binary": [names.prediction]}.get(model.task, [])
    as_text = {*names.id, *chain.from_iterable(model.slicings)}
    return [name for name in [*halves, names.weight] if name not in as_text]
