"""Keeps the breaches that a model's own detector does not: those of window alerts, and in a merger the replicas'."""

import math
from collections.abc import Iterable

from msgspec.structs import replace

from monitor.alerts.verdict import Verdict
from monitor.detect.breaches import trimmed
from monitor.store.detection import Breach, BreachHistory


def with_verdicts(history: BreachHistory, verdicts: Iterable[Verdict], has_pairs: bool, now: float) -> BreachHistory:
    """The history after an evaluation. Unlike the detector's, these breaches are timed by the daemon's clock."""
    paging = [verdict for verdict in verdicts if verdict.alert.pages]
    breached = {verdict.key: verdict for verdict in paging if verdict.breached and not verdict.alert.is_detected}
    breaches = []
    for breach in history.of_windows:
        has_ended = breach.closed_at is None and not breached.pop((breach.alert, breach.field, breach.segment), None)
        breaches.append(replace(breach, closed_at=now) if has_ended else breach)
    breaches += [_opened(verdict, now) for verdict in breached.values()]

    of_pairs = [verdict for verdict in paging if verdict.alert.subject.kind in ("loss", "metric", "drift")]
    is_unjudged = has_pairs and of_pairs and not any(verdict.evaluable for verdict in of_pairs)
    since = (history.unjudged_since or now) if is_unjudged else None
    return replace(history, of_windows=trimmed(breaches), unjudged_since=since)


def with_replicas(history: BreachHistory, offered: list[Breach], is_complete: bool, now: float) -> BreachHistory:
    """The history with the replicas' latest word. It outlasts them, but an open breach ends when its replica has gone.

    Unless the fleet `is_complete`, that may be an outage, which must not resolve a page.
    """
    by_opening = {_opening(breach): breach for breach in history.of_replicas}
    if is_complete:
        still_open = {key: breach for key, breach in by_opening.items() if breach.closed_at is None}
        by_opening |= {key: replace(breach, closed_at=now) for key, breach in still_open.items()}
    by_opening |= {_opening(breach): breach for breach in offered}
    return replace(history, of_replicas=trimmed(sorted(by_opening.values(), key=_opening)))


def _opening(breach: Breach) -> tuple[float, str, str, str, str, str]:
    return breach.opened_at, breach.alert, breach.field, breach.segment, breach.feature, breach.text


def _opened(verdict: Verdict, now: float) -> Breach:
    return Breach(
        alert=verdict.alert.name,
        severity=verdict.alert.spec.severity,
        field=verdict.segment.field,
        segment=verdict.segment.value,
        onset=now,
        opened_at=now,
        text=verdict.text,
        value=verdict.value if math.isfinite(verdict.value) else None,
        baseline=verdict.baseline if math.isfinite(verdict.baseline) else None,
        samples=verdict.support,
    )
