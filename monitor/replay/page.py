"""A replay's result as one HTML page."""

import math

from monitor.replay.run import Result
from monitor.replay.summary import describe_firing
from monitor.replay.tables import how_often_checked
from monitor.status.page import ReportSection, render_report


def as_html(result: Result) -> str:
    """It lists every alert that the terminal and `--json` do, from the start of its period on."""
    parts = result.page
    assert parts
    fired = [one for one in result.fired if (one.resolved_at or math.inf) >= parts.since]
    replayed = {
        "accepted": result.accepted,
        "fired": [describe_firing(one, result.report, lambda moment: moment) for one in fired],
        "pending": [describe_firing(one, result.report, lambda moment: moment) for one in result.pending],
        "checked": " ".join(how_often_checked(result)),
    }
    return render_report(parts.title, [ReportSection(parts.period, parts.status, replayed)], is_daemon=False)
