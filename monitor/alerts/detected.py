"""Turns the detector's breaches into the verdicts of its alerts."""

import numpy as np

from monitor.alerts.alert import Alert
from monitor.alerts.incidents import worst_first
from monitor.alerts.verdict import Verdict
from monitor.detect.breaches import WORSE
from monitor.detect.findings import Findings
from monitor.store.detection import Breach
from monitor.windows.segments import ALL, Segment

RECENT_BREACHES = 200  # their segments keep a series of 0, so that Prometheus sees a breach end at once


def verdicts_of_detector(alert: Alert, findings: Findings, before: set[Segment]) -> list[Verdict]:
    """One for all rows, and one for each segment or feature that has had a breach lately; the worst first."""
    judges = {"loss": findings.judges_pairs, "input": findings.judges_inputs, "cohorts": findings.judges_cohorts}
    evaluable = judges[alert.subject.kind]
    own = [breach for breach in findings.breaches if breach.alert == alert.name]
    # A breach that has paged stays, even while a batch of old rows comes in.
    standing = [one for one in own if one.closed_at is None and (one in findings.current or _segment(one) in before)]
    verdicts: dict[tuple[Segment, str], Verdict] = {}
    for breach in sorted(standing, key=worst_first):
        verdicts.setdefault((_segment(breach), breach.feature), verdict_of_breach(alert, breach))
    remark = _remark(alert, findings, evaluable)
    for segment, feature in [(ALL, ""), *((_segment(one), one.feature) for one in own[-RECENT_BREACHES:])]:
        verdicts.setdefault(
            (segment, feature), Verdict(alert, segment, False, evaluable, remark=remark, feature=feature)
        )
    return list(verdicts.values())


def verdict_of_breach(alert: Alert, breach: Breach) -> Verdict:
    value, baseline = (np.nan if number is None else number for number in (breach.value, breach.baseline))
    return Verdict(
        alert, _segment(breach), True, True, value, breach.samples, baseline, "", breach.text, breach.feature
    )


def _segment(breach: Breach) -> Segment:
    return Segment(breach.field, breach.segment)


def _remark(alert: Alert, findings: Findings, evaluable: bool) -> str:
    """What an alert that is not breached has to say."""
    if not evaluable and alert.subject.kind == "cohorts":
        return "too little history so far: it takes about two weeks of predictions that turned out wrong"
    if not evaluable:
        return "too little history so far, or too many events that are days behind the latest"
    if any(breach.alert == alert.name and breach.closed_at is None for breach in findings.breaches):
        return "breached in old events or in another place; see the incidents"
    if alert.name != WORSE:
        return "nothing unusual"
    segments = f", and in {findings.segments:,} segments" if findings.segments > 1 else ""
    young = "" if findings.is_mature else "; until a week has been seen, only a gross fault pages"
    return f"as usual after {findings.pairs:,} samples{segments}{young}"
