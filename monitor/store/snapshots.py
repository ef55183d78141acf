"""Saved windows. Their rows and segments are in the ledger; their panes, which stored rows give again, in the cache."""

from collections.abc import Mapping

import numpy as np

from monitor.columns import Rows, concat, length, take
from monitor.fingerprint import fingerprint
from monitor.store.cache import Cache, code_fingerprint
from monitor.store.record_file import RecordFile
from monitor.store.records import UNDO_SECONDS, Pane, PaneList, RetiredWindows, Snapshot

PaneTables = dict[tuple[int, int], dict[str, Rows]]  # by the position of the time window, and the pane's number


def read_panes(cache: Cache, key: str, snapshot: Snapshot, version: str) -> PaneTables:
    """The cached panes that belong to this snapshot, if this code made them with this `version` of accumulators."""
    listed = cache.get(PaneList, key)
    if not listed or listed.made_by != _maker(snapshot, version):
        return {}
    found = {place: cache.get(Pane, _pane_key(key, place)) for place in listed.places}
    return {place: pane.tables for place, pane in found.items() if pane}


def write_panes(cache: Cache, saved: Mapping[str, tuple[Snapshot, str, PaneTables]]) -> None:
    """Replaces all cached panes. `saved` has, by key, a snapshot with the version of its accumulators and its panes."""
    with cache.writing() as file:
        file.delete_all(Pane)
        for key, (snapshot, version, panes) in saved.items():
            file.put(PaneList(_maker(snapshot, version), list(panes)), key)
            for place, tables in panes.items():
                file.put(Pane(tables), _pane_key(key, place))


def read_retired(ledger: RecordFile, now: float) -> RetiredWindows | None:
    retired = ledger.get(RetiredWindows)
    return retired if retired and now < retired.retired_at + UNDO_SECONDS else None


def retire(ledger: RecordFile, snapshot: Snapshot, rows: Rows, keep_from: float, now: float) -> RetiredWindows:
    """Adds the rows of windows that a config edit replaces to those that earlier edits have left."""
    retired = RetiredWindows(rows, snapshot.windows.names, keep_from, now)
    earlier = read_retired(ledger, now)
    if earlier and length(earlier.rows):
        both = concat([rows, earlier.rows])
        distinct = np.unique(both["event"], return_index=True)[1]
        retired.rows = take(both, distinct[np.argsort(both["seq"][distinct], kind="stable")])
        retired.names = earlier.names | retired.names
        retired.keep_from = min(keep_from, earlier.keep_from)
    with ledger.transaction():
        ledger.put(retired)
    return retired


def _maker(snapshot: Snapshot, version: str) -> str:
    return fingerprint(snapshot.id, code_fingerprint(), version)


def _pane_key(key: str, place: tuple[int, int]) -> str:
    return "{}/{}/{}".format(key, *place)
