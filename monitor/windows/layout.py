"""Everything that decides what a model's windows hold."""

from dataclasses import dataclass
from functools import cached_property

from monitor.config.values import DAY
from monitor.config.windows import CountWindow, TimeWindow, Window
from monitor.decode.times import MAX_AHEAD
from monitor.fingerprint import fingerprint
from monitor.windows.accumulators import Accumulator
from monitor.windows.panes import PANES


@dataclass(frozen=True)
class Layout:
    windows: tuple[Window, ...]
    clock: str  # the column that places a row in time
    slicings: tuple[tuple[str, ...], ...]
    max_segments: int
    accumulators: tuple[Accumulator, ...]
    segment_errors: bool = False  # whether segments need error bars
    baseline_fingerprint: str = ""  # of the `baseline` setting, or of the rows in its file

    @cached_property
    def counted(self) -> list[CountWindow]:
        return [window for window in self.windows if isinstance(window, CountWindow)]

    @cached_property
    def timed(self) -> list[TimeWindow]:
        return [window for window in self.windows if isinstance(window, TimeWindow)]

    @cached_property
    def reach(self) -> float:
        """How old a row can be, and still be in a time window."""
        return max((window.length * (1 + 1 / PANES) + window.lag for window in self.timed), default=0.0)

    @property
    def lifetime(self) -> float:
        """How long after its arrival a row can be in a time window."""
        return self.reach + MAX_AHEAD if self.timed else 0.0

    @property
    def idle_limit(self) -> float:
        return max(self.lifetime, DAY)

    @property
    def fingerprint(self) -> str:
        """Saved windows can be used while this stays the same."""
        windows = [window.size for window in self.counted], [(window.length, window.lag) for window in self.timed]
        names = sorted(one.name for one in self.accumulators)
        return fingerprint(windows, self.clock, self.slicings, self.max_segments, names, self.baseline_fingerprint)
