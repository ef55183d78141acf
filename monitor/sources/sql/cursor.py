"""Where a query goes on: from the cursor's last value, less the rows with that value that it has taken already.

Those rows are known by their digests, and counted, since two may be identical. Without a cursor, all rows are such.
"""

import math
import os
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec
import numpy as np
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from monitor.columns import Column, Mask
from monitor.config.sources import SqlSource
from monitor.config.values import DAY
from monitor.decode.times import MAX_AHEAD
from monitor.errors import UserError
from monitor.fingerprint import fingerprint
from monitor.redaction import without_passwords
from monitor.store.checkpoints import Checkpoint, SqlCheckpoint, SqlDigests
from monitor.store.inbox import Inbox

MOST_PIECES = 64  # each commit adds a record of digests. With more than this, a run first makes them one

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (int, float, Decimal, str, datetime, date, UUID, bytes)}

Changes = dict[str, Checkpoint | None]
Table = Mapping[str, list[Any]]  # plain values, by column


def identity(spec: SqlSource) -> str:
    """It is stored, so it must not depend on the password."""
    url = spec.url.get_secret_value()
    return fingerprint(without_passwords(url, url), spec.query.split(), spec.cursor)


def is_ahead(value: Any, now: float) -> bool:
    """Whether going on from this value would skip rows that are yet to come, as with the date 9999-12-31."""
    if isinstance(value, float | Decimal):
        return not math.isfinite(value)
    if isinstance(value, str) and value[4:8:3] == "--":
        with suppress(ValueError):
            value = datetime.fromisoformat(value)
    if not isinstance(value, date):
        return False
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    if moment.tzinfo:
        return moment.timestamp() > now + MAX_AHEAD
    return moment.replace(tzinfo=UTC).timestamp() > now + DAY  # in whichever zone it is


class Cursor:
    """For one run. It is ahead of the disk until the changes that it returns are committed."""

    def __init__(self, inbox: Inbox, specs: Sequence[SqlSource], position: int) -> None:
        spec = specs[position]
        stored = inbox.checkpoints(SqlCheckpoint)
        self._key = _own_key(stored, specs, position) or os.urandom(8).hex()
        found = stored.get(self._key) or SqlCheckpoint(identity(spec), spec.cursor, position)
        self.is_inherited = found.source != identity(spec)
        is_complete = found.is_complete and not self.is_inherited
        self.checkpoint = replace(found, source=identity(spec), position=position, is_complete=is_complete)
        self.value = msgspec.convert(found.value, _KINDS[found.kind]) if found.kind else None
        self._inbox = inbox
        self._pieces: list[str] = []
        self._taken: dict[tuple[str, ...], _Multiset] = {}  # by the columns that their digests cover

    def begin(self) -> Changes:
        """Reads the digests, which may be many."""
        by_columns: dict[tuple[str, ...], list[bytes]] = {}
        for key, piece in self._inbox.checkpoints(SqlDigests).items():
            if key.startswith(self._key):
                self._pieces.append(key)
                by_columns.setdefault(piece.columns, []).append(piece.digests)
        joined = {columns: np.frombuffer(b"".join(pieces), "<u8") for columns, pieces in by_columns.items()}
        self._taken = {columns: _Multiset(digests) for columns, digests in joined.items()}
        if len(self._pieces) <= MOST_PIECES:
            return {}
        changes = self._drop_pieces()
        for columns, digests in joined.items():
            changes |= self._add_piece(columns, digests)
        return changes

    def advance(self, table: Table, values: Sequence[Any]) -> tuple[Mask, Changes]:
        """Which of the next rows are new, and what to commit with those. `values` are their cursors, in order."""
        is_new = np.ones(len(values), bool)
        for columns, taken in self._taken.items():
            is_new[is_new] = ~taken.remove(_digests(table, columns, np.flatnonzero(is_new)))
        if not is_new.any():
            return is_new, {}
        last = values[-1]
        changes: Changes = {}
        if _loosely(last) != _loosely(self.value):
            changes = self._drop_pieces()
            self._taken = {}
        tied = len(values)
        while tied and (values[tied - 1] == last or _loosely(values[tied - 1]) == _loosely(last)):
            tied -= 1
        changes |= self._add_piece(tuple(table), _digests(table, tuple(table), tied + np.flatnonzero(is_new[tied:])))
        self.value = last
        self.checkpoint = replace(self.checkpoint, kind=_kind(last), value=msgspec.to_builtins(last), is_complete=False)
        return is_new, changes | {self._key: self.checkpoint}

    def finish(self, began_at: float) -> Changes:
        self.checkpoint = replace(self.checkpoint, fetched_at=began_at, is_complete=True)
        return {self._key: self.checkpoint}

    def _add_piece(self, columns: tuple[str, ...], digests: Column) -> Changes:
        self._pieces.append(f"{self._key}/{os.urandom(8).hex()}")
        return {self._pieces[-1]: SqlDigests(columns, digests.tobytes())}

    def _drop_pieces(self) -> Changes:
        changes: Changes = dict.fromkeys(self._pieces)
        self._pieces = []
        return changes


class _Multiset:
    def __init__(self, digests: Column) -> None:
        self._digests, self._counts = np.unique(digests, return_counts=True)

    def remove(self, digests: Column) -> Mask:
        """Takes out one of each, as far as it has them, and says which it had."""
        places = np.searchsorted(self._digests, digests)
        had = np.zeros(len(digests), bool)
        for row in np.flatnonzero(places < np.searchsorted(self._digests, digests, "right")).tolist():
            had[row] = self._counts[places[row]] > 0
            self._counts[places[row]] -= 1
        return had


def _own_key(stored: Mapping[str, SqlCheckpoint], specs: Sequence[SqlSource], position: int) -> str | None:
    """Its own checkpoint, or else that of the source that it was edited from: one that has gone, with its cursor."""
    by_source = {checkpoint.source: key for key, checkpoint in stored.items()}
    spec = specs[position]
    if identity(spec) in by_source:
        return by_source[identity(spec)]
    current = set(map(identity, specs))
    orphans = [key for key, one in stored.items() if one.source not in current and one.cursor == spec.cursor]
    orphans.sort(key=lambda key: stored[key].position)
    edited = [one for one in specs if identity(one) not in by_source and one.cursor == spec.cursor]
    return dict(zip(map(identity, edited), orphans, strict=False)).get(identity(spec))


def _digests(table: Table, columns: Sequence[str], rows: Column) -> Column:
    chosen = rows.tolist()
    absent = [None] * len(chosen)
    cells = [[table[name][row] for row in chosen] if name in table else absent for name in columns]
    encoded = map(msgspec.json.encode, zip(*cells, strict=True))
    return np.fromiter(map(xxh3_64_intdigest, encoded), "<u8", len(chosen))


def _kind(value: Any) -> str:
    kind = next((name for name, kind in _KINDS.items() if isinstance(value, kind)), "")
    if value is not None and (not kind or isinstance(value, bool)):
        raise UserError(
            f"the query's cursor is of the type {type(value).__name__}, not a time, a date, a number or text"
        )
    return kind


def _loosely(value: Any) -> Any:
    """A database may sort texts as equal that differ in case, accents or trailing spaces."""
    if not isinstance(value, str):
        return value
    letters = unicodedata.normalize("NFKD", value.rstrip().casefold())
    return "".join(one for one in letters if not unicodedata.combining(one))
