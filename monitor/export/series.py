"""A model's report as Prometheus samples."""

import math

from monitor import series
from monitor.columns import Floats
from monitor.export.comparisons import add_comparisons
from monitor.export.families import Families, Labels, SegmentLabels
from monitor.join.delays import DELAY_BOUNDS, delay_key, total_delay
from monitor.metrics.measure import Measured
from monitor.metrics.registry import Breakdown
from monitor.pipeline.report import Report
from monitor.series import Series, by_segment, companion
from monitor.windows.segments import ALL, Segment


def add_report(families: Families, report: Report) -> None:
    model = {"model": report.plan.name}
    segments = SegmentLabels(report.segments[1:])
    for window, samples in report.samples.items():
        _add_groups(families, segments, series.SAMPLES, samples, model | {"window": window})
    for measured in report.measured:
        labels = model | {"window": measured.window} | measured.configured.labels
        _add_measured(families, report, segments, measured, labels)
    for metric in {one.metric.name: one.metric for one in report.plan.metrics}.values():
        if metric.failures:
            families.add(series.METRIC_FAILURES, metric.failures(), model | {"metric": metric.name})
    _add_verdicts(families, report, model)
    add_comparisons(families, report)
    _add_drift(families, report, model)
    _add_join(families, report, model)


def _add_measured(
    families: Families, report: Report, segments: SegmentLabels, measured: Measured, labels: Labels
) -> None:
    metric = measured.configured.metric
    own = series.of_metric(metric.name, metric.help)
    if isinstance(measured.value, Breakdown):
        _add_breakdown(families, report, own, measured.value, labels)
    else:
        # A metric of one class is left out where the series of all classes, which hold it, are exported too.
        if not any(one.metric.name == metric.name and one.metric.labels for one in report.plan.metrics):
            _add_groups(families, segments, own, measured.value, labels)
        lower, upper = report.interval(measured)
        families.add(companion(own, "lower"), lower, labels)
        families.add(companion(own, "upper"), upper, labels)
        _add_groups(families, segments, companion(own, "baseline"), report.baseline(measured), labels)
        families.add(companion(own, "estimated"), report.estimate(measured), labels)
    if metric.excludes or measured.excluded[0]:
        families.add(series.EXCLUDED_SAMPLES, measured.excluded[0], labels | {"metric": metric.name})


def _add_groups(families: Families, segments: SegmentLabels, overall: Series, values: Floats, labels: Labels) -> None:
    """Adds a value for all pairs, and one for each segment."""
    families.add(overall, values[0], labels)
    families.add_segments(by_segment(overall), values[1:], labels, segments)


def _add_breakdown(families: Families, report: Report, overall: Series, found: Breakdown, labels: Labels) -> None:
    per_segment = by_segment(overall)
    for row, (group, value) in enumerate(zip(found.group.tolist(), found.value.tolist(), strict=True)):
        segment = report.segments[group]
        classes = {name: texts[row] for name, texts in found.labels.items()}
        families.add(overall if segment == ALL else per_segment, value, labels | _segment_labels(segment) | classes)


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
