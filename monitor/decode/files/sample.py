"""The first records of a file, with all their fields."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from monitor.decode.paths import flattened


def json_records(text: str, is_array: bool, most: int) -> Iterator[dict[str, Any]]:
    """Nested values also stand under their dotted paths. What is not a valid object is passed over."""
    for piece in [text] if is_array else text.split("\n", most)[:most]:
        with suppress(ValueError, RecursionError):
            found = json.loads(piece)
            records = islice(found, most) if is_array and isinstance(found, list) else [found]
            yield from (dict(flattened(record)) for record in records if isinstance(record, dict))
