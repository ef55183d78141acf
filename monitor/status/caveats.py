"""What a model's figures leave out, under `censored` and `settle`."""

import math
from datetime import datetime

from monitor.config.values import DAY
from monitor.config.windows import TimeWindow
from monitor.pipeline.plan import Plan
from monitor.status.numbers import duration, title
from monitor.status.scope import Scope


def caveats(plan: Plan) -> list[str]:
    """Sentences that go with any figure of this model."""
    config = plan.config
    sentences = []
    if config.fields.censored:
        hidden = f"Predictions marked {config.fields.censored!r} hide their outcomes"
        unknown = f" These cannot be known: {', '.join(map(title, plan.unknowable))}." if plan.unknowable else ""
        sentences.append(f"{hidden}, so the figures describe only those whose outcome could be seen.{unknown}")
    if config.settle and config.window_by != "prediction":
        wait = duration(config.settle)
        dating = f"A pair is dated when it settles, so each date stands for the predictions of {wait} before."
        sentences.append(plan.task.nouns.put_into(dating))
    return sentences


def predicted_between(scope: Scope) -> tuple[float, float] | None:
    """Under `settle`: when the first and the last prediction of a window were made."""
    report = scope.report
    config = report.plan.config
    if not config.settle or not report.samples[scope.window][0]:
        return None
    times = scope.pairs.get("prediction_time", ())
    first = float(min(times, default=math.inf))
    last = float(max(times, default=-math.inf))
    window = next((one for one in report.plan.layout.windows if one.label == scope.window), None)
    if isinstance(window, TimeWindow) and len(times) < 0.95 * report.samples[scope.window][0]:
        # The sample has only the newest pairs, so the window's own span tells the rest.
        end = report.at - window.lag - (0 if config.window_by == "prediction" else config.settle)
        first = min(first, end - window.length)
        last = last if len(times) else min(end, report.at - config.settle)
    return (first, last) if first <= last else None


def about_days(plan: Plan, first: float, last: float) -> str:
    """Says which predictions some figures describe."""
    settle = plan.config.settle or 0
    pattern = "%Y-%m-%d" if settle >= 2 * DAY else "%Y-%m-%d %H:%M %Z"
    start, end = (datetime.fromtimestamp(moment, plan.zone).strftime(pattern) for moment in (first, last))
    days = f"of {start}" if start == end else f"from {start} to {end}"
    figures = plan.task.nouns.put_into("Figures that need outcomes describe the predictions")
    return f"{figures} {days}. Each takes {duration(settle)} to settle."
