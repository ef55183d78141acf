"""Everything that decides what a model's windows hold."""

from dataclasses import dataclass
from functools import cached_property

from monitor.config.values import DAY
from monitor.config.windows import CountWindow, TimeWindow, Window
from monitor.decode.times import MAX_AHEAD
from monitor.store.records import TimeSpan, WindowShape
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

    @cached_property
    def counted(self) -> list[CountWindow]:
        return [window for window in self.windows if isinstance(window, CountWindow)]

    @cached_property
    def timed(self) -> list[TimeWindow]:
        return [window for window in self.windows if isinstance(window, TimeWindow)]

    @cached_property
    def reach(self) -> float:
        """How old a row can be, and still be in a time window."""
        return _reach(self.shape)

    @property
    def lifetime(self) -> float:
        return lifetime_of(self.shape)

    @property
    def idle_limit(self) -> float:
        return max(self.lifetime, DAY)

    @cached_property
    def shape(self) -> WindowShape:
        """Saved windows can be used while this stays the same."""
        return WindowShape(
            counts=[window.size for window in self.counted],
            spans=[TimeSpan(window.length, window.lag, PANES) for window in self.timed],
            clock=self.clock,
            slicings=[list(fields) for fields in self.slicings],
            max_segments=self.max_segments,
        )


def lifetime_of(shape: WindowShape) -> float:
    """How long after its arrival a row can be in a time window."""
    return _reach(shape) + MAX_AHEAD if shape.spans else 0.0


def _reach(shape: WindowShape) -> float:
    return max((span.length * (1 + 1 / span.panes) + span.lag for span in shape.spans), default=0.0)
