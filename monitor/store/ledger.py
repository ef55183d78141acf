"""The file with all that the join has taken in, and all that has been learned from it. Nothing can rebuild it."""

from pathlib import Path

import numpy as np

from monitor.store.baselines import delete_baselines
from monitor.store.database import READ_ONLY
from monitor.store.events import Events
from monitor.store.pairs import Amended, Pairs
from monitor.store.record_file import RecordFile
from monitor.store.records import BaselineReset, Breaches, DriftDetector, IncidentSpans, Progress
from monitor.store.texts import StoredTexts, unpack_texts

LEDGER = "ledger.sqlite"


class Ledger(RecordFile):
    """If a transaction fails, memory is ahead of the disk: close it and open it again."""

    def __init__(self, folder: Path, durable: bool, read_only: bool = False) -> None:
        super().__init__(folder / LEDGER, durable, READ_ONLY if read_only else "PERSIST")
        with self.closed_on_error(), self.transaction():
            self.progress = self.get(Progress) or Progress()
            self.events = Events(self)
            self.pairs = Pairs(self)
            self.corrections = Amended(self, "corrected_pairs")
            self.withdrawals = Amended(self, "withdrawn_pairs")
            self.texts = StoredTexts(self)

    def drop_texts(self, last: int) -> None:
        """Drops those up to this `seq`, as far as no stored pair needs them for its id and its names."""
        last = int(min(last, self.pairs.first_event() - 1))
        if self.texts.notes.any_at_most("last", last):
            with self.transaction():
                self.texts.drop_through(last)

    def reset_baselines(self) -> None:
        """Forgets all that has been learned. Events that have been joined so far count as another model's."""
        breaches = (self.get(Breaches) or Breaches()).entries
        with self.transaction():
            self.put(BaselineReset(self.progress.last_seq))
            delete_baselines(self)
            self.delete(DriftDetector)
            self.delete(IncidentSpans)
            self.put(Breaches([breach for breach in breaches if breach.retired_at is None]))

    def segment_names(self, seq: int) -> dict[int, str]:
        return self.texts_of(seq)[1]

    def texts_of(self, seq: int) -> tuple[str | None, dict[int, str]]:
        """A prediction's id, and the names of its segment values and categories by hash, while they are stored."""
        for _, block, _ in self.texts.holding(np.array([seq])):
            batch = block["seq"].searchsorted(seq)
            texts = unpack_texts(block["texts"][batch])
            from_end = int(block["seq"][batch]) - seq
            if from_end < len(texts.ids):
                return texts.ids[-1 - from_end], texts.segments
        return None, {}
