"""The settings that give a model's aggregates their meaning, by which a merger tells whether it can pool them."""

from typing import Self

import msgspec

from monitor.pipeline.plan import Plan


class AggregateSchema(msgspec.Struct, frozen=True, kw_only=True):
    task: str
    scores: str
    classes: tuple[str, ...]  # in order, since a table holds a class as its position
    clock: str  # the column that places a pair in a time window
    slicings: frozenset[tuple[str, ...]]
    baseline_from_file: bool  # one from a file is the same everywhere and counts once; learned ones are pooled
    windows: frozenset[str]  # by label
    accumulators: frozenset[str]  # by name, which spells out every setting that one depends on

    @classmethod
    def of(cls, plan: Plan) -> Self:
        return cls(
            task=plan.config.task,
            scores=plan.config.scores,
            classes=plan.config.classes or (),
            clock=plan.layout.clock,
            slicings=frozenset(plan.layout.slicings),
            baseline_from_file=plan.config.baseline.file is not None,
            windows=frozenset(window.label for window in plan.layout.windows),
            accumulators=frozenset(accumulator.name for accumulator in plan.layout.accumulators),
        )

    def mismatch(self, replica: Self) -> str | None:
        """Why a merger with this schema cannot pool the replica's aggregates, or None if it can.

        A replica may have further windows and metrics, so that a config which adds some can be rolled out.
        """
        settings = {
            "task": self.task == replica.task,
            "scores": self.scores == replica.scores,
            "classes": self.classes == replica.classes,
            "window_by": self.clock == replica.clock,
            "segments": self.slicings == replica.slicings,
            "baseline": self.baseline_from_file == replica.baseline_from_file,
        }
        for key, is_same in settings.items():
            if not is_same:
                return f"its config differs in `{key}`"
        lacking = self.windows - replica.windows
        if lacking:
            return f"it lacks the window {min(lacking)}"
        if self.accumulators - replica.accumulators:
            return "it lacks a metric, or has one with other settings"
        return None
