"""Erases rows and names from the records that keep some: windows, baselines, the detector and the causes."""

import re
import secrets
from collections.abc import Iterable, Iterator

import numpy as np

from monitor.columns import Rows, concat, length, mix, select, take
from monitor.frozen import Frozen
from monitor.roles import Role
from monitor.store.causes import CauseLog
from monitor.store.comparison import TrialState
from monitor.store.detection import DetectionRecord
from monitor.store.erasure.traces import Traces
from monitor.store.ledger import Ledger
from monitor.store.records import (
    BaselineRows,
    BaselineState,
    ExpiredSample,
    RetiredWindows,
    Slots,
    Snapshot,
    WindowRows,
    new_progress,
)
from monitor.store.snapshots import read_rows, write_rows

_CROSSED = re.compile(r"(?:\\.|[^\\,])+", re.DOTALL)  # one value in the label of a crossing


def saved_rows(ledger: Ledger) -> Iterator[Rows]:
    """The segments of the rows that outlast the stored events and pairs. Windows need no text of a feature."""
    return (select(rows, Role.SEGMENT, "event", "id_high") for _, rows in _window_rows(ledger))


def names_in_baselines(ledger: Ledger, traces: Traces) -> set[str]:
    """The values of the segments whose baseline has a row of another id."""
    names = set()
    for key, state in ledger.get_all(BaselineState).items():
        rows = traces.without(concat(read_rows(ledger, key, BaselineRows)))
        for group in np.unique(rows["group"]).tolist() if rows else ():
            names |= _values(state.segments[group].value)
    return names


def erase_learned(ledger: Ledger, traces: Traces, names: dict[int, str]) -> None:
    """`names` are those that only these ids had. Such a segment's totals stay, under a name that says nothing."""
    stand_ins = _stand_ins(names)
    for key, rows in _window_rows(ledger):
        ledger.put(WindowRows(traces.without(rows)), key)
    for key, snapshot in ledger.get_all(Snapshot).items():
        windows = snapshot.windows
        _rename(windows.slots, windows.names, stand_ins)
        ledger.put(snapshot, key)
    for key, retired in ledger.get_all(RetiredWindows).items():
        _rename([], retired.names, stand_ins)
        ledger.put(retired, key)
    for amended in ledger.corrections, ledger.withdrawals:
        kept = list(map(traces.without, amended.read()))
        amended.clear()
        for rows in kept:
            amended.append(rows)
    expired = ledger.get(ExpiredSample)
    if expired and length(expired.rows):
        expired.rows = take(expired.rows, ~np.isin(expired.rows["id_high"], traces.highs))
        ledger.put(expired)
    _erase_from_baselines(ledger, traces, set(names.values()))
    _erase_from_detector(ledger, traces, names)
    _erase_from_causes(ledger, set(names.values()))


def _window_rows(ledger: Ledger) -> Iterator[tuple[str, Rows]]:
    for key in ledger.keys(WindowRows):
        yield key, (ledger.get(WindowRows, key) or WindowRows({})).rows


def _erase_from_baselines(ledger: Ledger, traces: Traces, names: set[str]) -> None:
    """A group that loses all its rows is learned again."""
    for key, state in ledger.get_all(BaselineState).items():
        rows = concat(read_rows(ledger, key, BaselineRows))
        kept = traces.without(rows)
        if length(kept) < length(rows):
            emptied = np.setdiff1d(rows["group"], kept.get("group", []))
            for name, blank in new_progress(1).items():
                if name not in ("seq", "seen"):
                    state.progress[name][emptied] = blank
            if 0 in emptied:
                state.generation = 0
                state.unfitted_rows = 0
                state.curves_generation = 0
                state.curves = []
            write_rows(ledger, key, Frozen(kept).in_slices(), BaselineRows)
        for segment in state.segments:
            if not names.isdisjoint(_values(segment.value)):
                segment.value = _stand_in(_random_key())
        ledger.put(state, key)


def _erase_from_detector(ledger: Ledger, traces: Traces, names: dict[int, str]) -> None:
    record = ledger.get(DetectionRecord)
    if not record:
        return
    state = record.state
    # A breach is closed by the name of its segment, which it shows anyway. Under another name it would never end.
    breaches = [*state.loss.breaches, *state.inputs.breaches, *state.comparison.breaches]
    breached = {value for breach in breaches if breach.closed_at is None for value in _values(breach.segment)}
    stand_ins = _stand_ins(key for key, name in names.items() if name not in breached)
    for groups in *state.loss.groups.values(), *state.inputs.groups.values():
        _rename([groups.slots], groups.names, stand_ins)
    # An input is stuck while it repeats its last value. During such a breach that value is many rows', and must stay.
    if all(breach.closed_at is not None for breach in state.inputs.breaches):
        for by_column in state.inputs.last_values.values():
            for values in by_column.values():
                values[np.isin(values, list(traces.numbers))] = np.nan
    for trial in state.comparison.trials.values():
        trial.waiting = traces.without(trial.waiting)
        trial.run = traces.without(trial.run)
        _rename_challengers(trial, stand_ins)
    ledger.put(record)


def _rename_challengers(trial: TrialState, stand_ins: dict[int, int]) -> None:
    for key, side in list(trial.sides.items()):
        if key != trial.control and side.names.keys() & stand_ins.keys():
            new_key = _random_key()
            side.name = _stand_in(new_key)
            side.names = {}
            trial.sides[new_key] = trial.sides.pop(key)


def _erase_from_causes(ledger: Ledger, names: set[str]) -> None:
    """An incident whose causes have one of these names is explained again."""
    log = ledger.get(CauseLog)
    if not log:
        return
    for incident, explained in list(log.by_incident.items()):
        conditions = [value for cause in explained.causes for value in cause.where.values()]
        named = [text for value in conditions for text in (value if isinstance(value, list) else [value])]
        if any(text in names for text in named if isinstance(text, str)):
            del log.by_incident[incident]
    ledger.put(log)


def _rename(slicings: list[Slots], names: dict[int, str], stand_ins: dict[int, int]) -> None:
    """The hashes change too, so that a value which comes again is a new segment, with its own name."""
    for key in names.keys() & stand_ins.keys():
        del names[key]
        names[stand_ins[key]] = _stand_in(stand_ins[key])
        for slots in slicings:
            has_it = (slots.field_hashes == key).any(axis=1) & (slots.hashes != 0)
            slots.hashes[has_it] = mix(slots.hashes[has_it], np.array(stand_ins[key]))
            slots.field_hashes[slots.field_hashes == key] = stand_ins[key]


def _stand_ins(keys: Iterable[int]) -> dict[int, int]:
    return {key: _random_key() for key in keys}


def _random_key() -> int:
    return secrets.randbits(56) | 1


def _stand_in(key: int) -> str:
    return f"__forgotten_{key >> 8:012x}__"


def _values(label: str) -> set[str]:
    """The values that a segment's label may be made of."""
    return {label, *(re.sub(r"\\(.)", r"\1", part) for part in _CROSSED.findall(label))}
