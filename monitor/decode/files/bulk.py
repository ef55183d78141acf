"""Parses large, regular blocks of CSV with duckdb. It gives what `CsvParser.parse` would, many times faster."""

import re
from itertools import chain

import duckdb
import numpy as np

from monitor.columns import Column
from monitor.decode.batch import Problems
from monitor.decode.cells import Records, Values
from monitor.decode.files.chunk import Chunk, by_field
from monitor.decode.files.csv_parser import CsvParser
from monitor.decode.files.duck import Duck, literal

_SAMPLE = 1 << 14
_ISO = r"[12]\d{3}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?(Z|[-+][01]\d:?[0-5]\d)?)?)?"
_SHARED_DIRECTIVES = re.compile(r"(%[dmYHMSbBIp]|[^%])*")  # duckdb and Python read these alike


def parse_in_bulk(duck: Duck, parser: CsvParser, text: str, lines_before: int) -> Chunk | None:
    """The block's rows; or None unless each line is one full row, since only then are the line numbers known."""
    if _needs_care(parser, text):
        return None
    parser.parse(text[:_SAMPLE].rpartition("\n")[0], lines_before)  # for its decimal marks
    data = text.encode()
    duck.file.write_bytes(data)
    size = int(np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n"))) + 1
    as_numbers = {name: _as_number(parser, name) for name in parser.places}
    numbers = {name: f"coalesce({sql}, 'nan')" for name, sql in as_numbers.items() if sql}
    texts = {name: f"coalesce(c{place}, '')" for name, place in parser.places.items()}
    try:
        empty = {name: f"c{parser.places[name]} IS NULL" for name in numbers}
        found, is_empty = _select(duck, parser, texts | numbers, empty)
    except duckdb.InvalidInputException:
        return None
    if len(next(iter(found.values()))) != size:
        return None

    # The cells that SQL did not read for certain go the slow way.
    unsure = {name: _unsure(parser, name, found[name], is_empty[name]) for name in numbers}
    odd = {name: rows for name, rows in unsure.items() if len(rows)}
    spelled = _select(duck, parser, {name: texts[name] for name in odd})[0] if odd else {}
    odd_cells = {name: list(map(str.strip, spelled[name][rows].tolist())) for name, rows in odd.items()}
    with_commas = (name for name in odd if name in parser.numeric and "," in "".join(odd_cells[name]))
    if parser.unseen_marks(odd_cells) or not all(map(parser.has_own_mark, with_commas)):
        return None

    problems = Problems()
    records: Records = {name: found[name] for name in numbers}
    for name, rows in odd.items():
        records[name] = _patched(found[name], rows, parser.values(name, odd_cells[name], problems, rows.tolist()))
    for name in texts.keys() - numbers.keys():
        records[name] = parser.values(name, list(map(str.strip, found[name].tolist())), problems)
    lines = range(lines_before + 1, lines_before + 1 + size)
    if _has_blank_row(records):
        return None
    return Chunk(by_field(records, parser.fields), size, lambda: lines, parser.columns, problems)


def _needs_care(parser: CsvParser, text: str) -> bool:
    """Whether a quote follows a space, which duckdb reads in its own way, or the last row holds totals."""
    separator = parser.header.separator
    last = text[-_SAMPLE:].rstrip().rpartition("\n")[2].replace('"', "").split(separator)
    return parser.is_total(last) or ('"' in text and ' "' in text.replace(f' "{separator}', ""))


def _unsure(parser: CsvParser, name: str, numbers: Column, is_empty: Column) -> Column:
    unsure = ~np.isfinite(numbers)
    if name in parser.task.number_or_class_fields:
        unsure |= numbers == np.floor(numbers)  # `1` may be a class, where `1.0` is a score
    return np.flatnonzero(unsure & ~is_empty)


def _select(duck: Duck, parser: CsvParser, *groups: dict[str, str]) -> list[dict[str, Column]]:
    expressions = (sql for group in groups for sql in group.values())
    columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(len(parser.header.columns)))
    query = f"""
        SELECT {", ".join(f"{sql} AS v{place}" for place, sql in enumerate(expressions))}
        FROM read_csv({literal(duck.file)}, auto_detect = false, header = false, columns = {{{columns}}},
            delim = {literal(parser.header.separator)}, quote = '"', escape = '"', new_line = '\\n',
            hive_partitioning = false, max_line_size = 1000000, buffer_size = 8000000)
    """
    results = map(np.asarray, duck.connection.execute(query).fetchnumpy().values())
    return [{name: next(results) for name in group} for group in groups]


def _as_number(parser: CsvParser, name: str) -> str | None:
    """SQL for a field's cell as a number. It gives NULL for every spelling that needs more thought."""
    cell = f"c{parser.places[name]}"
    model = parser.model
    names = model.fields
    if name in parser.numeric:
        if parser.mark(name) == ",":
            return f"CASE WHEN NOT contains({cell}, '.') THEN TRY_CAST(replace({cell}, ',', '.') AS DOUBLE) END"
        return f"TRY_CAST({cell} AS DOUBLE)"
    if name not in (names.timestamp, names.outcome_timestamp) or name in chain(names.all_ids, *model.slicings):
        return None
    if model.timestamp_format:
        if model.timezone or not _SHARED_DIRECTIVES.fullmatch(model.timestamp_format):
            return None
        moment = f"epoch(try_strptime({cell}, {literal(model.timestamp_format)}))"
        return f"CASE WHEN {moment} BETWEEN 0 AND 1e10 THEN {moment} END"
    # LIKE is much the quicker test, and fits most files.
    common = f"({cell} LIKE '20__-__-__T__:__:__Z' OR {cell} LIKE '20__-__-__ __:__:__') AND {cell} NOT LIKE '%24:00:%'"
    stated = f"epoch(TRY_CAST({cell} AS TIMESTAMPTZ))"
    iso = (
        "" if model.timezone else f"WHEN {common} THEN {stated} WHEN regexp_full_match({cell}, '{_ISO}') THEN {stated}"
    )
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
