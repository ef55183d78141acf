"""The scheduled report: a few lines on each model, with the whole page attached."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from monitor.notify.messages import Message, plain_message
from monitor.status.describe import urgency
from monitor.status.numbers import iso, number, title
from monitor.status.page import ReportSection, render_report

MOST_METRICS = 3


def report_message(sections: Sequence[ReportSection], since: float, root: str, now: float) -> Message:
    """The most urgent model comes first, so that a service which cuts the text keeps it."""
    sections = sorted(sections, key=lambda section: urgency(section.status))
    names = [section.period.plan.name for section in sections]
    heading = f"Report on {', '.join(names) if len(names) < 4 else f'{len(names)} models'}"
    earliest = min(since, *(section.period.start for section in sections))  # figures are for whole hours or days
    start = datetime.fromtimestamp(earliest, sections[0].period.plan.zone)
    lines = [f"Since {start:%Y-%m-%d %H:%M %Z}:", *map(_line, sections)]
    query = {"since": iso(since)} | ({"model": names} if len(names) < 4 else {})
    link = f"{root}/report?{urlencode(query, doseq=True)}"
    return plain_message("ModelReport", heading, lines, link, now, render_report(heading, sections, is_daemon=False))


def _line(section: ReportSection) -> str:
    period = section.period
    status = section.status
    noun = period.plan.task.nouns.pair
    figures = f"{period.samples:,} {noun}s{_values(period.metrics)}"
    window = status["windows"][0]
    if not period.samples and window["samples"]:  # a merger keeps no history, and outcomes may be stamped earlier
        in_window = f"{window['samples']:,.0f} {noun}s{_values(window['metrics'])}"
        figures = f"no history for this time; the window {window['window']} has {in_window}"
    incidents = f"{len(period.incidents)} incident{'' if len(period.incidents) == 1 else 's'}"
    return f"{period.plan.name}: {figures}; {incidents}. Now: {status['summary']}"


def _values(metrics: Sequence[dict[str, Any]]) -> str:
    known = [one for one in metrics if one["value"] is not None]
    return "".join(f", {title(one['metric'])} {number(one['value'], one['unit'])}" for one in known[:MOST_METRICS])
