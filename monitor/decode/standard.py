"""Restates events from senders that cannot know the config: the client and model servers.

They use the standard names (`id`, `prediction`, ...), and pass on arrays as the model gave them.
"""

import math
from collections.abc import Iterable
from typing import Any

import msgspec

from monitor.config import ModelConfig
from monitor.decode.batch import Problems
from monitor.decode.cells import Invalid
from monitor.decode.records import MAX_RECORDS, JsonReader, Parsed, TooMany

Event = dict[str, Any]

_ONE_VALUE_TASKS = ("regression", "binary", "multiclass")


def read_standard(model: ModelConfig, reader: JsonReader, body: bytes) -> Parsed:
    """NDJSON with the standard names."""
    restater = Restater(model)
    if not restater.renames and not (restater.unwraps and b"[" in body):
        return reader.ndjson(body)
    if body.count(b"\n") > MAX_RECORDS:
        raise TooMany
    return restater.parse(reader, map(_event_or_line, filter(bytes.strip, body.split(b"\n"))))


def _event_or_line(line: bytes) -> Event | bytes:
    try:
        return msgspec.json.decode(line, type=dict)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return line


class Restater:
    def __init__(self, model: ModelConfig) -> None:
        self._model = model
        names = dict(model.fields)
        self._id_parts = names.pop("id")
        self._names = {standard: own for standard, own in names.items() if own != standard}
        self.renames = bool(self._names) or self._id_parts != ("id",)
        self.unwraps = model.task in _ONE_VALUE_TASKS

    def parse(self, reader: JsonReader, events: Iterable[Event | bytes]) -> Parsed:
        """Lines given as bytes go to the reader as they are, for it to say what is wrong with them."""
        lines, problems = [], Problems()
        for row, event in enumerate(events):
            try:
                lines.append(event if isinstance(event, bytes) else msgspec.json.encode(self._restate(event)))
            except Invalid as invalid:
                problems.add(row, self._model.fields.prediction, invalid.reason, invalid.cause)
                lines.append(b"{}")
        parsed = reader.ndjson(b"\n".join(lines))
        parsed.problems.update(problems)
        return parsed

    def _restate(self, event: Event) -> Event:
        """A field under the config's own name wins over the standard one."""
        fields = self._model.fields
        for standard, own in self._names.items():
            if standard in event and not has(event, own):
                event[own] = event[standard]
        if "id" in event:
            self._spread_id(event, event["id"])
        if self.unwraps:
            for name in fields.prediction, fields.outcome:
                if isinstance(values := event.get(name), list):
                    event[name] = self._unwrap(values, is_prediction=name == fields.prediction)
        return event

    def _spread_id(self, event: Event, id: Any) -> None:
        parts = self._id_parts
        if isinstance(id, list) and len(id) == len(parts):
            event.update(zip(parts, id, strict=True))
        elif len(parts) == 1 and not has(event, parts[0]):
            event[parts[0]] = id

    def _unwrap(self, values: list[Any], is_prediction: bool) -> Any:
        """[[3.2]] is 3.2, and a binary model's [0.83, 0.17] is 0.17."""
        while len(values) == 1:
            if not isinstance(values[0], list):
                return values[0]
            values = values[0]
        if not (is_prediction and self._model.task == "binary" and _are_two_probabilities(values)):
            return values
        if not _is_sorted(classes := self._model.classes or ()):
            raise Invalid(
                f"{values} could be in the order of `classes` or sorted by name, as scikit-learn gives them; "
                f"send only the probability of {classes[1]!r}"
            )
        return values[1]


def has(event: Event, name: str) -> bool:
    """Under that very key, or along a dotted path."""
    if event.get(name) not in (None, ""):
        return True
    head, dot, rest = name.partition(".")
    return bool(dot) and isinstance(inner := event.get(head), dict) and has(inner, rest)


def _are_two_probabilities(values: list[Any]) -> bool:
    return list(map(type, values)) == [float, float] and math.isclose(sum(values), 1, abs_tol=1e-2)


def _is_sorted(classes: tuple[str, ...]) -> bool:
    return list(classes) == sorted(classes)
