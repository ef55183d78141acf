"""The learned baselines in a ledger: those in use, and those of earlier configs, so that an edit can be undone."""

from collections.abc import Iterable, Iterator

from monitor.columns import Rows
from monitor.store.record_file import RecordFile
from monitor.store.records import BaselineId, BaselineList, BaselineRows, BaselineState
from monitor.store.snapshots import read_rows, write_rows

LATEST_KEPT = 4  # of the baselines that differ only in their setting; the first of them is kept too


def read_baseline(ledger: RecordFile, name: BaselineId) -> tuple[BaselineState, Iterator[Rows]] | None:
    state = ledger.get(BaselineState, name.key)
    return (state, read_rows(ledger, name.key, BaselineRows)) if state else None


def read_largest_baseline(ledger: RecordFile, of: str, since: int) -> tuple[BaselineState, Iterator[Rows]] | None:
    """Among those of any setting, the one that has learned from the most rows."""

    def size(name: BaselineId) -> int:
        state = ledger.get(BaselineState, name.key)
        return int(state.progress["taken"][0]) if state else 0

    names = [name for name in _listed(ledger).ids if (name.of, name.since) == (of, since)]
    return read_baseline(ledger, max(names, key=size)) if names else None


def write_baseline(ledger: RecordFile, name: BaselineId, state: BaselineState, parts: Iterable[Rows] | None) -> None:
    """`parts` is None if the rows have not changed."""
    ledger.put(state, name.key)
    if parts is not None:
        write_rows(ledger, name.key, parts, BaselineRows)
    listed = _listed(ledger)
    if name not in listed.ids:
        listed.ids.append(name)
        alike = [other for other in listed.ids if (other.of, other.since) == (name.of, name.since)]
        _delete(ledger, listed, alike[1:-LATEST_KEPT])


def delete_baselines(ledger: RecordFile) -> None:
    listed = _listed(ledger)
    _delete(ledger, listed, listed.ids)


def _listed(ledger: RecordFile) -> BaselineList:
    return ledger.get(BaselineList) or BaselineList()


def _delete(ledger: RecordFile, listed: BaselineList, names: list[BaselineId]) -> None:
    for name in names:
        ledger.delete(BaselineState, name.key)
        write_rows(ledger, name.key, (), BaselineRows)
    ledger.put(BaselineList([name for name in listed.ids if name not in names]))
