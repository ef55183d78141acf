"""What one alert says about one segment at one moment."""

from dataclasses import dataclass

import numpy as np

from monitor.alerts.alert import Alert
from monitor.windows.segments import ALL, Segment

BreachKey = tuple[str, str, str]  # the alert's name, the segment's field and its value


@dataclass(frozen=True)
class Verdict:
    alert: Alert
    segment: Segment
    breached: bool
    evaluable: bool
    value: float = np.nan
    support: float = 0.0
    baseline: float = np.nan
    window: str = ""
    remark: str = ""  # said instead of the value
    feature: str = ""  # that a detector has found broken

    @property
    def key(self) -> BreachKey:
        return self.alert.name, *self.segment

    @property
    def metric(self) -> str:
        """The key of the model's metric that it judges, if it judges one."""
        return self.alert.subject.key if self.alert.subject.kind == "metric" else ""

    @property
    def text(self) -> str:
        if self.remark:
            return self.remark
        where = "" if self.segment == ALL else " for {} {}".format(*self.segment)
        subject = f"{self.alert.subject.key}{where}"
        if np.isnan(self.value):
            return f"{subject} has no value yet" + (f" in {self.window}" if self.window else "")
        text = f"{subject} is {self.value:.4g} in {self.window} ({self.support:,.0f} samples)"
        if not self.alert.spec.worse_by:
            return f"{text}; the alert is for {self.alert.limit}"
        if self.alert.subject.kind == "psi":
            return text
        return f"{text}, with no baseline yet" if np.isnan(self.baseline) else f"{text}; baseline {self.baseline:.4g}"
