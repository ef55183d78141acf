"""A model's report as Prometheus series."""

from monitor.columns import Floats
from monitor.export.counters import COUNTERS, GAUGES, TIMES
from monitor.export.delays import add_delays
from monitor.export.drift import add_drift
from monitor.export.families import Families
from monitor.export.verdicts import add_verdicts
from monitor.metrics.measure import Measured
from monitor.metrics.registry import Breakdown
from monitor.pipeline.report import Report
from monitor.windows.segments import ALL, Segment


def series_name(metric: str, segment: Segment = ALL) -> str:
    """Segments have their own names, so that no total hides among the slices."""
    return f"model_{metric}" if segment == ALL else f"model_segment_{metric}"


def segment_labels(segment: Segment) -> dict[str, str]:
    return {} if segment == ALL else {"field": segment.field, "segment": segment.value}


def add_report(families: Families, report: Report) -> None:
    model = {"model": report.plan.name}
    for window, samples in report.samples.items():
        _add_groups(families, report, "samples", "Pairs in the window.", samples, model | {"window": window})
    for measured in report.measured:
        _add_measured(families, report, measured)
    add_verdicts(families, report)
    add_drift(families, report)
    for name, failures in {one.metric.name: one.metric.failures for one in report.plan.metrics}.items():
        if failures:
            help = "Calls of a user's own metric that raised or returned nonsense."
            families.add("model_metric_failures_total", help, failures(), model | {"metric": name})
    for key, series in (COUNTERS | GAUGES).items():
        families.add(*series, report.counts.get(key, 0), model)
    add_delays(families, report.counts, model)
    for key, series in TIMES.items():
        families.add(*series, report.times.get(key, float("nan")), model)


def _add_measured(families: Families, report: Report, measured: Measured) -> None:
    metric, value = measured.configured.metric, measured.value
    window = {"model": report.plan.name, "window": measured.window}
    labels = window | measured.configured.labels
    if isinstance(value, Breakdown):
        for row, (group, number) in enumerate(zip(value.group.tolist(), value.value.tolist(), strict=True)):
            segment, own = report.segments[group], {name: texts[row] for name, texts in value.labels.items()}
            families.add(series_name(metric.name, segment), metric.help, number, labels | segment_labels(segment) | own)
    else:
        # One class's series may be part of the whole set already.
        if not any(one.metric.name == metric.name and one.metric.labels for one in report.plan.metrics):
            _add_groups(families, report, metric.name, metric.help, value, labels)
        name = series_name(metric.name)
        for end, bound in zip(("lower", "upper"), report.interval(measured), strict=True):
            families.add(f"{name}_{end}", f"The {end} end of the 95% interval of {name}.", bound, labels)
        help = f"What {metric.name} was in the baseline."
        _add_groups(families, report, f"{metric.name}_baseline", help, report.baseline(measured), labels)
        help = f"What {metric.name} should come to, from predictions without their outcomes."
        families.add(f"{name}_estimated", help, report.estimate(measured), labels)
    if metric.excludes or measured.excluded[0]:
        help = "Pairs in the window that a guard left out of the metric."
        families.add("model_excluded_samples", help, measured.excluded[0], labels | {"metric": metric.name})


def _add_groups(
    families: Families, report: Report, name: str, help: str, values: Floats, labels: dict[str, str]
) -> None:
    for segment, value in zip(report.segments, values.tolist(), strict=True):
        families.add(series_name(name, segment), help, value, labels | segment_labels(segment))
