"""Restates events from senders that cannot know the config: the client and model servers.

They use the standard names (`id`, `prediction`, ...), and pass on arrays as the model gave them.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from monitor.client.values import FORMERLY, LABELS
from monitor.config.events import Fields
from monitor.decode.batch import Problems
from monitor.decode.cells import Invalid
from monitor.decode.events import Decoder
from monitor.decode.records import JsonReader, Parsed
from monitor.decode.task import TaskDecoder

_STANDARD = Fields()
_LABELS_KEY = f'"{LABELS}":'.encode()
_reader = lru_cache(64)(JsonReader)

Columns = dict[str, list[Any]]


def parse_standard(decoder: Decoder, reader: JsonReader, body: bytes) -> Parsed:
    """NDJSON, in which a field under the config's own name wins over the standard one."""
    model = decoder.model
    unwraps = decoder.task.is_scalar and b"[" in body
    is_standard = dict(model.fields) == dict(_STANDARD) and model.fields.all_ids == _STANDARD.id
    if is_standard and not unwraps and _LABELS_KEY not in body:
        return reader.ndjson(body)
    both_names = _reader((*decoder.fields, *dict(model.fields), FORMERLY, LABELS))
    parsed = both_names.ndjson(body)
    given = {name: list(values) for name, values in both_names.records(parsed.items).items()}
    columns = given | _renamed(given, model.fields)
    if FORMERLY in given:
        columns[FORMERLY] = [_renamed_note(note, model.fields) for note in given[FORMERLY]]
    if LABELS in given:
        _restore_labels(columns, given[LABELS], decoder.task)
    if unwraps:
        _unwrap(columns, decoder.task, parsed.problems)
    return replace(parsed, items=reader.items(dict(columns), len(parsed.items)))


def _renamed(given: Columns, fields: Fields) -> Columns:
    """The standard fields under the config's names. An id of several parts comes as a list."""
    names = {standard: own for standard, own in fields if own}
    parts = names.pop("id")
    renamed: Columns = {}
    for standard, own in names.items():
        if standard in given and own != standard:
            renamed[own] = _either(renamed[own], given[standard]) if own in renamed else given[standard]
    if "id" in given and len(parts) == 1:
        renamed[parts[0]] = given["id"]
    elif "id" in given:
        lists = [id if isinstance(id, list) and len(id) == len(parts) else None for id in given["id"]]
        renamed |= {part: [id and id[place] for id in lists] for place, part in enumerate(parts)}
        if "id" in parts:
            given["id"] = [None if spread else id for id, spread in zip(given["id"], lists, strict=True)]
    if "id" in given:
        renamed |= {own: renamed[part] for part, own in zip(parts, fields.outcome_id, strict=True)}
    for name in renamed.keys() & given.keys():
        renamed[name] = _either(given[name], renamed[name])
    return renamed


def _renamed_note(note: Any, fields: Fields) -> dict[str, Any] | None:
    if not isinstance(note, dict):
        return None
    given = {name: [value] for name, value in note.items()}
    return {name: value for name, (value,) in (given | _renamed(given, fields)).items()}


def _either(preferred: list[Any], others: list[Any]) -> list[Any]:
    return [other if one in (None, "") else one for one, other in zip(preferred, others, strict=True)]


def _restore_labels(columns: Columns, notes: list[Any], task: TaskDecoder) -> None:
    """Makes a list `{label: value}` if its labels are classes, levels or items, and not a row's name."""
    for role in "prediction", "outcome":
        values = columns.get(getattr(task.model.fields, role), [])
        for row, (scores, note) in enumerate(zip(values, notes, strict=False)):
            labels = note.get(role) if isinstance(note, dict) else None
            if not isinstance(labels, list) or not isinstance(scores, list) or len(scores) != len(labels):
                continue
            is_item = len(labels) == 1 and not task.is_scalar and not isinstance(scores[0], str)
            takes_mapping = role == "prediction" or not task.is_scalar
            if is_item or (takes_mapping and all(_is_class_or_level(label, task) for label in labels)):
                values[row] = dict(zip(map(str, labels), scores, strict=True))


def _is_class_or_level(label: Any, task: TaskDecoder) -> bool:
    if isinstance(label, float):
        return 0 < label < 1
    return isinstance(label, bool) or label in (task.model.classes or ())


def _unwrap(columns: Columns, task: TaskDecoder, problems: Problems) -> None:
    """Takes each value out of its lists, so that [[3.2]] is 3.2, and lets the task read what its model returned."""
    names = task.model.fields
    if names.outcome in columns:
        columns[names.outcome] = list(map(_unwrapped, columns[names.outcome]))
    predictions = columns.get(names.prediction, [])
    for row, output in enumerate(predictions):
        try:
            predictions[row] = task.from_model_output(_unwrapped(output))
        except Invalid as invalid:
            problems.add(row, names.prediction, invalid.reason, invalid.cause)


def _unwrapped(value: Any) -> Any:
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value
