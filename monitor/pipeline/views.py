"""What a stream keeps in memory about its ledger, and can rebuild from it."""

from monitor.columns import length
from monitor.join.joiner import Step
from monitor.pipeline.plan import Plan
from monitor.store.ledger import Ledger
from monitor.windows.reading import Reading
from monitor.windows.windows import Windows

# A snapshot only shortens a restart, which reads the pairs that came after it.
SAVE_SECONDS, SAVE_PAIRS = 600.0, 2_000_000


class Views:
    def __init__(self, ledger: Ledger, plan: Plan, now: float) -> None:
        self._ledger = ledger
        self._windows = Windows(plan.layout, ledger.pairs.between, lambda event: ledger.texts_of(event)[1])
        self.saved_through: int = ledger.get("snapshot", 0)
        self._saved_at, self._unsaved = now, 0

        older = self._windows.restore(ledger.snapshot())
        self.is_refilled = older is not None
        self._windows.catch_up(ledger.pairs.after(0 if self.is_refilled else self.saved_through), now, older)
        # Last, since rebuilding a pane reads every stored pair in it. What was just added has these already.
        for corrected in ledger.corrections_since_snapshot():
            self._windows.correct(corrected)

    def take_in(self, step: Step, now: float) -> None:
        self._windows.correct(step.corrected)
        self._windows.add(step.pairs, now)
        self._unsaved += length(step.pairs) + length(step.corrected)

    def expire(self, now: float) -> None:
        self._windows.expire(now)

    def read(self, now: float) -> Reading:
        return self._windows.read(now)

    def wants_saving(self, now: float) -> bool:
        return self._unsaved >= SAVE_PAIRS or abs(now - self._saved_at) >= SAVE_SECONDS

    def save(self, last_seq: int, now: float) -> None:
        """Call it inside a transaction."""
        if last_seq > self.saved_through or self.is_refilled:
            self._ledger.save_snapshot(self._windows.snapshot())
            self._ledger.put("snapshot", last_seq)
        self.saved_through, self._saved_at, self._unsaved, self.is_refilled = last_seq, now, 0, False
