"""The demo's view in the terminal."""

import math
from collections.abc import Iterable

from rich import box
from rich.table import Table
from rich.text import Text

from monitor.metrics.registry import Breakdown
from monitor.pipeline.report import Report


def table(reports: Iterable[Report], seconds: float) -> Table:
    shown = Table("model", "pairs", "last 1,000 pairs", "alerts", box=box.SIMPLE_HEAD, caption=f"after {seconds:.0f} s")
    for report in reports:
        values = [
            f"{measured.configured.key} {measured.value[0]:.3g}"
            for measured in report.measured
            if measured.window == "last_1000" and measured.configured.key in report.plan.task.main_metrics
            if not isinstance(measured.value, Breakdown) and not math.isnan(measured.value[0])
        ]
        shown.add_row(report.plan.name, f"{report.counts.get('pairs', 0):,}", "  ".join(values), _verdict(report))
    return shown


def _verdict(report: Report) -> Text:
    breached = dict.fromkeys(
        verdict.alert.name for verdict in report.verdicts if verdict.breached and verdict.alert.pages
    )
    if breached:
        return Text(", ".join(breached), "bold red")
    return Text("ok", "green") if any(verdict.evaluable for verdict in report.verdicts) else Text("learning", "dim")
