"""Restates events from senders that cannot know the config: the client and model servers.

They use the standard names (`id`, `prediction`, ...), and pass on arrays as the model gave them.
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

from monitor.config import ModelConfig
from monitor.config.events import Fields
from monitor.decode.batch import Problems
from monitor.decode.cells import Invalid
from monitor.decode.events import Decoder
from monitor.decode.records import JsonReader, Parsed

_ONE_VALUE_TASKS = ("regression", "binary", "multiclass")
_STANDARD = Fields()
_reader = lru_cache(64)(JsonReader)

Columns = dict[str, list[Any]]


def parse_standard(decoder: Decoder, reader: JsonReader, body: bytes) -> Parsed:
    """NDJSON, in which a field under the config's own name wins over the standard one."""
    model = decoder.model
    unwraps = model.task in _ONE_VALUE_TASKS and b"[" in body
    if dict(model.fields) == dict(_STANDARD) and not unwraps:
        return reader.ndjson(body)
    both_names = _reader((*decoder.fields, *Fields.model_fields))
    parsed = both_names.ndjson(body)
    given = {name: list(values) for name, values in both_names.records(parsed.items).items()}
    columns = given | _renamed(given, model.fields)
    if unwraps:
        _unwrap_halves(columns, model, parsed.problems)
    return replace(parsed, items=reader.items(dict(columns), len(parsed.items)))


def _renamed(given: Columns, fields: Fields) -> Columns:
    names = dict(fields)
    parts = names.pop("id")
    spare = {own: given[standard] for standard, own in names.items() if standard in given and own != standard}
    if "id" in given and len(parts) == 1:
        spare[parts[0]] = given["id"]
    elif "id" in given:
        lists = [id if isinstance(id, list) and len(id) == len(parts) else None for id in given["id"]]
        spare |= {part: [id and id[place] for id in lists] for place, part in enumerate(parts)}
        if "id" in parts:
            given["id"] = [None if spread else id for id, spread in zip(given["id"], lists, strict=True)]
    for name in spare.keys() & given.keys():
        spare[name] = [other if own in (None, "") else own for own, other in zip(given[name], spare[name], strict=True)]
    return spare


def _unwrap_halves(columns: Columns, model: ModelConfig, problems: Problems) -> None:
    """[[3.2]] is 3.2, and a binary model's [0.83, 0.17] is 0.17."""
    for name in model.fields.prediction, model.fields.outcome:
        values = columns.get(name, [])
        scored = model.task == "binary" and name == model.fields.prediction
        for row, value in enumerate(values):
            while isinstance(value, list) and len(value) == 1:
                value = value[0]
            try:
                values[row] = _positive(value, model) if scored and _are_two_probabilities(value) else value
            except Invalid as invalid:
                problems.add(row, name, invalid.reason, invalid.cause)


def _are_two_probabilities(value: Any) -> bool:
    two_floats = isinstance(value, list) and list(map(type, value)) == [float, float]
    return two_floats and math.isclose(sum(value), 1, abs_tol=1e-2)


def _positive(probabilities: list[float], model: ModelConfig) -> float:
    if model.classes and list(model.classes) != sorted(model.classes):
        raise Invalid(
            f"{probabilities} could be in the order of `classes` or sorted by name, as scikit-learn gives them; "
            f"send only the probability of {model.classes[1]!r}"
        )
    return probabilities[1]
