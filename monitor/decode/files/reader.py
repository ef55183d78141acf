"""From a path to chunks of records, in any form."""

from collections.abc import Callable, Collection, Generator, Iterator
from functools import partial
from pathlib import Path

from monitor.decode.cells import Records
from monitor.decode.events import Decoder
from monitor.decode.files.chunk import Chunk, by_field
from monitor.decode.files.expected import check_columns, holders, respelled
from monitor.decode.files.folders import Partition, partition_of
from monitor.decode.files.frames import json_pieces
from monitor.decode.files.header import Header, ends_in_a_cell, find_header
from monitor.decode.files.opened import MAX_LINE, OpenedFile, line_ends, open_file
from monitor.decode.files.sample import json_records
from monitor.decode.records import Parsed, Unreadable

CSV_BLOCK = 1 << 19
JSON_BLOCK = 2 << 20
PARQUET_ROWS = 122_880  # duckdb's row group
PARQUET_CELLS = 4 * PARQUET_ROWS  # so that more columns take no more memory
NESTED_ROWS = 8192  # fewer, since a list, a struct or a column for each class becomes many Python objects

_Check = Callable[[Collection[str]], None]


def read_file(path: Path, decoder: Decoder, companions: bool = True) -> Generator[Chunk, None, None]:
    """The file's rows. Raises `UserError` if it is unreadable or lacks a column, which JSON shows only at its end.

    The folders in its path give fields too. Without `companions`, the ids, times, weights and segments that the
    config names may be missing.
    """
    partition = partition_of(path)

    def check(columns: Collection[str]) -> None:
        check_columns(decoder.model, dict.fromkeys([*columns, *partition]), companions)

    with open_file(path) as opened:
        if opened.form == "csv":
            chunks = _csv(opened, decoder, check)
        elif opened.form == "parquet":
            chunks = _parquet(path, opened, decoder, check)
        else:
            chunks = _json(opened, decoder, check)
        for chunk in chunks:
            chunk.records = with_partition(chunk.records, chunk.size, partition, decoder.fields)
            chunk.columns = dict.fromkeys([*chunk.columns, *partition])
            yield chunk


def with_partition(records: Records, size: int, partition: Partition, fields: Collection[str]) -> Records:
    """A file's own field comes before its folder's."""
    return {name: [value] * size for name, value in partition.items() if name in fields} | records


def csv_blocks(opened: OpenedFile, header: Header, text: str, size: int) -> Iterator[tuple[str, int]]:
    """Blocks of whole rows, each with the number of lines before it. `text` is the data read so far."""
    lines = header.lines
    text = text or opened.block(size)
    while text:
        # An odd quote opens a cell that has line breaks, unless it is a stray one as in `5" disk`.
        while '"' in text and text.count('"') % 2 and ends_in_a_cell(text, header.separator):
            more = _to_quote(opened)
            if not more:
                break
            text += more
        yield text, lines
        lines += len(line_ends(text.encode()))
        text = opened.block(size)


def _to_quote(opened: OpenedFile) -> str:
    """The further lines, up to the first that has a quote."""
    lines = []
    size = 0
    while line := opened.line():
        lines.append(line)
        if '"' in line:
            break
        size += len(line)
        if size > MAX_LINE // 2:
            raise Unreadable(f"a quote is not closed within {MAX_LINE >> 21} MiB")
    return "".join(lines)


def _csv(opened: OpenedFile, decoder: Decoder, check: _Check) -> Iterator[Chunk]:
    from monitor.decode.files.csv_parser import CsvParser

    head = opened.block(CSV_BLOCK)
    header = find_header(head, decoder.fields)
    parser = CsvParser(header, decoder)
    check(parser.columns)
    for text, lines_before in csv_blocks(opened, header, header.split(head)[1], CSV_BLOCK):
        chunk = parser.parse(text, lines_before)
        chunk.progress = opened.progress
        yield chunk


def _json(opened: OpenedFile, decoder: Decoder, check: _Check) -> Iterator[Chunk]:
    """The rows of JSON. A field counts as a column if some record has a value for it, or one of the first its key."""
    reader = decoder.json
    columns: dict[str, None] = {}
    lines_before = 0
    for text, is_array in json_pieces(opened, JSON_BLOCK):
        body = text.encode()
        parsed = reader.json(body) if is_array else reader.ndjson(body)
        records = reader.records(parsed.items)
        columns = columns or {key: None for record in json_records(text, is_array, 100) for key in record}
        columns |= dict.fromkeys(records)
        lines = partial(_lines, parsed, lines_before)
        yield Chunk(records, len(parsed.items), lines, columns, parsed.problems, opened.progress)
        lines_before += len(line_ends(body))
    if columns:
        check(columns)


def _lines(parsed: Parsed, before: int) -> list[int]:
    return [before + line for line in parsed.lines()]


def _parquet(path: Path, opened: OpenedFile, decoder: Decoder, check: _Check) -> Iterator[Chunk]:
    from monitor.decode.files.parquet import open_parquet

    model = decoder.model
    names = model.fields
    with open_parquet(path, opened) as file:
        columns = respelled(file.names, decoder.fields)
        fields = holders(decoder.fields, columns)
        places = {name: columns.index(name) for name in fields.values()}
        columns = list(dict.fromkeys([*columns, *fields]))
        check(columns)
        times = {names.timestamp, names.outcome_timestamp} - decoder.text_fields
        in_utc = [] if model.timezone or model.timestamp_format else [places[name] for name in times & places.keys()]
        numbers = [places[name] for name in decoder.number_fields if name in places]
        is_flat = fields.keys() == places.keys() and not names.prediction_columns
        step = NESTED_ROWS
        if is_flat and not any(map(file.is_nested, places.values())):
            step = min(PARQUET_ROWS, max(PARQUET_CELLS // len(places), NESTED_ROWS))
        for start in range(0, file.size, step):
            stop = min(start + step, file.size)
            found = file.read(list(places.values()), start, stop, in_utc, numbers)
            records = dict(zip(places, found, strict=True))
            lines = partial(range, start + 1, stop + 1)
            yield Chunk(by_field(records, fields), stop - start, lines, columns, progress=stop / file.size)
