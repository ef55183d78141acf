"""Parses large, regular blocks of CSV with duckdb. It gives what `Table.parse` would, many times faster."""

import re
from itertools import chain

import duckdb
import numpy as np

from monitor.columns import Column
from monitor.decode.batch import Problems
from monitor.decode.cells import Records, Values
from monitor.decode.files.chunk import Chunk
from monitor.decode.files.duck import Duck, literal
from monitor.decode.files.table import Table

_SAMPLE = 1 << 14
_ISO = r"[12]\d{3}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?(Z|[-+][01]\d:?[0-5]\d)?)?)?"
_SHARED_DIRECTIVES = re.compile(r"(%[dmYHMSbBIp]|[^%])*")  # duckdb and Python read these alike


def parse_in_bulk(duck: Duck, table: Table, text: str, lines_before: int) -> Chunk | None:
    """None unless each line is one full row, since only then are the line numbers known."""
    separator, data = table.header.separator, text.encode()
    size = data.count(b"\n") + (not data.endswith(b"\n"))
    if b'"' in data and b' "' in data.replace(b' "' + separator.encode(), b""):
        return None
    if table.is_total(text[-10_000:].rstrip().rpartition("\n")[2].replace('"', "").split(separator)):
        return None
    table.parse(text[:_SAMPLE].rpartition("\n")[0], lines_before)  # for its decimal marks
    duck.file.write_bytes(data)
    numbers = {name: sql for name in table.places if (sql := _as_number(table, name))}
    # What SQL cannot read for certain becomes infinite, and then goes the slow way.
    wanted = {
        name: f"CASE WHEN c{place} IS NULL THEN 'nan'::DOUBLE ELSE coalesce(nullif({numbers[name]}, 'nan'), 'inf') END"
        if name in numbers
        else f"coalesce(c{place}, '')"
        for name, place in table.places.items()
    }
    try:
        found = _select(duck, table, wanted)
    except duckdb.InvalidInputException:
        return None
    if len(next(iter(found.values()))) != size:
        return None
    odd = {name: rows for name in numbers if len(rows := np.flatnonzero(np.isinf(found[name])))}
    spelled = _select(duck, table, {name: f"coalesce(c{table.places[name]}, '')" for name in odd}) if odd else {}

    odd_cells = {name: list(map(str.strip, spelled[name][rows].tolist())) for name, rows in odd.items()}
    with_commas = (name for name in odd if name in table.numeric and "," in "".join(odd_cells[name]))
    if table.unseen_marks(odd_cells) or not all(map(table.has_own_mark, with_commas)):
        return None

    problems = Problems()
    records: Records = {}
    for name, values in found.items():
        if name in odd:
            records[name] = _patched(
                values, odd[name], table.values(name, odd_cells[name], problems, odd[name].tolist())
            )
        elif name in numbers:
            records[name] = values
        else:
            records[name] = table.values(name, list(map(str.strip, values.tolist())), problems)
    if _has_blank_row(records):
        return None
    lines = range(lines_before + 1, lines_before + 1 + size)
    return Chunk(records, size, lambda: lines, table.header.columns, problems)


def _select(duck: Duck, table: Table, expressions: dict[str, str]) -> dict[str, Column]:
    columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(len(table.header.columns)))
    query = f"""
        SELECT {", ".join(f"{sql} AS v{place}" for place, sql in enumerate(expressions.values()))}
        FROM read_csv({literal(duck.file)}, auto_detect = false, header = false, columns = {{{columns}}},
            delim = {literal(table.header.separator)}, quote = '"', escape = '"', new_line = '\\n',
            hive_partitioning = false, max_line_size = 1000000, buffer_size = 8000000)
    """
    return dict(zip(expressions, map(np.asarray, duck.connection.execute(query).fetchnumpy().values()), strict=True))


def _as_number(table: Table, name: str) -> str | None:
    """SQL for a field's cell as a number. It gives NULL for every spelling that needs more thought."""
    cell, model = f"c{table.places[name]}", table.model
    names = model.fields
    if name in table.numeric:
        number = f"TRY_CAST({cell} AS DOUBLE)"
        if table.mark(name) == ",":
            number = f"CASE WHEN NOT contains({cell}, '.') THEN TRY_CAST(replace({cell}, ',', '.') AS DOUBLE) END"
        # A binary prediction's `1` may be a class, where `1.0` is a score.
        may_be_class = model.task == "binary" and name == names.prediction
        return f"nullif({number}, floor({number}))" if may_be_class else number
    if name not in (names.timestamp, names.outcome_timestamp) or name in chain(names.id, *model.slicings):
        return None
    if model.timestamp_format:
        if model.timezone or not _SHARED_DIRECTIVES.fullmatch(model.timestamp_format):
            return None
        moment = f"epoch(try_strptime({cell}, {literal(model.timestamp_format)}))"
        return f"CASE WHEN {moment} BETWEEN 0 AND 1e10 THEN {moment} END"
    stated = f"epoch(TRY_CAST({cell} AS TIMESTAMPTZ))"
    iso = "" if model.timezone else f"WHEN regexp_full_match({cell}, '{_ISO}') THEN {stated}"
    return f"CASE {iso} WHEN length({cell}) > 8 THEN TRY_CAST({cell} AS DOUBLE) END"


def _patched(numbers: Column, rows: Column, others: Values) -> Values:
    values = numbers.astype(object)
    values[np.isnan(numbers)] = None
    values[rows] = others
    patched: Values = values.tolist()
    return patched


def _has_blank_row(records: Records) -> bool:
    """Whether some row may be all separators."""
    arrays = [values for values in records.values() if isinstance(values, np.ndarray)]
    lists = [values for values in records.values() if isinstance(values, list)]
    rows = np.flatnonzero(np.isnan(arrays).all(axis=0)).tolist() if arrays else range(len(lists[0]))
    for values in lists:
        rows = [row for row in rows if values[row] is None]
    return bool(rows)
