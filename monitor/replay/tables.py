"""A replay's result as text for a terminal."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from monitor.config.values import DAY, HOUR, MINUTE
from monitor.decode.files.chunk import describe_rejection
from monitor.replay.comparisons import comparison_lines
from monitor.replay.run import Result
from monitor.replay.summary import summarise
from monitor.replay.whole import WHOLE
from monitor.status.caveats import caveats
from monitor.terminal import printable, table_lines

# Each part fits on a screen; `--json` has the rest.
MOST_ROWS = 20
SEGMENT_METRICS = 5
LISTED_ERRORS = 10

_COUNTS = {
    "pending_predictions": "predictions still wait for their outcome, or to settle",
    "pending_outcomes": "outcomes found no prediction",
    "expired_predictions": "predictions got no outcome within `max_delay`",
    "expired_outcomes": "outcomes found no prediction within `max_delay`",
    "duplicates": "predictions or outcomes repeat earlier ones, and count once",
    "conflicts": "predictions were left out: their id had another, and they have no time of their own",
    "corrections": "outcomes corrected earlier ones",
    "withdrawn": "of the pairs were undone, since their outcome belonged to another prediction of their id",
    "stale": "outcomes were older than their id's present one",
    "excess": "events were left out, because their id has too many",
    "defaulted": "predictions took the `default_outcome`",
    "censored": "predictions are censored",
    "leaks": "outcomes are stamped before their predictions, which may be leakage",
}


def as_text(result: Result) -> str:
    summary = summarise(result)
    parts = [overview(result, summary), _metrics("", summary["metrics"])]
    if summary["estimated"] and "pending_predictions" in summary["counts"]:
        parts.append(_metrics("estimated without outcomes", summary["estimated"]))
    parts += [_segments(field, segments) for field, segments in summary["segments"].items()]
    parts += [
        _periods(result),
        comparison_lines(summary["comparisons"]),
        _incidents(summary),
        _alerts(result, summary),
        rejections(result),
    ]
    paragraphs = ["\n".join(map(printable, lines)) for lines in parts]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def overview(result: Result, summary: dict[str, Any]) -> Iterator[str]:
    plan = result.report.plan
    reword = plan.task.nouns.put_into
    counts = summary["counts"]
    rows = f"{result.accepted:,} rows accepted, {summary['rejected']:,} rejected, {counts.get('pairs', 0):,} pairs"
    yield f"{plan.name} ({plan.config.task}): {reword(rows)}"
    if result.period:
        start, end = summary["period"]
        yield f"From {_short(start)} to {_short(end)} UTC. The windows are as they stood at the end."
        if result.untimed:
            yield f"{result.untimed:,} rows have no time. Each took that of another with its id, or else came last."
    elif result.accepted:
        yield f"No row has a {plan.config.fields.timestamp!r}, so all count as one moment."
    if plan.config.fields.weight in result.contents.columns:
        yield f"Pairs are weighted by {plan.config.fields.weight!r}."
    yield from (f"{counts[name]:,} {reword(meaning)}." for name, meaning in _COUNTS.items() if name in counts)
    yield from caveats(plan)
    yield from summary["warnings"]


def _metrics(title: str, windows: dict[str, dict[str, float]]) -> Iterator[str]:
    labels = sorted(windows, key=lambda label: label != WHOLE)
    keys = dict.fromkeys(key for label in labels for key in windows[label])
    rows = [[key, *(_number(windows[label].get(key)) for label in labels)] for key in keys]
    yield from table_lines([title, *labels], rows)


def _segments(field: str, segments: dict[str, dict[str, float]]) -> Iterator[str]:
    keys = list(dict.fromkeys(key for values in segments.values() for key in values))[: 1 + SEGMENT_METRICS]
    largest = sorted(segments, key=lambda name: -segments[name]["samples"])[:MOST_ROWS]
    rows = [[name, *(_number(segments[name].get(key)) for key in keys)] for name in segments if name in largest]
    yield from table_lines([f"{WHOLE}, by {field}", *keys], rows)
    if len(segments) > MOST_ROWS:
        yield f"... and {len(segments) - MOST_ROWS:,} more; --json lists all"


def _periods(result: Result) -> Iterator[str]:
    periods = result.periods or []
    zone = result.report.plan.zone
    keys = list(dict.fromkeys(key for period in periods for key in period.metrics))[:SEGMENT_METRICS]
    rows = []
    for period in periods:
        start = datetime.fromtimestamp(period.start, zone)
        label = f"{start:%Y-%m-%d %H:%M}" if period.end - period.start <= HOUR else f"{start:%Y-%m-%d}"
        rows.append([label, _number(period.samples), *(_number(period.metrics.get(key)) for key in keys)])
    if rows:
        yield from table_lines([f"from ({zone})", "samples", *keys], rows)


def _incidents(summary: dict[str, Any]) -> Iterator[str]:
    incidents = summary["incidents"][::-1]
    if incidents:
        yield f"Incidents: {len(incidents)}"
    yield from _spans([(one["opened_at"], one["closed_at"], one["text"]) for one in incidents])


def _spans(spans: list[tuple[str, str | None, str]]) -> Iterator[str]:
    """A line for each: its start, its end if it has one, and its text."""
    for start, end, text in spans[:MOST_ROWS]:
        until = _short(end) if end else "the end"
        yield f"  {_short(start)} to {until:19}  {text}"
    if len(spans) > MOST_ROWS:
        yield f"  ... and {len(spans) - MOST_ROWS:,} more; --json lists all"


def _alerts(result: Result, summary: dict[str, Any]) -> Iterator[str]:
    if not result.report.plan.alerts:
        yield "The model has no alerts."
        return
    fired = summary["alerts"]
    pending = summary["pending_alerts"]
    yield f"Alerts that would have fired: {len(fired) or 'none'}"
    yield from _spans([(one["fired_at"], one["resolved_at"], f"{one['name']}: {one['text']}") for one in fired])
    if pending:
        yield "Breached at the end, but not yet for their `for`:"
        yield from (f"  {alert['name']}: {alert['text']}" for alert in pending[:MOST_ROWS])
    yield from how_often_checked(result)


def how_often_checked(result: Result) -> Iterator[str]:
    gap = (result.period[1] - result.period[0]) / result.evaluations if result.period else 0.0
    on_windows = [alert for alert in result.report.plan.alerts if not alert.is_detected]
    if on_windows and gap > 2 * MINUTE and not result.every:
        which = "Alerts on windows" if any(alert.pages for alert in on_windows) else "Alerts of severity `info`"
        yield f"{which} were checked about every {_roughly(gap)}. For their exact times, add --every 1m."


def rejections(result: Result) -> Iterator[str]:
    listed = result.contents.first_rejected[:LISTED_ERRORS]
    yield from (describe_rejection(path, line, problem.field, problem.error) for path, line, problem in listed)
    more = result.contents.rejected - len(listed)
    if more:
        by_reason = result.contents.rejections.by_reason
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in by_reason.most_common())
        yield f"... and {more:,} more rejected rows (in all: {reasons})"


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if isinstance(value, int) or 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def _short(moment: str) -> str:
    """An ISO time without its letters."""
    return moment.replace("T", " ").removesuffix("Z")


def _roughly(seconds: float) -> str:
    if seconds >= 2 * DAY:
        return f"{seconds / DAY:.0f}d"
    if seconds >= 2 * HOUR:
        return f"{seconds / HOUR:.0f}h"
    return f"{max(seconds / MINUTE, 1):.0f}m"
