"""The causes of incidents, as they are stored. `monitor.causes` says what they mean."""

from typing import Any, Literal

from msgspec import Struct, to_builtins

from monitor.store.records import Record

# By field: a text, a list of texts, or a range with `from` (included), `to` (not) or both.
Where = dict[str, str | list[str] | dict[str, float]]


class Cause(Struct, kw_only=True, frozen=True):
    """`value` and `baseline` are the mean loss of its rows. They and `share` are None where no loss tells."""

    where: Where
    kind: Literal["worse", "mix", "input"]
    share: float | None = None
    value: float | None = None
    baseline: float | None = None
    samples: int
    feature: str | None = None  # of a broken input
    symptom: str | None = None
    text: str = ""

    def describe(self) -> dict[str, Any]:
        """As plain values, for JSON."""
        described: dict[str, Any] = to_builtins(self)
        if self.kind != "input":
            del described["feature"], described["symptom"]
        return described


class Explained(Struct, kw_only=True, frozen=True):
    """An incident's causes, with how the incident and the model stood when they were found."""

    causes: list[Cause]
    closed_at: float | None
    alerts: int  # how many different ones it had; 0 once its pairs have changed
    events: int  # that the model had joined
    evidence: int  # the pairs and predictions since the onset


class CauseLog(Record, tag="causes"):
    """In the model's own ledger."""

    by_incident: dict[str, Explained] = {}
