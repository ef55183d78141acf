"""Parses JSON and NDJSON into records that hold only the fields that the config names."""

import codecs
import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from monitor.decode.batch import Problems
from monitor.decode.cells import Records, as_list
from monitor.decode.paths import follow, opened, root_of

MAX_RECORDS = 500_000
MAX_VALUES = 2_500_000
_LONG_BODY = 16 << 10


class Unreadable(Exception):
    """Nothing in a body can be used."""


class TooMany(Unreadable):
    def __init__(self, limit: str = f"{MAX_RECORDS:,} events") -> None:
        super().__init__(f"more than the limit of {limit} in one request")


@dataclass(slots=True)
class Parsed:
    """A body's records, a blank one standing in for each that could not be parsed."""

    items: list[Any]
    problems: Problems = field(default_factory=Problems)
    ndjson: bytes = b""
    line_numbers: Sequence[int] = ()
    columns: Collection[str] = ()  # of a CSV body

    @property
    def shape(self) -> type | None:
        """The type of the records. Bodies of one shape can be decoded together."""
        return type(self.items[0]) if self.items else None

    def lines(self) -> Sequence[int]:
        """Each record's line, or its place in the array."""
        numbers = self.line_numbers or [
            number for number, line in enumerate(self.ndjson.split(b"\n"), 1) if line.strip()
        ]
        return numbers if len(numbers) == len(self.items) else range(1, len(self.items) + 1)


class JsonReader:
    def __init__(self, fields: Sequence[str]) -> None:
        self._paths = [name for name in fields if "." in name]
        self._fields = list(dict.fromkeys([*fields, *map(root_of, self._paths)]))
        self._attributes = {f"field{position}": name for position, name in enumerate(self._fields)}
        self._filled: WeakKeyDictionary[type, dict[str, str]] = WeakKeyDictionary()
        self._narrow = lru_cache(32)(self._decoder)
        self._one = self._decoder(self._attributes)
        self._record: Any = self._one.type
        self._one_or_many = msgspec.json.Decoder(self._record | list[self._record])  # type: ignore[name-defined]

    def json(self, body: bytes) -> Parsed:
        """An object, or an array of them."""
        body = body.removeprefix(codecs.BOM_UTF8)
        _limit(body, b"{")
        try:
            found = self._one_or_many.decode(body)
            return Parsed(found if isinstance(found, list) else [found])
        except (ValueError, RecursionError, msgspec.DecodeError):
            found = _lenient(body)
        if not isinstance(found, list | dict):
            raise Unreadable("expected a JSON object or an array of objects")
        if len(found) > MAX_RECORDS:
            raise TooMany
        parsed = Parsed([])
        for value in found if isinstance(found, list) else [found]:
            self._append(parsed, value)
        return parsed

    def ndjson(self, body: bytes) -> Parsed:
        """An object a line."""
        body = body.removeprefix(codecs.BOM_UTF8)
        _limit(body, b"\n")
        try:
            return Parsed(self._all_lines(body), ndjson=body)
        except (ValueError, RecursionError, msgspec.DecodeError):
            return replace(self.messages(list(filter(bytes.strip, body.split(b"\n")))), ndjson=body)

    def messages(self, bodies: Sequence[bytes]) -> Parsed:
        """An object each: exactly one item for every body."""
        with suppress(ValueError, RecursionError, msgspec.DecodeError):
            return Parsed(list(map(self._one.decode, bodies)))
        parsed = Parsed([])
        for line in bodies:
            try:
                parsed.items.append(self._one.decode(line))
            except (ValueError, RecursionError, msgspec.DecodeError):
                try:
                    self._append(parsed, _lenient(line))
                except Unreadable as error:
                    self._reject(parsed, str(error))
        return parsed

    def records(self, items: list[Any]) -> Records:
        """The items as columns. They must be of one `shape`."""
        filled = self._filled[type(items[0])] if items else {}
        columns = {name: _getter(attribute)(items) for attribute, name in filled.items()}
        by_root = {root: opened(columns[root]) for root in columns.keys() & map(root_of, self._paths)}
        for path in self._paths:
            roots = by_root.get(root_of(path))
            if roots:
                nested = follow(path, root_of(path), roots)
                flat = columns.get(path) or nested
                columns[path] = [inner if own is None else own for own, inner in zip(flat, nested, strict=True)]
        return {name: values for name, values in columns.items() if _used(values)}

    def items(self, records: Records, size: int) -> list[Any]:
        """The reverse of `records`, for bodies that are parsed into columns."""
        columns = (records.get(name, [None] * size) for name in self._fields)
        return list(map(self._record, *map(as_list, columns)))

    def _all_lines(self, body: bytes) -> list[Any]:
        """Parses every line. A long body is first tried with only the fields of its first line, which is quicker."""
        if len(body) > _LONG_BODY:
            with suppress(msgspec.DecodeError):
                first = msgspec.structs.asdict(self._one.decode(body[: body.find(b"\n")]))
                narrow = self._narrow(tuple(attribute for attribute, value in first.items() if value is not None))
                return narrow.decode_lines(body)
        return self._one.decode_lines(body)

    def _decoder(self, filled: Collection[str]) -> "msgspec.json.Decoder[Any]":
        """Reads records in which any other field is absent."""
        fields = [(attribute, Any if attribute in filled else None, None) for attribute in self._attributes]
        record = msgspec.defstruct("Event", fields, rename=self._attributes, gc=False)
        self._filled[record] = {attribute: self._attributes[attribute] for attribute in filled}
        return msgspec.json.Decoder(record)

    def _append(self, parsed: Parsed, value: Any) -> None:
        if not isinstance(value, dict):
            return self._reject(parsed, "an event must be a JSON object")
        record = self._record(*map(value.get, self._fields))
        try:
            msgspec.json.encode(record)
        except (UnicodeError, RecursionError):
            return self._reject(parsed, "holds text that is not valid Unicode")
        return parsed.items.append(record)

    def _reject(self, parsed: Parsed, error: str) -> None:
        parsed.problems.add(len(parsed.items), None, "malformed", error)
        parsed.items.append(self._record())


@cache
def _getter(attribute: str) -> Callable[[list[Any]], list[Any]]:
    """Reads one attribute of many records, twice as fast as `attrgetter`. The name is ours, and never a user's."""
    getter: Callable[[list[Any]], list[Any]] = eval(f"lambda records: [record.{attribute} for record in records]")
    return getter


def _used(values: list[Any]) -> bool:
    return bool(values) and (values[0] is not None or values.count(None) < len(values))


def _limit(body: bytes, mark: bytes) -> None:
    if len(body) > MAX_RECORDS and body.count(mark) > MAX_RECORDS:
        raise TooMany
    limit_values(body)


def limit_values(body: bytes) -> None:
    """Parsed, a value of two bytes may take sixty. Commas and brackets bound how many there are."""
    if len(body) > MAX_VALUES and sum(map(body.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise TooMany(f"{MAX_VALUES:,} values")


def _lenient(source: bytes) -> Any:
    """Parses JSON with NaN and Infinity as text, so that their row can be rejected by field and the others kept."""
    try:
        return json.loads(source.decode(), parse_constant=str)
    except RecursionError:
        raise Unreadable("nested too deeply") from None
    except ValueError as error:
        raise Unreadable(f"not valid JSON: {error}") from None
