"""The series that the generated rules read."""

from monitor.export.families import Families
from monitor.pipeline.report import Report


def add_verdicts(families: Families, report: Report) -> None:
    for verdict in report.verdicts:
        labels = {"model": report.plan.name, "alert": verdict.alert.name}
        if verdict.alert.spec.per_segment:
            labels |= {"field": verdict.segment.field, "segment": verdict.segment.value}
        for name, help, value in (
            ("breached", "1 while the alert's condition holds.", verdict.breached),
            ("evaluable", "0 while too little data keeps the last verdict in place.", verdict.evaluable),
            ("value", "The value that the verdict rests on.", verdict.value),
            ("baseline", "The baseline that the value was compared with.", verdict.baseline),
            ("samples", "The samples that the value rests on.", verdict.support),
        ):
            families.add(f"model_alert_{name}", help, value, labels)
