"""A replay's comparisons as text for a terminal."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from monitor.terminal import table_lines

MOST_ROWS = 30


def comparison_lines(comparisons: list[dict[str, Any]]) -> Iterator[str]:
    """A table for each compared field, from the `comparisons` of `--json`."""
    for (field, against), some in groupby(comparisons[:MOST_ROWS], lambda one: (one["field"], one["against"])):
        head = [f"{field} against {against}", "metric", "difference", "95% interval", "matches", "verdict"]
        yield from table_lines(head, [_row(one) for one in some])
    if len(comparisons) > MOST_ROWS:
        yield f"... and {len(comparisons) - MOST_ROWS:,} more; --json lists all"


def _row(one: dict[str, Any]) -> list[str]:
    difference = "-" if one["difference"] is None else f"{one['difference']:+.4g}"
    interval = "-" if one["lower"] is None else f"{one['lower']:+.4g} to {one['upper']:+.4g}"
    verdict = one["verdict"].replace("_", " ")
    return [one["segment"], one["metric"], difference, interval, f"{one['samples']:,}", verdict]
