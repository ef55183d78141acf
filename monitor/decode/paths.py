"""Dotted paths into nested records. A key that is spelled with the dots comes first."""

from collections.abc import Iterator
from typing import Any


def root_of(path: str) -> str:
    return path.partition(".")[0]


def follow(path: str, flat: list[Any], roots: list[Any]) -> list[Any]:
    """Per record, the value under the whole `path` as a key, or else the one inside its root. A number is an index."""
    values = roots
    for key in path.split(".")[1:]:
        values = [value.get(key) if type(value) is dict else _item(value, key) for value in values]
    return [nested if value is None else value for value, nested in zip(flat, values, strict=True)]


def flattened(record: dict[str, Any], prefix: str = "", depth: int = 5) -> Iterator[tuple[str, Any]]:
    """Each path with its value, objects included."""
    for key, value in record.items():
        yield prefix + key, value
        if isinstance(value, dict) and depth:
            yield from flattened(value, f"{prefix}{key}.", depth - 1)


def _item(value: Any, key: str) -> Any:
    return value[int(key)] if type(value) is list and key.isdecimal() and int(key) < len(value) else None
