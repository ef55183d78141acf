"""Shows ids of both sides when outcomes find no prediction. How they differ is then mostly plain to see."""

from monitor.pipeline.rejections import Rejections
from monitor.pipeline.report import Report

_SHOWN_CHARACTERS = 80


def _none_paired(report: Report) -> bool:
    """Whether both predictions and outcomes have come, and no outcome has found its prediction."""
    counts = report.counts
    unmatched = counts.get("expired_outcomes", 0)
    # Under `settle`, an outcome that has found its prediction waits too, but for no longer than that.
    if report.at >= report.times.get("first_outcome", 0.0) + (report.plan.config.settle or 0.0):
        unmatched += counts.get("pending_outcomes", 0)
    matched = counts.get("pairs", 0) - counts.get("defaulted", 0)
    if counts.get("defaulted"):
        matched += counts.get("corrections", 0)  # of a default
    return bool(unmatched and counts.get("predictions") and not matched)


def compare_ids(rejections: Rejections) -> str:
    """A sentence, or nothing unless both sides have sent an id since the start."""
    sides = [rejections.lone_ids.get(kind) for kind in ("predictions", "outcomes")]
    if not all(sides):
        return ""
    predictions, outcomes = (", ".join(repr(id[:_SHOWN_CHARACTERS]) for id in ids or ()) for ids in sides)
    return f"Predictions have ids such as {predictions}, and outcomes such as {outcomes}."


def unpaired_warning(report: Report, rejections: Rejections) -> str | None:
    if not _none_paired(report):
        return None
    advice = "They pair if their ids are equal and they come within `max_delay` of each other."
    return " ".join(filter(None, ["No outcome has found its prediction.", compare_ids(rejections), advice]))
