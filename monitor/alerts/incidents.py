"""Gathers a model's overlapping breaches into incidents."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from monitor.store.causes import Cause, Explained
from monitor.store.detection import Breach

_SEVERITIES = ("critical", "warning")


@dataclass(frozen=True)
class Incident:
    breaches: list[Breach]  # the worst first
    explained: Explained | None = None

    @property
    def causes(self) -> list[Cause]:
        return self.explained.causes if self.explained else []

    def with_cause(self, text: str) -> str:
        """An alert's text, led by the sentence of the first cause."""
        return f"{self.causes[0].text}. Alert: {text}" if self.causes else text

    @property
    def id(self) -> str:
        return f"{datetime.fromtimestamp(math.floor(self.opened_at), UTC):%Y%m%dT%H%M%SZ}"

    @property
    def onset(self) -> float:
        return min(self.breaches, key=lambda breach: breach.opened_at).onset

    @cached_property
    def opened_at(self) -> float:
        return min(breach.opened_at for breach in self.breaches)

    @property
    def closed_at(self) -> float | None:
        end = max(map(_end, self.breaches))
        return end if end < math.inf else None

    def describe(self, write_time: Callable[[float | None], Any] = lambda moment: moment) -> dict[str, Any]:
        """As plain values, for JSON."""
        alerts = [
            {
                "name": breach.alert,
                "severity": breach.severity,
                "field": breach.field or None,
                "segment": breach.segment or None,
                "text": breach.text,
                "opened_at": write_time(breach.opened_at),
                "closed_at": write_time(breach.closed_at),
            }
            for breach in self.breaches
        ]
        return {
            "id": self.id,
            "onset": write_time(self.onset),
            "opened_at": write_time(self.opened_at),
            "closed_at": write_time(self.closed_at),
            "text": self.with_cause(self.breaches[0].text),
            "alerts": alerts,
            "causes": [cause.describe() for cause in self.causes],
        }


def gather_incidents(breaches: Iterable[Breach], explained: Mapping[str, Explained]) -> list[Incident]:
    """The newest first. Breaches within one second overlap too, so that no two incidents share an id."""
    groups: list[list[Breach]] = []
    end = -math.inf
    for breach in sorted(breaches, key=lambda breach: breach.opened_at):
        if math.floor(breach.opened_at) > end:
            groups.append([])
        groups[-1].append(breach)
        end = max(end, _end(breach))
    incidents = [Incident(sorted(group, key=worst_first)) for group in reversed(groups)]
    return [Incident(incident.breaches, explained.get(incident.id)) for incident in incidents]


def worst_first(breach: Breach) -> tuple[int, bool, bool, float, float]:
    """A sorting key: the gravest; a broken input before the loss that it causes; all pairs before a segment."""
    times_usual = breach.value / breach.baseline if breach.value and breach.baseline else 1.0
    change = max(abs(times_usual), 1 / abs(times_usual))
    return _SEVERITIES.index(breach.severity), not breach.symptom, bool(breach.field), -change, breach.opened_at


def _end(breach: Breach) -> float:
    return math.inf if breach.closed_at is None else breach.closed_at
