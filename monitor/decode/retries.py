"""Makes a body safe to send again, though its rows have no ids."""

from collections.abc import Callable, Collection
from itertools import chain
from typing import Any

from monitor.decode.cells import is_blank
from monitor.decode.events import Decoder
from monitor.decode.files.sample import json_records
from monitor.decode.records import JsonReader, Parsed


def with_ids(
    parse: Callable[[JsonReader, bytes], Parsed], decoder: Decoder, key: str, reader: JsonReader, body: bytes
) -> Parsed:
    """Parses the body, and names each whole pair that has no id by the sender's `key` and its place.

    So is a row of a table of pairs whose outcome is not in yet. Any other lone event is left to be rejected.
    """
    parsed = parse(reader, body)
    records = reader.records(parsed.items)
    size = len(parsed.items)
    model = decoder.model
    names = model.fields
    predictions = [records[name] for name in (names.prediction, *model.predicted_by) if name in records]
    outcomes = records.get(names.outcome, [None] * size)
    is_table = records.keys().isdisjoint(names.all_ids) and decoder.is_table_of_pairs(_columns(parsed))
    if not predictions or not (is_table or names.outcome in records):
        return parsed
    filled = {}
    # A part of the id that is a segment too stays absent, or every row would be a segment of its own.
    for name in set(names.id).difference(chain(*model.slicings)):
        ids = list(records.get(name, [None] * size))
        lacking = [row for row, value in enumerate(ids) if value is None or value == ""]
        for row in lacking:
            if any(_is_given(values[row]) for values in predictions) and (is_table or _is_given(outcomes[row])):
                ids[row] = f"{key}:{row}"
                filled[name] = ids
    if filled:
        parsed.items = reader.items(records | filled, size)
    return parsed


def _columns(parsed: Parsed) -> Collection[str]:
    """A table that is written as NDJSON has all its keys in each line."""
    first_line = parsed.ndjson.partition(b"\n")[0].decode(errors="replace")
    return parsed.columns or next(json_records(first_line, False, 1), {})


def _is_given(value: Any) -> bool:
    return value is not None and not is_blank(value)
