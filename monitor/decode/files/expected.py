"""Checks a file's columns against the fields that the config names."""

import difflib
import unicodedata
from collections.abc import Collection, Sequence

from monitor.config import ModelConfig
from monitor.config.events import UNUSED
from monitor.decode.paths import column_of
from monitor.decode.records import Unreadable

_LISTED = 40


def folded(name: str) -> str:
    """The name without its case and spacing, which do not matter in a header."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def respelled(columns: Sequence[str], fields: Sequence[str]) -> list[str]:
    """The columns, with each that stands for a field in that field's spelling."""
    names = list(columns)
    for field in fields:
        alike = [at for at, name in enumerate(columns) if name == field]
        alike = alike or [at for at, name in enumerate(columns) if folded(name) == folded(field) and name not in fields]
        if len(alike) > 1:
            raise Unreadable(f"has two columns called {field!r}: {alike[0] + 1} and {alike[1] + 1}")
        if alike:
            names[alike[0]] = field
    return names


def holders(fields: Sequence[str], columns: Collection[str]) -> dict[str, str]:
    """The column of each field that the table has: its own, or the one that its path leads into."""
    found = {name: column_of(name, columns) for name in fields}
    return {name: column for name, column in found.items() if column}


def check_columns(model: ModelConfig, columns: Collection[str], companions: bool = True) -> None:
    """Raises if a column that the config names is missing. A file may hold predictions or outcomes alone.

    Without `companions`, it need not have ids, times, weights or segments.
    """
    names = model.fields
    predicted = model.predicted_by
    predicts = any(name in columns for name in predicted)
    observes = names.outcome in columns
    if not predicts and not observes:
        raise Unreadable(lacking(list(dict.fromkeys([predicted[0], names.outcome])), columns))
    if predicts and any(name not in columns for name in predicted):
        raise Unreadable(lacking([name for name in predicted if name not in columns], columns))
    if not companions:
        return
    needed = [*(names.id if predicts else names.outcome_id)] if "id" in names.model_fields_set else []
    if predicts:
        needed += [name for slicing in model.slicings for name in slicing] + list(model.features)
        needed += [name for metric in model.custom_metrics.values() for name in metric.fields.values()]
        keys = {"timestamp", "weight", "decision", "confidence", "censored", "benchmark", "scale"}
        if observes:
            keys.add("outcome_timestamp")
        needed += [getattr(names, key) for key in sorted(keys & names.model_fields_set)]
    absent = [name for name in dict.fromkeys(needed) if name not in columns and name not in (None, UNUSED)]
    if absent:
        raise Unreadable(lacking(absent, columns))


def lacking(fields: Sequence[str], columns: Collection[str]) -> str:
    found = ", ".join(repr(name[:80]) for name in list(columns)[:_LISTED]) + (", ..." if len(columns) > _LISTED else "")
    nearest = difflib.get_close_matches(fields[0], list(columns), n=1, cutoff=0.7) if len(fields) == 1 else []
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return (
        f"has no column {' or '.join(map(repr, fields))}{hint}. "
        f"The columns are: {found or 'none'}. Name the right ones in the config's `fields` and `segments`"
    )
