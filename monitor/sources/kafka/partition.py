"""Partition N of every topic: its store, how far it has been read, and whether that is far enough."""

from monitor.pipeline.stream import Stream
from monitor.sources.kafka.survey import Survey


class Partition:
    def __init__(self, number: int, stream: Stream, offsets: dict[str, int], now: float) -> None:
        self.number, self.stream, self._gained_at = number, stream, now
        self.offsets = offsets  # by topic, that of the next message
        self.latest_arrival = max(stream.progress.times.values(), default=0.0)
        self._goal: Survey | None = None

    def lag(self, survey: Survey) -> int:
        return sum(max(0, survey.ends.get((topic, self.number), 0) - at) for topic, at in self.offsets.items())

    def pursue(self, survey: Survey) -> None:
        """A busy partition is never read to its end. But once past a survey's end, it is complete to that time."""
        covers = survey.at >= self._gained_at and all(survey.counts.values())
        covers &= all((topic, self.number) in survey.ends for topic in self.offsets)
        # A topic that has appeared or grown is not ours until the group has rebalanced.
        covers &= all(topic in self.offsets for topic, count in survey.counts.items() if self.number < count)
        for goal in self._goal, survey if covers else None:
            self._goal = goal
            if goal and self.lag(goal):
                return
            if goal:
                self.stream.set_watermark(goal.at)
                self.stream.end_rebuilding()
        self._goal = None
