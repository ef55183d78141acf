"""Parses the CSV body of a request, by the same rules as a file."""

import io

from monitor.decode.events import Decoder
from monitor.decode.files.expected import check_columns
from monitor.decode.files.header import find_header
from monitor.decode.files.opened import not_utf8
from monitor.decode.records import MAX_RECORDS, JsonReader, Parsed, TooMany, Unreadable


def parse_csv(decoder: Decoder, reader: JsonReader, body: bytes) -> Parsed:
    from monitor.decode.files.csv_parser import CsvParser  # Arrow takes memory that most daemons never need

    try:
        text = io.TextIOWrapper(io.BytesIO(body), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise Unreadable(not_utf8(error)) from None
    if text.count("\n") > MAX_RECORDS + 1:
        raise TooMany
    try:
        header = find_header(text, decoder.fields)
        parser = CsvParser(header, decoder)
        check_columns(decoder.model, parser.columns)
        chunk = parser.parse(header.split(text)[1], header.lines)
    except Unreadable as error:
        raise Unreadable(f"the CSV {error}") from None
    items = reader.items(chunk.records, chunk.size)
    return Parsed(items, chunk.problems, line_numbers=chunk.lines(), columns=chunk.columns)
