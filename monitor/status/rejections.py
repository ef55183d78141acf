"""The rows and requests that a model has not taken in, as the pages list them."""

from typing import Any

from monitor.pipeline.rejections import Rejection, Rejections

_ELSEWHERE = "{}; the replicas' own pages have the causes"


def rejected_rows(rejections: Rejections) -> list[dict[str, Any]]:
    """By cause, the most frequent first. A merger knows only its replicas' totals by reason."""
    totals = rejections.by_reason.copy().most_common()
    causes = rejections.rows or [Rejection(None, reason, _ELSEWHERE.format(reason), count) for reason, count in totals]
    return [
        {
            "field": cause.field,
            "reason": cause.reason,
            "error": cause.examples[0].error if cause.examples else cause.wording,
            "rows": cause.count,
            "at": cause.at or None,
            "examples": [example._asdict() for example in cause.examples],
        }
        for cause in causes
    ]


def refused_requests(rejections: Rejections) -> list[dict[str, Any]]:
    return [
        {"status": int(cause.reason), "error": cause.wording, "requests": cause.count, "at": cause.at}
        for cause in rejections.requests
    ]
