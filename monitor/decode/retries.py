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
    """Parses the body, and names each whole pair that has no id by the sender's `key` and its place.

    A lone prediction or outcome is left to be rejected.
    """
    parsed = parse(reader, body)
    records = reader.records(parsed.items)
    size = len(parsed.items)
    predictions = records.get(model.fields.prediction)
    outcomes = records.get(model.fields.outcome)
    if predictions is None or outcomes is None:
        return parsed
    filled = {}
    # A part of the id that is a segment too stays absent, or every row would be a segment of its own.
    for name in set(model.fields.id).difference(chain(*model.slicings)):
        ids = list(records.get(name, [None] * size))
        lacking = [row for row, value in enumerate(ids) if value is None or value == ""]
        for row in lacking:
            if _is_given(predictions[row]) and _is_given(outcomes[row]):
                ids[row] = f"{key}:{row}"
                filled[name] = ids
    if filled:
        parsed.items = reader.items(records | filled, size)
    return parsed


def _is_given(value: Any) -> bool:
    return value is not None and not is_blank(value)
