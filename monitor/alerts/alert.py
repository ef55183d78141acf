"""An alert, once its settings have been checked against its model."""

from dataclasses import dataclass
from typing import Literal

from monitor.baseline.bins import PREDICTIONS
from monitor.config.alerts import AlertSpec
from monitor.config.windows import Window
from monitor.metrics.configured import ConfiguredMetric
from monitor.windows.segments import Segment

# `loss`, `input` and `cohorts` are the default detection's. The others are judged on windows, or `drift` on a change.
Kind = Literal["metric", "estimate", "prediction", "psi", "drift", "loss", "input", "cohorts"]


@dataclass(frozen=True)
class Subject:
    """What an alert watches."""

    kind: Kind
    key: str  # `rmse`, `auc_estimated` or `feature_psi{feature=age}`
    configured: ConfiguredMetric | None = None
    feature: str = PREDICTIONS


@dataclass(frozen=True)
class Alert:
    name: str
    spec: AlertSpec
    subject: Subject
    windows: tuple[Window, ...]  # it is breached if any is
    only: Segment | None
    against: Segment | None  # the segment that is its baseline
    slicing: str = ""  # the `field` of the segments that it judges, if `per_segment` names one
    describes_incident: bool = False  # whether it can be breached only while the detector has a breach
    wording: str = ""  # of its condition, if it is the detector's

    @property
    def is_detected(self) -> bool:
        return self.subject.kind in ("loss", "input", "cohorts")

    @property
    def pages(self) -> bool:
        return self.spec.severity != "info"

    @property
    def limit(self) -> str:
        spec = self.spec
        if spec.worse_by:
            return f"worse than its baseline by over {spec.worse_by}"
        if spec.outside:
            return "outside {:g} to {:g}".format(*spec.outside)
        if spec.above is not None:
            return f"above {spec.above:g}"
        return f"below {spec.below:g}" if spec.below is not None else "changed for the worse"

    @property
    def condition(self) -> str:
        if self.wording:
            return self.wording
        condition = f"{self.subject.key} {'has' if self.subject.kind == 'drift' else 'is'} {self.limit}"
        return f"{condition} during an incident" if self.describes_incident else condition
