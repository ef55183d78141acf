"""Feeds a model's detector from all its streams, saves it, and has it learn again after a backfill."""

import logging
import math
from collections.abc import Sequence
from contextlib import ExitStack

from monitor.detect.detector import Detector
from monitor.detect.findings import Findings
from monitor.join.early import early_pairs_of_step
from monitor.join.joiner import Step
from monitor.pipeline.plan import Plan
from monitor.pipeline.predictions import predictions_in
from monitor.pipeline.stream import Opened, Stream
from monitor.pipeline.time_order import in_time_order
from monitor.store.detection import DetectionRecord
from monitor.store.records import BaselineReset

log = logging.getLogger(__name__)

MOST_STREAMS = 4096  # whose positions are remembered

# Relearning reads the whole store. It is always done once the late rows are this share of the judged ones, so that its
# cost follows that of the backfill. For fewer it is done while it has taken no more than this share of the time.
LATE_SHARE = 0.25
TIME_SHARE = 0.03
SPARE_SECONDS = 5.0
FEW_ROWS = 100  # whose loss does not matter
MOST_RELEARNED = 50_000_000  # events: more would hold the other models up for a minute
_SECONDS_A_ROW = 1e-6  # rough costs
_SECONDS_A_DAY = 3e-3


class Detection:
    """Make a new one after any failure: this one may have read half a step."""

    def __init__(self, own: Stream, plan: Plan, now: float, may_relearn: bool) -> None:
        self._own = own
        self.decoder = plan.decoder
        self._max_delay = plan.config.max_delay
        self._may_relearn = may_relearn
        with own.opened(now) as opened:
            record = opened.ledger.get(DetectionRecord) or DetectionRecord()
        self.detector = Detector(plan.task, record.state, plan.decoder.default_outcome)
        self._through = record.through
        self._readers: dict[Stream, _Reader] = {}
        self._saved_changes = 0
        self._relearning_paid_at = now  # when the relearning so far will have been only its share of the time

    def follow(self, streams: Sequence[Stream], now: float) -> None:
        """Reads these streams from now on, starting with what they have stored since it last did."""
        for stream in self._readers.keys() - streams:
            self._let_go(stream)
        for stream in streams:
            if stream not in self._readers:
                with stream.opened(now) as opened:
                    first = (opened.ledger.get(BaselineReset) or BaselineReset()).seq
                    reader = _Reader(self, opened.identity, self._through.get(opened.identity, first))
                self._readers[stream] = reader
                stream.add_consumer(reader, now)

    def close(self) -> None:
        for stream in list(self._readers):
            self._let_go(stream)

    def findings(self, now: float, is_complete: bool) -> Findings:
        """`is_complete` says that no source is still reading a backlog."""
        if is_complete and self._should_relearn(now):
            self._relearn(now)
        return self.detector.findings(now)

    def accept_present(self, now: float) -> None:
        self.detector.accept_present(now)
        self.save(now)

    def save_changes(self, now: float) -> None:
        if self.detector.changes != self._saved_changes:
            self.save(now)

    def save(self, now: float) -> None:
        self._through = dict(list(self._positions().items())[-MOST_STREAMS:])
        with self._own.opened(now) as opened, opened.ledger.transaction():
            opened.ledger.put(DetectionRecord(self.detector.state(), self._through))
        self._saved_changes = self.detector.changes
        for reader in self._readers.values():
            reader.saved_through = reader.through

    def _positions(self) -> dict[str, int]:
        return self._through | {reader.identity: reader.through for reader in self._readers.values()}

    def _let_go(self, stream: Stream) -> None:
        self._through = self._positions()
        stream.remove_consumer(self._readers.pop(stream))

    def _stored_events(self) -> int:
        return sum(stream.progress.last_seq + 1 - stream.progress.first_seq for stream in self._readers)

    def _lost_rows(self) -> float:
        """About how many of the judged rows have expired, or have left with their partition."""
        stored = self._stored_events()
        return self.detector.judged * (1 - stored / max(stored, sum(self._positions().values()), 1))

    def _should_relearn(self, now: float) -> bool:
        detector = self.detector
        if not (detector.late and self._may_relearn):
            return False
        lost = self._lost_rows()
        if detector.late <= lost or self._stored_events() > MOST_RELEARNED:
            return False
        if lost >= FEW_ROWS and detector.findings(now).current:
            return False  # the lost rows may be all the healthy ones, and the fault would then pass for normal
        has_time = self._relearning_paid_at - now < SPARE_SECONDS / TIME_SHARE
        return has_time or detector.late >= LATE_SHARE * detector.judged

    def _relearn(self, now: float) -> None:
        old = self.detector
        log.info("%s: learning again in the order of time, with %d events that came late", self._own.folder, old.late)
        with ExitStack() as stack:
            ledgers = [stack.enter_context(stream.opened(now)).ledger for stream in self._readers]

            def find_names(event: int) -> dict[int, str]:
                return {code: name for ledger in ledgers for code, name in ledger.segment_names(event).items()}

            events = (rows for one in ledgers for rows in one.events.blocks.after(0))
            stored_pairs = (rows for one in ledgers for rows in one.pairs.blocks.after(0))
            predictions = in_time_order(map(predictions_in, events), old.time_of_predictions, self._own.folder)
            pairs = in_time_order(stored_pairs, old.time_of_pairs, self._own.folder)
            expired_until = now - self._max_delay if self._lost_rows() >= FEW_ROWS else -math.inf
            self.detector = old.relearned(predictions, pairs, find_names, expired_until)
        seconds = self.detector.judged * _SECONDS_A_ROW + self.detector.days * _SECONDS_A_DAY
        self._relearning_paid_at = max(self._relearning_paid_at, now) + seconds / TIME_SHARE
        self.save(now)


class _Reader:
    """The `Consumer` of one stream."""

    def __init__(self, detection: Detection, identity: str, through: int) -> None:
        self._detection = detection
        self.identity = identity
        self.through = through
        self.saved_through = through

    def take_in(self, step: Step, opened: Opened) -> None:
        detector = self._detection.detector
        predictions = predictions_in(step.events)
        detector.add_predictions(predictions, opened.ledger.segment_names)
        detector.add_pairs(step.pairs, opened.ledger.segment_names)
        detector.add_corrections(step.corrected)
        detector.add_corrections(step.withdrawn)
        if detector.cohorts:
            early = early_pairs_of_step(opened.ledger, opened.index, self._detection.decoder, step.events)
            detector.cohorts.add(predictions, early)

    def save(self, now: float) -> None:
        self._detection.save(now)
