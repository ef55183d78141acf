"""A window's segments as a table: searched, sorted, and cut into pages."""

import math
from typing import Any

import numpy as np

from monitor.columns import Floats, Ints, Mask
from monitor.metrics.measure import Measured
from monitor.metrics.registry import Breakdown
from monitor.pipeline.report import Report
from monitor.status.numbers import defined
from monitor.status.view import View
from monitor.windows.segments import Segment, natural_order

PAGE_SIZE = 200
THIN = 30  # pairs, as in an alert's default `min_samples`. A segment with fewer is too noisy to be called the worst


def segment_table(
    report: Report, plain: list[Measured], lead: Measured, breached_since: dict[Segment, float], view: View
) -> dict[str, Any]:
    """`plain` are the window's metrics that have one value a segment, and `lead` the one that ranks them."""
    samples = report.samples[lead.window]
    since = np.array([breached_since.get(segment, np.nan) for segment in report.segments])
    breached = ~np.isnan(since)
    thin = (lead.support < THIN) | np.isnan(values_of(lead))
    columns = {one.configured.key: values_of(one) for one in plain}

    order = _worst_first(lead, thin, breached)
    order = order[(order > 0) & ((samples > 0) | breached)[order]]
    found = _sorted(
        _matching(report, order, view.search), view.sort, report, columns | {"pairs": samples, "since": since}
    )
    pages = max(1, math.ceil(len(found) / PAGE_SIZE))
    page = min(view.page, pages)
    baselines = report.baseline(lead)
    rows = [
        {
            "field": report.segments[group].field,
            "segment": report.segments[group].value,
            "samples": int(samples[group]),
            "breached": bool(breached[group]),
            "since": defined(since[group]),
            "thin": bool(thin[group]),
            "baseline": defined(baselines[group]),
            "values": {key: defined(values[group]) for key, values in columns.items()},
        }
        for group in found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE].tolist()
    ]
    return {"segments": rows, "segments_total": len(order), "segments_found": len(found), "page": page, "pages": pages}


def values_of(measured: Measured) -> Floats:
    assert not isinstance(measured.value, Breakdown)
    return measured.value


def _worst_first(lead: Measured, thin: Mask, breached: Mask) -> Ints:
    """The groups: those in breach, then the others from the worst, and last those with too few pairs to tell."""
    metric = lead.configured.metric
    merit = values_of(lead) if metric.better == "none" else -metric.badness(values_of(lead))
    return np.lexsort((merit, thin, ~breached))


def _matching(report: Report, groups: Ints, search: str) -> Ints:
    """Those whose field and value hold every word of the search, in either case."""
    words = search.casefold().split()
    if not words:
        return groups
    names = (" ".join(report.segments[group]).casefold() for group in groups.tolist())
    found: Ints = groups[np.array([all(word in name for word in words) for name in names], bool)]
    return found


def _sorted(groups: Ints, sort: str, report: Report, columns: dict[str, Floats]) -> Ints:
    """Undefined values come last either way. Without a column to sort by, the order stays."""
    name = sort.removeprefix("-")
    is_descending = sort != name
    if name == "segment":
        ordered = sorted(groups.tolist(), key=lambda one: natural_order(*report.segments[one]), reverse=is_descending)
        return np.array(ordered, np.int64)
    if name not in columns:
        return groups
    values = columns[name][groups]
    return groups[np.argsort(-values if is_descending else values, kind="stable")]
