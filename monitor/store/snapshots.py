"""Saved windows. Their rows and segments are in the ledger; their panes, which stored rows give again, in the cache."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count

import numpy as np

from monitor.columns import Rows, concat, length, take
from monitor.fingerprint import fingerprint
from monitor.store.cache import Cache, code_fingerprint
from monitor.store.record_file import RecordFile
from monitor.store.records import UNDO_SECONDS, BaselineRows, CachedPane, PaneList, RetiredWindows, Snapshot, WindowRows

# Pane by pane: the position of its time window and its own number, and its tables.
PaneTables = Iterable[tuple[tuple[int, int], dict[str, Rows]]]

RETIRED = "retired"  # the owner of the rows of `RetiredWindows`


def read_rows(ledger: RecordFile, owner: str, kind: type[WindowRows | BaselineRows] = WindowRows) -> Iterator[Rows]:
    """The saved rows of one owner. They are many small records, so that memory never holds them twice."""
    for number in count():
        record = ledger.get(kind, f"{owner}/{number}")
        if record is None:
            return
        if length(record.rows):
            yield record.rows


def write_rows(
    ledger: RecordFile, owner: str, parts: Iterable[Rows], kind: type[WindowRows | BaselineRows] = WindowRows
) -> None:
    """Call it inside a transaction."""
    for key in ledger.keys(kind):
        if key.startswith(f"{owner}/"):
            ledger.delete(kind, key)
    for number, rows in enumerate(parts):
        ledger.put(kind(rows), f"{owner}/{number}")


def read_panes(cache: Cache, key: str, snapshot: Snapshot, version: str) -> PaneTables:
    """The cached panes that belong to this snapshot, if this code made them with this `version` of accumulators."""
    listed = cache.get(PaneList, key)
    if not listed or listed.made_by != _maker(snapshot, version):
        return
    for place in listed.places:
        pane = cache.get(CachedPane, _pane_key(key, place))
        if pane:
            yield place, pane.tables


def write_panes(cache: Cache, saved: Mapping[str, tuple[Snapshot, str, PaneTables]]) -> None:
    """Replaces all cached panes. `saved` has, by key, a snapshot with the version of its accumulators and its panes."""
    with cache.writing() as file:
        file.delete_all(CachedPane)
        for key, (snapshot, version, panes) in saved.items():
            places = []
            for place, tables in panes:
                file.put(CachedPane(tables), _pane_key(key, place))
                places.append(place)
            file.put(PaneList(_maker(snapshot, version), places), key)


def read_retired(ledger: RecordFile, now: float) -> RetiredWindows | None:
    retired = ledger.get(RetiredWindows)
    return retired if retired and now < retired.retired_at + UNDO_SECONDS else None


def retire(
    ledger: RecordFile, snapshot: Snapshot, rows: Iterable[Rows], keep_from: float, now: float
) -> RetiredWindows:
    """Adds the rows of windows that a config edit replaces to those that earlier edits have left."""
    retired = RetiredWindows(snapshot.windows.names, keep_from, now)
    earlier = read_retired(ledger, now)
    earlier_rows = list(read_rows(ledger, RETIRED)) if earlier else []
    if earlier and earlier_rows:
        rows = _union(rows, earlier_rows)
        retired.names = earlier.names | retired.names
        retired.keep_from = min(keep_from, earlier.keep_from)
    with ledger.transaction():
        ledger.put(retired)
        write_rows(ledger, RETIRED, rows)
    return retired


def drop_retired(ledger: RecordFile) -> None:
    with ledger.transaction():
        ledger.delete(RetiredWindows)
        write_rows(ledger, RETIRED, ())


def _union(newer: Iterable[Rows], older: list[Rows]) -> Iterator[Rows]:
    """The rows of both in order of `seq`, and of two versions of a pair the newer."""
    both = concat([*newer, *older])
    distinct = np.unique(both["event"], return_index=True)[1]
    order = distinct[np.argsort(both["seq"][distinct], kind="stable")]
    return (take(both, some) for some in np.array_split(order, len(older)))


def _maker(snapshot: Snapshot, version: str) -> str:
    return fingerprint(snapshot.id, code_fingerprint(), version)


def _pane_key(key: str, place: tuple[int, int]) -> str:
    return "{}/{}/{}".format(key, *place)
