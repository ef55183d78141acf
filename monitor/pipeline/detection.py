"""Feeds a model's detector from all its streams, saves it, and has it learn again after a backfill or corrections."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from monitor.columns import Rows
from monitor.detect.detector import Detector
from monitor.detect.findings import Findings
from monitor.join.early import early_pairs_of_step
from monitor.join.joiner import Step
from monitor.join.predictions import predictions_in
from monitor.pipeline.budget import SECONDS_A_ROW, Budget
from monitor.pipeline.opened import Opened
from monitor.pipeline.plan import Plan
from monitor.pipeline.stream import Stream
from monitor.pipeline.time_order import in_time_order
from monitor.store.detection import DetectionRecord
from monitor.store.records import BaselineReset
from monitor.windows.segments import NameFinder

log = logging.getLogger(__name__)

MOST_STREAMS = 4096  # whose positions are remembered

# Relearning reads the whole store. It is always done once the late rows are this share of the judged ones, so that its
# cost follows that of the backfill. For fewer it is done as the `Budget` allows.
LATE_SHARE = 0.25
CORRECTED_SHARE = 0.05  # of the pairs, by weight, at which comparisons are made again
FEW_ROWS = 100  # whose loss does not matter
MOST_RELEARNED = 50_000_000  # events: more would hold the model up for a minute
_SECONDS_A_DAY = 3e-3  # a rough cost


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
        self._readers: dict[Stream, _StreamReader] = {}
        self._saved_changes = 0
        self._budget = Budget(now)
        self.has_relearned = False  # its owner clears this

    def follow(self, streams: Sequence[Stream], now: float) -> None:
        """Reads these streams from now on, starting with what they have stored since it last did."""
        for stream in self._readers.keys() - streams:
            self._let_go(stream)
        for stream in streams:
            if stream not in self._readers:
                with stream.opened(now) as opened:
                    first = (opened.ledger.get(BaselineReset) or BaselineReset()).seq
                    reader = _StreamReader(self, opened.identity, self._through.get(opened.identity, first))
                    # The steps that it reads again lack their corrections. Counting one twice does no harm.
                    for corrected in opened.ledger.corrections.read():
                        self.detector.add_corrections(corrected)
                self._readers[stream] = reader
                stream.add_consumer(reader, now)

    def close(self) -> None:
        for stream in list(self._readers):
            self._let_go(stream)

    def findings(self, now: float, is_complete: bool) -> Findings:
        """`is_complete` says that no source is still reading a backlog."""
        if is_complete and self._should_relearn(now):
            self._relearn(now)
        elif is_complete and self._should_compare_again(now):
            self._compare_again(now)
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
        return self._budget.has_time(now) or detector.late >= LATE_SHARE * detector.judged

    def _relearn(self, now: float) -> None:
        old = self.detector
        log.info("%s: learning again in the order of time, with %d events that came late", self._own.folder, old.late)
        with self._stores(now) as stores:
            events = (rows for opened in stores for rows in opened.ledger.events.after(0))
            predictions = in_time_order(map(predictions_in, events), old.time_of_predictions, self._own.folder)
            expired_until = now - self._max_delay if self._lost_rows() >= FEW_ROWS else -math.inf
            self.detector = old.relearned(predictions, self._pairs(stores), _name_finder(stores), expired_until, now)
            for opened in stores:
                opened.views.relearn_changes(now)
        self._budget.spend(self.detector.judged * SECONDS_A_ROW + self.detector.days * _SECONDS_A_DAY, now)
        self.has_relearned = True
        self.save(now)

    def _should_compare_again(self, now: float) -> bool:
        is_outdated = self.detector.corrected_share >= CORRECTED_SHARE
        return is_outdated and self._budget.has_time(now) and self._stored_events() <= MOST_RELEARNED

    def _compare_again(self, now: float) -> None:
        with self._stores(now) as stores:
            self.detector.compare_again(self._pairs(stores), _name_finder(stores))
        self._budget.spend(self._stored_events() * SECONDS_A_ROW, now)
        self.save(now)

    @contextmanager
    def _stores(self, now: float) -> Iterator[list[Opened]]:
        with ExitStack() as stack:
            yield [stack.enter_context(stream.opened(now)) for stream in self._readers]

    def _pairs(self, stores: list[Opened]) -> Iterator[Rows]:
        pairs = (rows for opened in stores for rows in opened.ledger.pairs.after(0))
        return in_time_order(pairs, self.detector.time_of_pairs, self._own.folder)


def _name_finder(stores: list[Opened]) -> NameFinder:
    return lambda event: {code: name for one in stores for code, name in one.ledger.segment_names(event).items()}


class _StreamReader:
    """The `Consumer` of one stream."""

    def __init__(self, detection: Detection, identity: str, through: int) -> None:
        self._detection = detection
        self.identity = identity
        self.through = through
        self.saved_through = through

    def take_in(self, step: Step, opened: Opened) -> None:
        detector = self._detection.detector
        detector.add_predictions(step.predictions, opened.ledger.segment_names)
        detector.add_pairs(step.pairs, opened.ledger.segment_names)
        detector.add_corrections(step.corrected)
        detector.add_corrections(step.withdrawn)
        if detector.cohorts:
            early = early_pairs_of_step(opened.ledger, opened.index, self._detection.decoder, step.events)
            detector.cohorts.add(step.predictions, early)

    def save(self, now: float) -> None:
        self._detection.save(now)
