"""What a replay's page needs of its store, read before that is deleted."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from monitor.decode.times import read_moment
from monitor.health.blind import MAX_REJECTED_SHARE
from monitor.health.observation import Observation
from monitor.history.calendar import By
from monitor.pipeline.model import Model
from monitor.pipeline.open_stores import without_pauses
from monitor.replay.loading import Contents
from monitor.status.describe import Status, describe, lead_window
from monitor.status.examples import examples
from monitor.status.period_report import PeriodReport, read_period_report
from monitor.status.view import View

# The counts whose shares say that pairs were lost. Pairs that are too old for a window are no loss in a replay.
_JUDGED_COUNTS = ("pairs", "leaks", "outcomes", "pending_outcomes", "expired_outcomes")


class PageParts(NamedTuple):
    title: str
    since: float
    period: PeriodReport
    status: Status


def page_parts(model: Model, contents: Contents, paths: Sequence[Path], since: str | None, by: By | None) -> PageParts:
    report = model.report
    start = read_moment("--since", since, model.plan.zone, report.at) if since else -math.inf
    period = without_pauses(read_period_report(model, start, by, report.at))
    rows = model.stream.accepted + contents.rejected
    notices = []
    if contents.rejected > MAX_REJECTED_SHARE * rows:
        notices.append(f"{contents.rejected / rows:.0%} of the rows were rejected: {contents.rejected:,} of {rows:,}.")
    counts = Counter({name: report.counts.get(name, 0) for name in _JUDGED_COUNTS})
    seen = Observation(report, now=report.at, started_at=report.at, recent=counts, notices=notices)
    view = View(window=lead_window(report))
    status = describe(report, None, examples(model, report.at), contents.rejections, seen, view=view)
    title = f"Replay of {', '.join(path.name for path in paths)}"
    return PageParts(title, period.start if since else start, period, status)
