"""A model's report as Prometheus samples."""

import math

from monitor import series
from monitor.columns import Floats, Rows, take
from monitor.export.comparisons import add_comparisons
from monitor.export.families import Families, Labels, label_column
from monitor.join.delays import DELAY_BOUNDS, delay_key, total_delay
from monitor.metrics.measure import Measured
from monitor.metrics.registry import Breakdown
from monitor.pipeline.report import Report
from monitor.series import Series, by_segment, companion
from monitor.windows.segments import ALL, Segment


def add_report(families: Families, report: Report) -> None:
    """A report is written once, however often it is scraped."""
    if Families not in report.memo:
        report.memo[Families] = _written(report)
    families.add_all(report.memo[Families])
    for metric in {one.metric.name: one.metric for one in report.plan.metrics}.values():
        if metric.failures:
            families.add(series.METRIC_FAILURES, metric.failures(), {"model": report.plan.name, "metric": metric.name})


def _written(report: Report) -> Families:
    families = Families()
    model = {"model": report.plan.name}
    for window, samples in report.samples.items():
        _add_groups(families, report, series.SAMPLES, samples, model | {"window": window})
    for measured in report.measured:
        _add_measured(families, report, measured, model | {"window": measured.window} | measured.configured.labels)
    _add_verdicts(families, report, model)
    add_comparisons(families, report)
    _add_drift(families, report, model)
    _add_join(families, report, model)
    return families


def _add_measured(families: Families, report: Report, measured: Measured, labels: Labels) -> None:
    metric = measured.configured.metric
    own = series.of_metric(metric.name, metric.help)
    if isinstance(measured.value, Breakdown):
        _add_breakdown(families, report, own, measured.value, labels)
    else:
        # A metric of one class is left out where the series of all classes, which hold it, are exported too.
        if not any(one.metric.name == metric.name and one.metric.labels for one in report.plan.metrics):
            _add_groups(families, report, own, measured.value, labels)
        lower, upper = report.interval(measured)
        families.add(companion(own, "lower"), lower, labels)
        families.add(companion(own, "upper"), upper, labels)
        _add_groups(families, report, companion(own, "baseline"), report.baseline(measured), labels)
        families.add(companion(own, "estimated"), report.estimate(measured), labels)
    if metric.excludes or measured.excluded[0]:
        families.add(series.EXCLUDED_SAMPLES, measured.excluded[0], labels | {"metric": metric.name})


def _add_groups(families: Families, report: Report, overall: Series, values: Floats, labels: Labels) -> None:
    """Adds a value for all pairs, and one for each segment."""
    families.add(overall, values[0], labels)
    families.add_many(by_segment(overall), values[1:], labels, take(_segment_columns(report), slice(1, None)))


def _add_breakdown(families: Families, report: Report, overall: Series, found: Breakdown, labels: Labels) -> None:
    classes = {name: label_column(texts) for name, texts in found.labels.items()}
    of_all = found.group == 0
    families.add_many(overall, found.value[of_all], labels, take(classes, of_all))
    varying = take(classes | take(_segment_columns(report), found.group), ~of_all)
    families.add_many(by_segment(overall), found.value[~of_all], labels, varying)


def _segment_columns(report: Report) -> Rows:
    """The labels of each group."""
    if Segment not in report.memo:
        report.memo[Segment] = {
            "field": label_column(segment.field for segment in report.segments),
            "segment": label_column(segment.value for segment in report.segments),
        }
    columns: Rows = report.memo[Segment]
    return columns


def _segment_labels(segment: Segment) -> Labels:
    return {} if segment == ALL else {"field": segment.field, "segment": segment.value}


def _add_verdicts(families: Families, report: Report, model: Labels) -> None:
    families.add(series.INCIDENT_OPEN, report.is_in_incident, model)
    incident = report.open_incident
    if report.is_in_incident and incident and incident.causes:
        families.add(series.INCIDENT_CAUSE, 1, model | {"text": incident.causes[0].text})
    for incident in report.incidents[:1]:
        families.add(series.INCIDENT_OPENED, math.floor(incident.opened_at), model)
    for verdict in report.verdicts:
        labels = model | {"alert": verdict.alert.name}
        if verdict.alert.spec.per_segment or verdict.alert.is_detected:
            labels |= _segment_labels(verdict.segment)
        if verdict.feature:
            labels["feature"] = verdict.feature
        families.add(series.ALERT_BREACHED, verdict.breached, labels)
        families.add(series.ALERT_EVALUABLE, verdict.evaluable, labels)
        families.add(series.ALERT_VALUE, verdict.value, labels)
        families.add(series.ALERT_BASELINE, verdict.baseline, labels)
        families.add(series.ALERT_SAMPLES, verdict.support, labels)


def _add_drift(families: Families, report: Report, model: Labels) -> None:
    families.add(series.BASELINE_READY, report.baseline_ready, model)
    families.add(series.BASELINE_SAMPLES, report.baseline_samples, model)
    for drift in report.drift:
        labels = model | {"window": drift.window}
        if drift.feature:
            labels["feature"] = drift.feature
            families.add(series.FEATURE_PSI, drift.psi, labels)
            families.add(series.FEATURE_MISSING, drift.missing, labels)
        else:
            families.add(series.PREDICTION_PSI, drift.psi, labels)
            families.add(series.PREDICTION_SAMPLES, drift.samples, labels)
    for one in report.of_predictions:
        own = series.of_metric(one.configured.key, one.configured.metric.help)
        families.add(own, one.value, model | {"window": one.window})
        families.add(companion(own, "baseline"), one.baseline, model | {"window": one.window})
    change = report.change
    if change:
        labels = model | {"signal": change.signal}
        families.add(series.DRIFT_CHANGES, change.count, labels)
        families.add(series.DRIFT_LAST_CHANGE, change.at, labels)
        families.add(series.DRIFT_LEVEL, change.level, labels)
        families.add(series.DRIFT_DIRECTION, change.direction, labels)


def _add_join(families: Families, report: Report, model: Labels) -> None:
    for key, count in (series.COUNTERS | series.GAUGES).items():
        families.add(count, report.counts.get(key, 0), model)
    for key, time in series.TIMES.items():
        families.add(time, report.times.get(key), model)
    within = {bound: report.counts.get(delay_key(bound), 0) for bound in (*DELAY_BOUNDS, math.inf)}
    families.add_histogram(series.OUTCOME_DELAY, within, total_delay(report.counts), model)
