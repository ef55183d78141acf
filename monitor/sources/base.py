"""What every source does: run until stopped, survive errors, respect back-pressure, and commit through the model."""

import logging
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from monitor.decode.batch import Batch
from monitor.errors import UserError
from monitor.pipeline.model import Model
from monitor.pipeline.pipeline import Pipeline
from monitor.pipeline.source_status import SourceStatus
from monitor.pipeline.stream import Stream
from monitor.sources.watermarks import Watermark
from monitor.store.checkpoints import Checkpoint

log = logging.getLogger(__name__)

FIRST_RETRY = 1.0
LAST_RETRY = 60.0
REJECTION_LOG_SECONDS = 60.0


@dataclass(frozen=True)
class Host:
    """What a source needs from the daemon."""

    pipeline: Pipeline
    on_worker: Callable[[Model, Callable[[], Any]], Any]  # runs a function with the model to itself
    on_commit: Callable[[], object]
    most_unprocessed: int


class Source(ABC):
    def __init__(self, model: Model, host: Host) -> None:
        self.model = model
        self.host = host
        self.clock = host.pipeline.clock
        self.settings = model.plan.config.sources
        self.stopping = threading.Event()
        self.error: str | None = None
        self._thread = threading.Thread(target=self._run, name=f"source {model.plan.name}", daemon=True)
        self._retry = FIRST_RETRY
        self._logged_at = -math.inf
        self.began_at = self.clock()  # when it began to catch up

    @abstractmethod
    def read(self) -> None:
        """Reads from the stored checkpoints until `stopping` is set. After an exception it is called again."""

    @abstractmethod
    def source_status(self) -> SourceStatus:
        """For any thread."""

    def start(self) -> None:
        self.model.attach_source(self.source_status)
        self._thread.start()

    def stop(self) -> None:
        self.stopping.set()
        self._thread.join()

    def seconds_behind(self, streams: Iterable[Stream | Watermark]) -> float:
        now = self.clock()
        return max(0.0, now - min((stream.watermark or self.began_at for stream in streams), default=now))

    def wait_for_room(self) -> bool:
        """False if the source is to stop instead. Meanwhile events stay where they are, so none is lost."""
        self.model.check_undamaged()
        while self.model.unprocessed > self.host.most_unprocessed and not self.stopping.is_set():
            self.model.check_undamaged()
            self.stopping.wait(0.05)
        self.host.pipeline.check_room()
        return not self.stopping.is_set()

    def commit(self, batch: Batch, checkpoints: Mapping[str, Checkpoint | None], into: Stream | None = None) -> None:
        now = self.clock()
        self.model.accept([batch], now, checkpoints, into)
        self.host.on_commit()
        self._retry = FIRST_RETRY
        if batch.problems and abs(now - self._logged_at) >= REJECTION_LOG_SECONDS:
            row = min(batch.problems)
            first = batch.problems[row]
            self._logged_at = now
            cause = f"{first.field}: {first.error}" if first.field else first.error
            cause += f" ({batch.place(row)})"
            log.warning("model %s: rejected %d, such as: %r", self.model.plan.name, len(batch.problems), cause)

    def report(self, error: str | None) -> None:
        """Says why the source cannot read, or with None that it can."""
        if error and error != self.error:
            log.error("model %s: %s", self.model.plan.name, error)
        elif self.error and not error:
            log.info("model %s: its source can be read again", self.model.plan.name)
        self.error = error

    def _run(self) -> None:
        while not self.stopping.is_set():
            try:
                self.model.check_undamaged()
                self.read()
            except Exception as error:
                if not isinstance(error, UserError):
                    log.exception("model %s: its source failed", self.model.plan.name)
                self.report(f"Cannot take in events: {error}")
                self.stopping.wait(self._retry)
                self._retry = min(2 * self._retry, LAST_RETRY)
