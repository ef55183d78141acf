"""A sample of the files. It is drawn from their whole length, since a file may be sorted by anything."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from monitor.columns import Floats
from monitor.config import ModelConfig
from monitor.config.events import UNUSED
from monitor.decode.batch import Problems, id_hashes
from monitor.decode.cells import Cells, Values, as_list
from monitor.decode.events import Decoder
from monitor.decode.files import Chunk, read_file
from monitor.decode.files.expected import folded
from monitor.decode.files.folders import files_in
from monitor.decode.files.sample import sample_file
from monitor.decode.paths import flattened, follow
from monitor.decode.spelling import spellings
from monitor.decode.vectors import as_vector
from monitor.errors import UserError, suggest
from monitor.starter import names
from monitor.starter.columns import SampledColumn
from monitor.tasks import task_of
from monitor.terminal import ShowProgress

SAMPLE_ROWS = 10_000
_MANY_VALUES = 200  # a column with fewer is too coarse to draw rows by
_MOST_CLASSES = 5000  # of a column that is named like a prediction or an outcome
_MOST_NUMBERED_CLASSES = 1000
_MOST_VALUES = 100  # of any other
_MOST_ITEMS = 5
_ALWAYS = -1.0


@dataclass(frozen=True)
class Files:
    """Files with the same columns are one table."""

    paths: Sequence[Path]
    columns: list[SampledColumn]  # those with values
    names: list[set[str]]  # by table: all its columns, folded
    shares: list[float]  # by table: how much of it is in the sample

    def __str__(self) -> str:
        return ", ".join(map(str, self.paths))

    def named(self, name: str, option: str) -> list[SampledColumn]:
        """The column that an option names, in each table that has it."""
        exact = [one for one in self.columns if one.name == name]
        found = exact or [one for one in self.columns if one.is_called(name)]
        if not found:
            known = dict.fromkeys(one.name for one in self.columns)
            raise UserError(f"--{option}: no column {name!r} has values; {suggest(name, known)}")
        return found

    def of_table(self, table: int) -> list[SampledColumn]:
        return [one for one in self.columns if one.table == table]


def sample_files(paths: Sequence[Path], progress: ShowProgress) -> Files:
    heads = {path: sample_file(path, SAMPLE_ROWS) for path in paths}
    tables: dict[frozenset[str], list[Path]] = {}
    for path, head in heads.items():
        if _is_a_row_of_numbers(list(head)):
            raise UserError(f"{path}: the first row holds numbers; add a header that names the columns")
        if head:
            tables.setdefault(frozenset(head), []).append(path)
    if not tables:
        raise UserError(f"{', '.join(map(str, paths))}: no rows of data")
    shared = set.intersection(*({folded(name) for name in table} for table in tables)) if len(tables) > 1 else set()
    first = [_columns(heads[same[0]], table) for table, same in enumerate(tables.values())]
    keys = _keys_to_draw_by(first, shared)

    columns = []
    shares = {}
    wanted = np.empty(0)
    for table, same in sorted(enumerate(tables.values()), key=lambda item: _size(item[1])):
        draw = _Draw(first[table], keys[table], wanted)
        with suppress(UserError):  # the first rows will do; the trial reports what is wrong with the file
            for path in files_in(same):
                for chunk in read_file(path, _reading_all(first[table]), companions=False):
                    draw.add(chunk)
                    progress(f"Reading {path.name}", chunk.progress)
        is_longer = draw.rows > len(first[table][0].values)
        columns += _columns(draw.values, table) if is_longer else first[table]
        shares[table] = len(draw.tickets) / draw.rows if is_longer else 1.0
        if keys[table]:
            wanted = draw.drawn
    columns = [one for one in sorted(columns, key=lambda one: one.table) if one.present]
    if not columns:
        raise UserError(f"{', '.join(map(str, paths))}: no rows of data")
    columns = _opened(columns)
    found = [{folded(name) for name in table} for table in tables]
    for one in columns:
        found[one.table].add(folded(one.name))
    return Files(paths, columns, found, [shares[table] for table in range(len(tables))])


class _Draw:
    """Keeps the rows with the lowest tickets, and the first row with each class, however rare.

    A ticket is the hash of the row's key, so all rows of an id are kept or none, in every file. `wanted` has those of
    a smaller file.
    """

    def __init__(self, head: Sequence[SampledColumn], key: str | None, wanted: Floats) -> None:
        self._key = key
        self._wanted = wanted
        self._seen: dict[str, set[Any]] = {one.name: set() for one in head if one.is_discrete}
        self._most = {one.name: _most_classes(one) for one in head if one.is_discrete}
        self._random = np.random.default_rng(0)
        self.values: dict[str, list[Any]] = {one.name: [] for one in head}
        self.tickets = np.empty(0)
        self._priorities = np.empty(0)
        self.rows = 0

    @property
    def drawn(self) -> Floats:
        return np.unique(self.tickets)

    def add(self, chunk: Chunk) -> None:
        self.rows += chunk.size
        tickets = self._tickets(chunk)
        priorities = tickets + ~np.isin(tickets, self._wanted)  # the wanted come before all others
        priorities[self._rows_with_new_values(chunk)] = _ALWAYS
        priorities = np.concatenate([self._priorities, priorities])
        ordinary = np.sort(priorities[priorities != _ALWAYS])
        is_kept = priorities <= (ordinary[SAMPLE_ROWS - 1] if len(ordinary) > SAMPLE_ROWS else np.inf)
        old = np.flatnonzero(is_kept[: len(self.tickets)])
        new = np.flatnonzero(is_kept[len(self.tickets) :])
        for name, values in self.values.items():
            further = _picked(chunk.records[name], new.tolist()) if name in chunk.records else [None] * len(new)
            self.values[name] = _picked(values, old.tolist()) + further
        self.tickets = np.concatenate([self.tickets, tickets])[is_kept]
        self._priorities = priorities[is_kept]

    def _tickets(self, chunk: Chunk) -> Floats:
        tickets = self._random.random(chunk.size)
        if self._key in chunk.records:
            labels = spellings(Cells("", chunk.records[self._key], Problems()).texts())
            has_key = np.array(labels, object).astype(bool)
            if has_key.any():
                tickets[has_key] = id_hashes(filter(None, labels))[0] / 2**64 + 0.5
        return tickets

    def _rows_with_new_values(self, chunk: Chunk) -> list[int]:
        rows: list[int] = []
        for name in self._seen.keys() & chunk.records.keys():
            values = as_list(chunk.records[name])
            new = None
            with suppress(TypeError):  # a list among the values
                new = set(values) - self._seen[name]
            if new is None or len(new) + len(self._seen[name]) > self._most[name]:
                del self._seen[name]
            elif new:
                self._seen[name] |= new
                rows += {value: row for row, value in enumerate(values) if value in new}.values()
        return rows


def _most_classes(head: SampledColumn) -> int:
    """A column with more values holds no classes, and a row for each would only skew the sample."""
    if max(names.as_outcome(head.name), names.as_prediction(head.name)) <= 0:
        return _MOST_VALUES
    return min(_MOST_VALUES + 2 * head.variety, _MOST_NUMBERED_CLASSES) if head.is_numeric else _MOST_CLASSES


def _is_a_row_of_numbers(header: list[str]) -> bool:
    """pandas numbers the columns that have no name, and that header will do."""
    is_numbered = header == [str(place) for place in range(len(header))]
    return not is_numbered and not np.isnan(SampledColumn("", header, 0).numbers).any()


def _size(paths: Sequence[Path]) -> int:
    return sum(file.stat().st_size for file in files_in(paths))


def _picked(values: Values, rows: list[int]) -> list[Any]:
    return [values[row] for row in rows] if isinstance(values, list) else as_list(values[rows])


def _columns(values: dict[str, list[Any]], table: int) -> list[SampledColumn]:
    return [SampledColumn(name, cells, table) for name, cells in values.items()]


def _keys_to_draw_by(tables: Sequence[Sequence[SampledColumn]], shared: set[str]) -> list[str | None]:
    """For each table, the column that is likeliest to be its id or a part of it."""
    variety: dict[str, int] = {}
    for one in (one for table in tables for one in table):
        name = folded(one.name)
        if (name in shared or names.is_id(one.name) or not one.is_numeric) and one.is_discrete:
            variety[name] = max(variety.get(name, 0), len(one.counts))

    def rank(one: SampledColumn) -> tuple[bool, bool, int]:
        return names.is_id(one.name), folded(one.name) in shared, variety[folded(one.name)]

    usable = [[one for one in table if variety.get(folded(one.name), 0) >= _MANY_VALUES] for table in tables]
    return [max(table, key=rank).name if table else None for table in usable]


def _reading_all(head: Sequence[SampledColumn]) -> Decoder:
    """A decoder for which every column is a feature."""
    unused = dict.fromkeys(["id", "timestamp", "outcome_timestamp", "outcome", "weight"], UNUSED)
    model = ModelConfig.model_validate({"task": "regression", "fields": unused})
    fields = model.fields.model_copy(update={"prediction": head[0].name})
    task = task_of(model.model_copy(update={"fields": fields, "features": tuple(one.name for one in head)}))
    task.number_fields = [one.name for one in head if one.has_fractions]
    decoder = Decoder(task)
    decoder.plain_features = []  # a whole number may be an id, which must keep its digits
    return decoder


def _opened(columns: list[SampledColumn]) -> list[SampledColumn]:
    """With a column for each value that a path reaches, and none for the parts of a Spark vector."""
    vectors = [one for one in columns if as_vector(one.present[0])]
    found = {(one.table, one.name): one for one in columns if not any(map(one.is_inside, vectors))}
    for one in list(found.values()):
        for path in _paths_into(one) if one not in vectors else []:
            inner = SampledColumn(path, follow(path, one.name, one.values), one.table)
            if inner.present:
                found.setdefault((one.table, path), inner)
    return list(found.values())


def _paths_into(column: SampledColumn) -> Iterator[str]:
    """The paths to the keys of JSON in a cell, and to the items of a short list or of a model server's row of CSV."""
    first = column.present[0]
    if isinstance(first, str) and "," in first and column.hints_at({"output"}):
        first = first.split(",")[:_MOST_ITEMS]
        yield from (f"{column.name}.{place}" for place in range(len(first)))
        return
    for path, value in flattened({column.name: first}):
        if path != column.name:
            yield path
        is_short = isinstance(value, list) and 0 < len(value) <= _MOST_ITEMS
        if is_short and isinstance(value[0], dict) and "bbox" not in value[0] and _keeps_its_order(column, path):
            yield from dict(flattened({f"{path}.{place}": item for place, item in enumerate(value)}))
        elif is_short and len(value) == 1 and isinstance(value[0], float):
            yield f"{path}.0"


def _keeps_its_order(column: SampledColumn, path: str) -> bool:
    """Whether a place in a list of `{label, prob}` always has the same class. BigQuery may sort them by probability."""
    labels = follow(f"{path}.1.label", column.name, column.values)
    return len(set(map(str, labels)) - {"None"}) <= 1
