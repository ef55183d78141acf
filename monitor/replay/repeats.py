"""Finds the ids that occur more than once. The others need no place in the join's index, its greatest cost."""

import numpy as np

from monitor.columns import Column, Rows
from monitor.store.database import Database

SCHEMA = "CREATE TABLE keys (part INTEGER, keys BLOB); CREATE INDEX keys_by_part ON keys (part);"
MOST_REPEATS = 200_000
_HELD = 1_000_000
_EDGES = np.arange(-31, 32) << 58  # 64 parts, of which one is in memory at a time


class Repeats:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._held: list[Column] = []
        self._repeated: Column | None = None

    def add(self, rows: Rows) -> None:
        self._held.append(rows["id_high"][rows["id_low"] != 0])
        if sum(map(len, self._held)) >= _HELD:
            self._store()

    def finish(self) -> None:
        """Where most ids repeat, as when the halves come apart, it gives up."""
        self._store()
        found = []
        for part in range(len(_EDGES) + 1):
            stored = self._database.execute("SELECT keys FROM keys WHERE part = ?", (part,))
            keys = np.sort(np.frombuffer(b"".join([keys for (keys,) in stored]), np.int64))
            found.append(keys[1:][keys[1:] == keys[:-1]])
            if sum(map(len, found)) > MOST_REPEATS:
                return
        self._repeated = np.concatenate([*found, [np.iinfo(np.int64).max]])

    def checks(self, rows: Rows) -> Column:
        """The column `check`, in which an id that never returns is no id."""
        if (repeated := self._repeated) is None:
            return rows["id_low"]
        nearest = repeated[repeated.searchsorted(rows["id_high"])]
        return np.where(nearest == rows["id_high"], rows["id_low"], 0)

    def _store(self) -> None:
        keys, self._held = np.sort(np.concatenate([np.empty(0, np.int64), *self._held])), []
        parts = enumerate(np.split(keys, keys.searchsorted(_EDGES)))
        with self._database.transaction():
            self._database.executemany("INSERT INTO keys VALUES (?, ?)", ((part, some.data) for part, some in parts))
