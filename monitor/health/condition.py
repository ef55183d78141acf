"""What a condition for a blind monitor is, and how one is registered. `blind.py` has the conditions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from monitor.config import ModelConfig
from monitor.config.values import MINUTE
from monitor.health.observation import Observation


@dataclass(frozen=True)
class Finding:
    """Whether a condition holds now. A check yields none while it has nothing to go by."""

    holds: bool
    value: float = float("nan")  # in the condition's unit
    cause: str | None = None  # a sentence that says more than the condition's text
    labels: Mapping[str, str] = field(default_factory=dict)


Check = Callable[[Observation], Iterator[Finding]]


@dataclass(frozen=True, kw_only=True)
class Condition:
    """One way for the monitor to be blind, and its alert.

    `among` says when the alert fires if several daemons watch the model: once the condition holds in `any` of them,
    once it holds in `all`, or for `each` apart.
    """

    alert: str
    check: Check
    summary: str
    text: str  # `{value}` and `{LABEL}` stand for those of the finding
    unit: Literal["seconds", "share"] | None = None
    labels: tuple[str, ...] = ()  # of its findings; each value is an alert of its own
    among: Literal["any", "all", "each"] = "any"
    severity: Literal["warning", "critical"] = "warning"
    pending_for: float = 5 * MINUTE
    keep_firing_for: float = 15 * MINUTE
    applies: Callable[[ModelConfig], bool] = lambda model: True


CONDITIONS: list[Condition] = []


def condition(alert: str, **entry: Any) -> Callable[[Check], Check]:
    """Registers a check, with its docstring as the alert's summary."""

    def register(check: Check) -> Check:
        CONDITIONS.append(Condition(alert=alert, check=check, summary=str(check.__doc__), **entry))
        return check

    return register
