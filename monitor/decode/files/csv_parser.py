"""Parses blocks of CSV rows."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from monitor.decode.batch import Problems
from monitor.decode.cells import Records, Values, as_list
from monitor.decode.events import Decoder
from monitor.decode.files.chunk import Chunk, by_field
from monitor.decode.files.csv_columns import Block, CsvColumn, regular_block
from monitor.decode.files.escapes import NO_ID, NO_TEXT, TOTAL, unescaped
from monitor.decode.files.expected import holders
from monitor.decode.files.header import UNCLOSED, Header, rows_of
from monitor.decode.files.marks import Ambiguous, decimal_mark, plain
from monitor.decode.printed import as_json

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
        self._times = {model.fields.timestamp, model.fields.outcome_timestamp} - needed_as_text
        self._may_be_numbers = set(decoder.plain_features).difference(needed_as_text)
        self._seldom_repeated = {*model.fields.all_ids, *self._times}
        self._marks: dict[str, str] = {}

    def parse(self, text: str, lines_before: int) -> Chunk:
        """A block's rows. One that is too short or too long is rejected, since its cells may have shifted."""
        header = self.header
        problems = Problems()
        block = regular_block(text, header.separator, len(header.columns), list(self.places.values()))
        if block:
            _, last_row = next(rows_of(text.rstrip("\n").rpartition("\n")[2], header.separator))
        else:
            block, last_row = self._row_by_row(text, problems)
        lines = lines_before + block.lines
        if len(lines) > 2 and self._is_total(last_row):
            problems.add(len(lines) - 1, None, "malformed", "looks like a row of totals, not an event")
        columns = dict(zip(self.places, block.columns, strict=True))
        for name in self.numeric:
            self._learn_mark(name, columns[name])
        records: Records = {name: self._values(name, column, problems) for name, column in columns.items()}
        return Chunk(by_field(records, self.fields), len(lines), lines.tolist, self.columns, problems)

    def _row_by_row(self, text: str, problems: Problems) -> tuple[Block, list[str]]:
        """The rows that are not blank, and the cells of the last."""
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
            lines.append(line)
        columns = [CsvColumn.of(flat[place::width]) for place in self.places.values()]
        return Block(columns, np.array(lines, int)), flat[-width:]

    def _is_total(self, cells: list[str]) -> bool:
        """Whether a last row sums up the others. As a segment or a class, `Total` is a value like any other."""
        labelled = zip(self.header.columns, map(str.strip, cells), strict=False)
        name, label = next(((name, cell) for name, cell in labelled if cell), ("", ""))
        is_value = name in chain(*self.model.slicings) or label in (self.model.classes or ())
        return bool(TOTAL.fullmatch(label)) and not is_value

    def _learn_mark(self, name: str, column: CsvColumn) -> None:
        """Notes the decimal mark that these cells show, if their column has shown none."""
        if name not in self._marks and column.has(".", ","):
            mark = decimal_mark(column.cells)
            if mark:
                self._marks[name] = mark

    def _mark(self, name: str) -> str | None:
        """A column's decimal mark. One that has not shown its own takes another's."""
        return self._marks.get(name) or next(iter(self._marks.values()), None)

    def _values(self, name: str, column: CsvColumn, problems: Problems) -> Values:
        values = self._numbers(name, column, problems) if name in self.numeric else self._texts(name, column)
        if not isinstance(values, list):
            return values
        if name in self._may_hold_lists and column.has("[", "{"):
            classes = set(self.model.classes or ())
            values = [as_json(one) if isinstance(one, str) and one not in classes else one for one in values]
        if column.has("'"):
            values = [unescaped(one) if isinstance(one, str) else one for one in values]
        return values

    def _texts(self, name: str, column: CsvColumn) -> Values:
        """Features and times come as an array where they can, which spares a Python object for each."""
        absent = (NO_ID if name in self.model.fields.all_ids else NO_TEXT).difference(self.model.classes or ())
        mark = None
        if name in self._features and column.has(","):
            mark = decimal_mark(column.cells) or self._mark(name) or ","
        array = None
        if name in self._may_be_numbers:
            array = column.floats(mark, _NO_NUMBER.difference(self.model.classes or ()))
        elif name in self._times and not self.model.timestamp_format and column.starts_with_digits(9):
            array = column.floats(mark, ())
        elif name in self._times and not mark:
            array = column.of_one_length(shortest=len("20270131"))
        if array is not None:
            return array
        texts = column.texts(absent, repeat=name not in self._seldom_repeated)
        return [text and plain(text, mark) for text in texts] if mark else texts

    def _numbers(self, name: str, column: CsvColumn, problems: Problems) -> Values:
        classes = self.model.classes or ()
        mark = self._mark(name)
        numbers = column.floats(mark, _NO_NUMBER.difference(classes))
        unread: Sequence[int]
        values: list[Any]
        if numbers is None:
            unread = range(len(column.cells))
            values = list(column.cells)
        else:
            may_be_class = name in self.task.number_or_class_fields  # `1` may be one, where `1.0` is a score
            if may_be_class and (column.lengths <= 1).all():
                return column.texts([""], repeat=True)
            whole = np.flatnonzero(numbers == np.floor(numbers)).tolist() if may_be_class else []
            unread = [row for row in whole if column.cells[row].isdigit() or column.cells[row] in classes]
            if not unread:
                return numbers
            values = as_list(numbers)
        cells = column.cells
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


def _misshapen(cells: list[str], width: int) -> str:
    if cells is UNCLOSED:
        return "has a quote that is never closed"
    noun = "cell" if len(cells) == 1 else "cells"
    return f"has {len(cells)} {noun}, but the header has {width}"
