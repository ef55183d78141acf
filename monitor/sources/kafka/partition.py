"""Partition N of every topic: its store, how far it has been read, and whether that is far enough."""

from monitor.pipeline.stream import Stream
from monitor.sources.kafka.offset_poller import EndOffsets


class Partition:
    def __init__(self, number: int, stream: Stream, offsets: dict[str, int], now: float) -> None:
        self.number = number
        self.stream = stream
        self._gained_at = now
        self.offsets = offsets  # by topic, that of the next message
        self.unchecked: set[str] = set()  # the topics that had no leader to say where they start
        self.waiting: dict[str, str] = {}  # by topic, why its next message cannot be read yet
        self.latest_arrival = max(stream.progress.times.values(), default=0.0)
        self._goal: EndOffsets | None = None  # the end offsets that the watermark waits for

    def checkpoints(self, offsets: dict[str, int]) -> dict[str, int]:
        """Those worth storing. A 0 that is only a guess would later pass for messages that were deleted unread."""
        return {topic: offset for topic, offset in offsets.items() if offset or topic not in self.unchecked}

    def lag(self, polled: EndOffsets) -> int:
        return sum(max(0, polled.ends.get((topic, self.number), 0) - at) for topic, at in self.offsets.items())

    def advance_watermark(self, polled: EndOffsets) -> None:
        """A busy partition is never read to its end. Once past the end offsets of a moment, it is complete to then."""
        self._check_goal()
        if not self._goal and self._is_covered_by(polled):
            self._goal = polled
            self._check_goal()

    def _check_goal(self) -> None:
        if self._goal and not self.lag(self._goal):
            self.stream.set_watermark(self._goal.at)
            self.stream.end_rebuilding()
            self._goal = None

    def _is_covered_by(self, polled: EndOffsets) -> bool:
        return (
            polled.at >= self._gained_at
            and all(polled.counts.values())
            and all((topic, self.number) in polled.ends for topic in self.offsets)
            # A topic that has appeared or grown is not ours until the group has rebalanced.
            and all(topic in self.offsets for topic, count in polled.counts.items() if self.number < count)
        )
