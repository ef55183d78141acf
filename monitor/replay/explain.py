"""Explains the last part of some files. They are replayed first, to learn which earlier times were incidents."""

from collections.abc import Sequence
from pathlib import Path

from monitor.causes.explanation import Explanation
from monitor.decode.times import read_moment
from monitor.errors import UserError
from monitor.pipeline.evidence import Span, default_span
from monitor.pipeline.explaining import explanation_of
from monitor.pipeline.plan import Plan
from monitor.replay.loading import Contents
from monitor.replay.player import Player
from monitor.replay.run import loaded
from monitor.terminal import ShowProgress


def explain_files(
    plan: Plan, paths: Sequence[Path], now: float, progress: ShowProgress, since: str | None
) -> tuple[Explanation, Contents]:
    """`now` is the real time. A duration in `since` counts back from the last event."""
    with loaded(plan, paths, now, progress, keep_ids=False, needs_outcomes=False) as (model, timeline, contents):
        if timeline.size == timeline.untimed:
            lacking = f"time in {plan.config.fields.timestamp!r}" if timeline.size else "valid event"
            raise UserError(f"{', '.join(map(str, paths))}: no row has a {lacking}, so there is no before and after")
        Player(model, timeline, None, is_for_explanation=True).play(progress)
        end = timeline.end
        span = default_span(model, end) if since is None else Span(read_moment("--since", since, plan.zone, end))
        return explanation_of(model, span, end), contents
