"""Turns the named values of format 1, most of them positional lists, into records."""

import re
from ast import literal_eval
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from monitor.fingerprint import fingerprint
from monitor.store import records
from monitor.store.baselines import write_baseline
from monitor.store.cache import Cache
from monitor.store.checkpoints import FileCheckpoint, KafkaCheckpoint
from monitor.store.database import loads
from monitor.store.ledger import Ledger
from monitor.store.migration.rows import renamed
from monitor.store.record_file import RecordFile
from monitor.store.snapshots import write_rows

# Where a baseline came from: `(ROWS, SECONDS)` or a file's digest, the reset, and for predictions their own start.
_ORIGIN = re.compile(
    r"(?:\((?P<rows>\d+), (?P<seconds>\S+)\)|(?P<file>\w+)) after (?P<reset>\d+)(?: and (?P<own>\d+))?"
)
_PANES = 60


def convert_checkpoints(inbox: RecordFile) -> None:
    for key, position in _state(inbox).items():
        is_offset = isinstance(position, int)
        inbox.put(KafkaCheckpoint(position) if is_offset else FileCheckpoint(*position), key)


def convert_state(ledger: Ledger) -> None:
    """Panes are left behind, to be rebuilt."""
    state = _state(ledger)
    progress = records.Progress(**state.get("progress", {}))
    ledger.put(progress)
    ledger.put(records.BaselineReset(state.get("baseline reset", 0)))
    breaches = [records.StoredBreach(*breach) for breach in state.get("breaches", [])]
    # Format 1 does not say when a breach began.
    last_arrival = max(progress.times.values(), default=0.0)
    spans = list(dict.fromkeys(records.IncidentSpan(one.field, one.value, last_arrival) for one in breaches))
    ledger.put(records.Breaches(breaches, spans))
    ledger.put(records.IncidentSpans(spans))
    features, since = state.get("features", [[], 0])
    ledger.put(records.Features({name: records.Listing(since) for name in features}, since))
    if "meaning" in state:
        ledger.put(records.Schema(*state["meaning"]))
    if "snapshot" in state:
        _convert_learned(ledger, state)
    if "identity" in state:
        identity = records.Identity(state["identity"])
        ledger.put(identity)
        if "history" in state:
            with closing(Cache(ledger.path.parent, identity, durable=True)) as cache, cache.writing() as file:
                file.put(_history(*state["history"]))


def _state(file: RecordFile) -> dict[str, Any]:
    return {name: loads(value) for name, value in file.execute("SELECT name, value FROM state ORDER BY rowid")}


def _convert_learned(ledger: Ledger, state: dict[str, Any]) -> None:
    """Format 1 saved all of this in one transaction."""
    origin, (signal, through, detector), curves = state["learned"]
    # A reset took effect at the next start, by outdating what had been learned before it.
    if int(_parse(origin)["reset"]) == state.get("baseline reset", 0):
        ledger.put(records.DriftDetector(signal, through, **detector))
    of_pairs = _convert_baseline(ledger, "pairs", state, "baseline", curves)
    of_predictions = _convert_baseline(ledger, "predictions", state, "prediction baseline", None)

    with closing(ledger.execute("SELECT part FROM snapshot ORDER BY rowid")) as found:
        windows = _windows(ledger, "pairs", (loads(part) for (part,) in found))
    ledger.put(records.Snapshot(windows, state["snapshot"], of_pairs.setting), "pairs")
    through, last_late, *parts = state["predictions"]
    windows = _windows(ledger, "predictions", iter(parts))
    snapshot = records.Snapshot(windows, through, of_pairs.setting, since=of_predictions.since, last_late=last_late)
    ledger.put(snapshot, "predictions")


def _convert_baseline(
    ledger: Ledger, of: str, state: dict[str, Any], key: str, curves: list[Any] | None
) -> records.BaselineId:
    origin, (segments, old_progress, (overall_limit, segment_limit), affordable_rows) = state[key]
    source = _parse(origin)
    since = int(source["own"] or source["reset"])
    if source["file"]:  # it is read from its file at every start
        return records.BaselineId(of, since, source["file"])
    first_rows = int(source["rows"])
    first_seconds = float(source["seconds"])
    progress = records.new_progress(len(segments)) | old_progress
    progress["ready"] = progress["done"].copy()
    progress["start"], progress["end"] = np.sort([progress["start"], progress["end"]], axis=0)
    generation = int(progress["done"][0])
    baseline = records.BaselineState(
        first_rows,
        first_seconds,
        [records.SegmentName(*segment) for segment in segments],
        progress,
        overall_limit,
        segment_limit,
        affordable_rows,
        generation=generation,
        unfitted_rows=1 if curves else 0,  # format 1 fitted them once, whatever was corrected afterwards
        curves=[records.CalibrationCurve(*curve) for curve in curves or ()],
        curves_generation=0 if curves is None else generation,
    )
    rows = {name: values for name, values in state[f"{key} rows"].items() if name != "key"}
    name = records.BaselineId(of, since, fingerprint([first_rows, first_seconds]))
    write_baseline(ledger, name, baseline, [rows])
    return name


def _parse(origin: str) -> re.Match[str]:
    found = _ORIGIN.fullmatch(origin)
    if not found:
        raise ValueError(f"{origin!r} names no baseline")
    return found


def _windows(ledger: Ledger, key: str, parts: Iterator[Any]) -> records.WindowState:
    """Writes the rows of the count windows, and gives the rest."""
    layout, rows, names = next(parts)
    write_rows(ledger, key, [renamed(rows)])
    (counts, spans), clock, slicings, max_segments, *_ = literal_eval(layout)
    slots = [records.Slots(*arrays) for arrays in next(parts)]
    panes = []
    for _ in spans:
        stale, kept = next(parts)
        panes.append([*stale, *kept])
        for _ in kept:
            next(parts)  # the pane's tables
    timed = [records.TimeSpan(length, lag, _PANES) for length, lag in spans]
    shape = records.WindowShape(counts, timed, clock, [list(fields) for fields in slicings], max_segments)
    return records.WindowState(shape, names, slots, panes)


def _history(
    step: float, breached_since: dict[str, float], ended: list[Any], keys: list[Any], times: list[float], values: Any
) -> records.ChartHistory:
    breaches = [records.EndedBreach(*one) for one in ended]
    return records.ChartHistory(
        step, breached_since, breaches, [records.ChartSeries(*key) for key in keys], times, values
    )
