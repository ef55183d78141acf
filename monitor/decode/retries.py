"""Makes a body safe to send again, though its rows have no ids."""

from collections.abc import Callable

from monitor.config.events import Fields
from monitor.decode.cells import is_blank
from monitor.decode.records import JsonReader, Parsed


def with_ids(
    parse: Callable[[JsonReader, bytes], Parsed], names: Fields, key: str, reader: JsonReader, body: bytes
) -> Parsed:
    """A whole pair without an id is named by the sender's `key` and its place. A lone half is left to be rejected."""
    parsed = parse(reader, body)
    records, size = reader.records(parsed.items), len(parsed.items)
    needed = [*names.id, names.prediction, names.outcome]
    *parts, predictions, outcomes = (list(records.get(name, [None] * size)) for name in needed)
    lacking = {row for part in parts for row, value in enumerate(part) if value in (None, "")}
    unnamed = [
        row for row in lacking if not any(half[row] is None or is_blank(half[row]) for half in (predictions, outcomes))
    ]
    for row in unnamed:
        for part in parts:
            part[row] = f"{key}:{row}" if part[row] in (None, "") else part[row]
    if unnamed:
        parsed.items = reader.items(records | dict(zip(names.id, parts, strict=True)), size)
    return parsed
