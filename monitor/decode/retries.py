"""Makes a body safe to send again, though its rows have no ids."""

from collections.abc import Callable
from itertools import chain
from typing import Any

from monitor.config import ModelConfig
from monitor.decode.cells import is_blank
from monitor.decode.records import JsonReader, Parsed


def with_ids(
    parse: Callable[[JsonReader, bytes], Parsed], model: ModelConfig, key: str, reader: JsonReader, body: bytes
) -> Parsed:
    """A whole pair without an id is named by the sender's `key` and its place. A lone half is left to be rejected."""
    parsed, names = parse(reader, body), model.fields
    records, size = reader.records(parsed.items), len(parsed.items)
    halves: list[Any] = [records.get(name) for name in (names.prediction, names.outcome)]
    filled = {}
    # A part of the id that is a segment too stays absent, or every row would be a segment of its own.
    for name in set(names.id).difference(chain(*model.slicings)) if all(halves) else ():
        ids = list(records.get(name, [None] * size))
        lacking = [row for row, value in enumerate(ids) if value is None or value == ""]
        for row in lacking:
            if not any(half[row] is None or is_blank(half[row]) for half in halves):
                ids[row], filled[name] = f"{key}:{row}", ids
    if filled:
        parsed.items = reader.items(records | filled, size)
    return parsed
