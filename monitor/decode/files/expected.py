"""Checks a file's columns against the fields that the config names."""

import difflib
import unicodedata
from collections.abc import Collection, Sequence

from monitor.config import ModelConfig
from monitor.config.events import UNUSED
from monitor.decode.records import Unreadable

_LISTED = 40


def folded(name: str) -> str:
    """Headers match whatever their case and spacing."""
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


def check_columns(model: ModelConfig, columns: Collection[str], companions: bool = True) -> None:
    """A file may hold one half only. Without `companions`, it need not have ids, times, weights or segments."""
    names, named = model.fields, model.fields.model_fields_set
    predicts, observes = names.prediction in columns, names.outcome in columns
    if not predicts and not observes:
        raise Unreadable(lacking([names.prediction, names.outcome], columns))
    needed = [*names.id] if "id" in named and companions else []
    if predicts and companions:
        needed += [name for slicing in model.slicings for name in slicing] + list(model.features)
        keys = {"timestamp", "weight", "decision", *(["outcome_timestamp"] if observes else [])}
        needed += [getattr(names, key) for key in sorted(keys & named)]
    if absent := [name for name in dict.fromkeys(needed) if name not in columns and name != UNUSED]:
        raise Unreadable(lacking(absent, columns))


def lacking(fields: Sequence[str], columns: Collection[str]) -> str:
    found = ", ".join(repr(name[:80]) for name in list(columns)[:_LISTED]) + (", ..." if len(columns) > _LISTED else "")
    nearest = difflib.get_close_matches(fields[0], list(columns), n=1, cutoff=0.7) if len(fields) == 1 else []
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return (
        f"has no column {' or '.join(map(repr, fields))}{hint}. "
        f"The columns are: {found or 'none'}. Name the right ones in the config's `fields` and `segments`"
    )
