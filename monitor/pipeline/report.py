"""What a model looks like at one moment. Every output reads this, so they all agree."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.alerts.judge import Breach, Verdict, judge
from monitor.columns import Floats
from monitor.metrics.measure import Measured, measure, samples
from monitor.pipeline.plan import Plan
from monitor.windows.reading import Reading, merge_readings
from monitor.windows.segments import Segment


@dataclass(frozen=True)
class Report:
    plan: Plan
    at: float
    reading: Reading
    samples: dict[str, Floats]  # by window, then group
    measured: list[Measured]
    verdicts: list[Verdict]
    counts: dict[str, int]
    times: dict[str, float]

    @property
    def segments(self) -> list[Segment]:
        return self.reading.segments


def assess(
    plan: Plan,
    readings: Sequence[Reading],
    counts: dict[str, int],
    times: dict[str, float],
    breaches: set[Breach],
    now: float,
) -> Report:
    """`readings` has one from each stream; `breaches` are those of the last report."""
    reading = merge_readings(plan.layout.summaries, readings)
    sizes = {window: samples(reading, window) for window in reading.windows}
    measured = [measure(choice, reading, window) for choice in plan.choices for window in reading.windows]
    return Report(plan, now, reading, sizes, measured, judge(plan.alerts, reading, breaches), counts, times)
