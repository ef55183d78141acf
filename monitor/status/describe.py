"""A model as the status page and its JSON endpoint give it."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from monitor.export.blind import RECENT
from monitor.export.counters import COUNTERS, GAUGES
from monitor.pipeline.model import Rejection
from monitor.pipeline.report import Report
from monitor.status import verdicts
from monitor.status.advisor import Advisor
from monitor.status.examples import Examples
from monitor.status.history import History
from monitor.status.numbers import defined
from monitor.status.windows import describe_window

Status = dict[str, Any]

_STATES = ("alerting", "warning", "healthy", "unjudged", "waiting")


def describe(
    report: Report,
    history: History | None = None,
    examples: Examples | None = None,
    rejections: Iterable[Rejection] = (),
    notices: Iterable[str] = (),
    advisor: Advisor | None = None,
) -> Status:
    """`notices` are sentences about trouble that the report cannot know of."""
    history = history or History()
    times, lines = history.read(report)
    alerts = verdicts.alerts(report, history)
    warnings = [*notices, *verdicts.blind_spots(report, history.growth(RECENT))]
    state, summary = verdicts.state(report, alerts, warnings)
    pairs = examples.sample.pairs if examples else {}
    windows = [describe_window(report, label, lines, pairs) for label in report.samples]
    return {
        "model": report.plan.name,
        "task": report.plan.config.task,
        "at": report.at,
        "state": state,
        "summary": summary,
        "warnings": warnings,
        "alerts": alerts,
        "baseline": {"ready": report.baseline_ready, "samples": report.baseline_samples},
        "change": {"at": defined(change.at), "text": change.text}
        if (change := report.change) and change.count
        else None,
        "counts": {key: report.counts.get(key, 0) for key in COUNTERS | GAUGES},
        "last_prediction": report.times.get("last_prediction"),
        "last_outcome": report.times.get("last_outcome"),
        "times": [round(time, 1) for time in times],
        "windows": windows,
        "lead_window": _lead_window(report),
        "advice": (advisor or Advisor()).advice(report, examples.sample) if examples else None,
        "largest_errors": examples.largest_errors if examples else None,
        "rejections": _causes(list(rejections)),
    }


def urgency(status: Status) -> int:
    return _STATES.index(status["state"])


def _causes(rejections: list[Rejection]) -> list[Status]:
    """The newest first, each cause once."""
    rows, latest = Counter(one.problem for one in reversed(rejections)), {problem: at for at, problem in rejections}
    return [
        {"field": one.field, "reason": one.reason, "error": one.error, "rows": count, "at": latest[one]}
        for one, count in rows.items()
    ]


def _lead_window(report: Report) -> str:
    """The first with a breach, or else with pairs."""
    breached = {verdict.window for verdict in report.verdicts if verdict.breached}
    return max(report.samples, key=lambda label: (label in breached, report.samples[label][0] > 0))
