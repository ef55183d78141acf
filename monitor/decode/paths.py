"""Dotted paths into nested records, and into the JSON or CSV that a text holds. A key with the dots comes first."""

import base64
import csv
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from monitor.decode.printed import as_json
from monitor.decode.vectors import as_vector


def root_of(path: str) -> str:
    return path.partition(".")[0]


def column_of(path: str, columns: Collection[str]) -> str | None:
    """The column that a path names, or else the one that it leads into."""
    while path and path not in columns:
        path = path.rpartition(".")[0]
    return path or None


def follow(path: str, root: str, values: list[Any]) -> list[Any]:
    """What the rest of a path leads to, in each of the `values` of its `root`. A number is an index."""
    for key in path.removeprefix(root).split(".")[1:]:
        is_plain = key != "data" and not key.isdecimal()
        values = [value.get(key) if is_plain and type(value) is dict else _inside(value, key) for value in values]
    return values


def opened(values: list[Any]) -> list[Any]:
    """The values with their texts parsed, for a column into which several paths lead."""
    if str not in set(map(type, values)):
        return values
    return [_opened(value) if isinstance(value, str) else value for value in values]


def flattened(record: dict[str, Any], prefix: str = "", depth: int = 5) -> Iterator[tuple[str, Any]]:
    """Each path with its value, objects included, also those that are written as text."""
    for key in record:
        value = _inside(record, key)
        yield prefix + key, value
        inner = _opened(value) if isinstance(value, str) and value.lstrip().startswith("{") else value
        if isinstance(inner, dict) and depth:
            yield from flattened(inner, f"{prefix}{key}.", depth - 1)


def _inside(value: Any, key: str) -> Any:
    if isinstance(value, str):
        value = _opened(value)
    if type(value) is dict and key in value:
        return _payload(value) if key == "data" else value[key]
    if not key.isdecimal() or len(key) > 9:
        return None
    index = int(key)
    if type(value) is list:
        return value[index] if index < len(value) else None
    if type(value) is str:
        return value  # several rows of CSV: to pick from the first would hide the others, so the field gets them all
    vector = as_vector(value)
    return vector.entries().get(index, 0.0) if vector and index < vector.length else None


def _opened(text: str) -> Any:
    """The JSON in a text, or the cells of its one row of CSV."""
    text = text.strip()
    if text.startswith(("{", "[")):
        try:
            return msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError):
            pass  # it may be as Python prints it
    vector = as_vector(text)
    if vector:
        return msgspec.structs.asdict(vector)
    with suppress(msgspec.DecodeError, RecursionError, csv.Error):
        if text.startswith(("{", "[")):
            return msgspec.json.decode(as_json(text))
        if "\n" not in text:
            return next(csv.reader([text], skipinitialspace=True))
    return text


def _payload(holder: dict[str, Any]) -> Any:
    """The `data` of an object. SageMaker's capture states its encoding beside it, and keeps its line end."""
    data = holder["data"]
    if not isinstance(data, str) or "encoding" not in holder:
        return data
    if holder["encoding"] == "BASE64":
        with suppress(ValueError):
            data = base64.b64decode(data, validate=True).decode()
    return data.strip()
