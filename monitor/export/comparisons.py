"""A model's comparisons as Prometheus samples."""

from monitor import series
from monitor.detect.comparison.verdicts import VERDICTS
from monitor.export.families import Families
from monitor.pipeline.report import Report


def add_comparisons(families: Families, report: Report) -> None:
    for one in report.comparisons:
        labels = {"model": report.plan.name, "field": one.field, "segment": one.segment, "against": one.against}
        labels |= {"metric": one.configured.metric.name} | one.configured.labels
        families.add(series.COMPARISON_DIFFERENCE, one.difference, labels)
        families.add(series.COMPARISON_LOWER, one.lower, labels)
        families.add(series.COMPARISON_UPPER, one.upper, labels)
        families.add(series.COMPARISON_SAMPLES, one.samples, labels)
        for verdict in VERDICTS:
            families.add(series.COMPARISON_VERDICT, verdict == one.verdict, labels | {"verdict": verdict})
