"""Where a query goes on: from a value of its cursor, less the rows from there on that it has taken already.

That value is the last one, except that a time stays `overlap` behind the clock, for writers that commit late.
The taken rows are known by their digests, and counted, since two may be identical. Without a cursor, all rows are.
"""

import math
import os
import re
import unicodedata
from bisect import bisect_right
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

MOST_PIECES = 64  # each commit adds a record of digests. With more than this to spare, a run first joins them

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]|$)")
_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (int, float, Decimal, str, datetime, date, UUID, bytes)}

Changes = dict[str, Checkpoint | None]
Columns = Mapping[str, list[Any]]  # plain values, by column


def identity(spec: SqlSource) -> str:
    """It is stored, so it must not depend on the password."""
    url = spec.url.get_secret_value()
    return fingerprint(without_passwords(url, url), spec.query.split(), spec.cursor)


def is_ahead(value: Any, now: float) -> bool:
    """Whether going on from this value would skip rows that are yet to come, as with the date 9999-12-31."""
    if isinstance(value, float | Decimal):
        return not math.isfinite(value)
    moment = _as_datetime(value)
    if not moment:
        return False
    return _unix_time(value) > now + (MAX_AHEAD if moment.tzinfo else DAY)  # without a zone, it may be in any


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
        self._pieces: dict[str, float] = {}  # by the key of each record of digests, the time of its last row
        self._taken: dict[tuple[str, ...], _Multiset] = {}  # by the columns that their digests cover

    def begin(self) -> Changes:
        """Reads the digests, which may be many."""
        pieces = {key: one for key, one in self._inbox.checkpoints(SqlDigests).items() if key.startswith(self._key)}
        self._pieces = {key: piece.last_time for key, piece in pieces.items()}
        for columns in {piece.columns for piece in pieces.values()}:
            joined = b"".join(piece.digests for piece in pieces.values() if piece.columns == columns)
            self._taken[columns] = _Multiset(np.frombuffer(joined, "<u8"))
        alike: dict[tuple[tuple[str, ...], float], list[bytes]] = {}
        for piece in pieces.values():
            alike.setdefault((piece.columns, piece.last_time), []).append(piece.digests)
        if len(pieces) - len(alike) < MOST_PIECES:
            return {}
        changes = self._drop_pieces(before=math.inf)
        for (columns, last_time), digests in alike.items():
            changes |= self._add_piece(SqlDigests(columns, b"".join(digests), last_time))
        return changes

    def advance(self, table: Columns, values: Sequence[Any], final_until: float) -> tuple[Mask, Changes]:
        """Which of the next rows are new, and what to commit with those.

        `values` are their cursors, in order. Rows with a time after `final_until` may yet be added.
        """
        is_new = np.ones(len(values), bool)
        for columns, taken in self._taken.items():
            is_new[is_new] = ~taken.remove(_digests(table, columns, np.flatnonzero(is_new)))
        changes: Changes = {}
        first_kept = bisect_right(values, final_until, key=_unix_time)
        if first_kept:
            start = values[first_kept - 1]
            changes = self._move_to(start)
            while first_kept and _sort_as_equal(values[first_kept - 1], start):
                first_kept -= 1
        kept = first_kept + np.flatnonzero(is_new[first_kept:])
        if len(kept):
            digests = _digests(table, tuple(table), kept).tobytes()
            changes |= self._add_piece(SqlDigests(tuple(table), digests, _unix_time(values[kept[-1]])))
        if changes or is_new.any():
            self.checkpoint = replace(self.checkpoint, is_complete=False)
            changes[self._key] = self.checkpoint
        return is_new, changes

    def finish(self, began_at: float) -> Changes:
        self.checkpoint = replace(self.checkpoint, fetched_at=began_at, is_complete=True)
        return {self._key: self.checkpoint}

    def _move_to(self, start: Any) -> Changes:
        """Later runs go on from `start`, so the digests of the rows before it can go."""
        if _sort_as_equal(start, self.value):
            return {}
        self.value = start
        self.checkpoint = replace(self.checkpoint, kind=_kind(start), value=msgspec.to_builtins(start))
        changes = self._drop_pieces(before=_unix_time(start) if _as_datetime(start) else math.inf)
        if not self._pieces:
            self._taken = {}
        return changes | {self._key: self.checkpoint}

    def _add_piece(self, piece: SqlDigests) -> Changes:
        key = f"{self._key}/{os.urandom(8).hex()}"
        self._pieces[key] = piece.last_time
        return {key: piece}

    def _drop_pieces(self, before: float) -> Changes:
        changes: Changes = {key: None for key, last_time in self._pieces.items() if last_time < before}
        for key in changes:
            del self._pieces[key]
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


def _digests(table: Columns, columns: Sequence[str], rows: Column) -> Column:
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


def _as_datetime(value: Any) -> datetime | None:
    """None unless it is a time or a date. SQLite gives those as text."""
    if isinstance(value, str) and _ISO_DATE.match(value):
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    if isinstance(value, datetime):
        return value
    return datetime.combine(value, time()) if isinstance(value, date) else None


def _unix_time(value: Any) -> float:
    """A time without a zone counts as UTC, and a value that is no time as long ago."""
    moment = _as_datetime(value)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else -math.inf


def _sort_as_equal(one: Any, other: Any) -> bool:
    """A database may sort texts as equal that differ in case, accents or trailing spaces."""
    return bool(one == other) or (isinstance(one, str) and isinstance(other, str) and _folded(one) == _folded(other))


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.rstrip().casefold())
    return "".join(one for one in letters if not unicodedata.combining(one))
