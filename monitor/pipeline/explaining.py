"""Gives each incident its causes: when it opens, as its evidence grows, and for the last time when it closes."""

from collections.abc import Sequence

from monitor.alerts.incidents import Incident
from monitor.causes.explanation import Explanation, explain
from monitor.pipeline.evidence import Span, read_evidence, span_of
from monitor.pipeline.model import Model
from monitor.pipeline.open_stores import without_pauses
from monitor.store.causes import Explained

# An open incident is explained again once the new events are this share of its evidence. So the work, and the
# number of sentences that Prometheus sees, grow with the logarithm of its size.
GROWTH = 0.5
FEWEST_NEW_EVENTS = 10


def unexplained(model: Model) -> list[Incident]:
    """The incidents whose causes are missing or out of date, the newest first."""
    config = model.plan.config
    if not (config.slicings or config.features) or model.remote_parts:
        return []
    return [incident for incident in model.report.incidents if _is_due(incident, joined_events(model))]


def joined_events(model: Model) -> int:
    return sum(stream.progress.joined for stream in model.streams)


def as_stored(incident: Incident, explanation: Explanation, events: int) -> Explained:
    """Its earlier causes stay if the rows that they were found in have expired."""
    return Explained(
        causes=explanation.causes if explanation.is_compared else incident.causes,
        closed_at=incident.closed_at,
        alerts=_alerts(incident),
        events=events,
        evidence=max(explanation.samples, explanation.predictions),
    )


def explanation_of(model: Model, span: Span, now: float) -> Explanation:
    """All at once, in a job of the model. A daemon uses `monitor.service.explainer` instead."""
    evidence = without_pauses(read_evidence(model, span, now, lambda work: work()))
    return explain(model.plan.task, evidence, span.suspects)


def explain_incidents(model: Model, incidents: Sequence[Incident], now: float) -> None:
    """As `explanation_of`, it holds up the model's other jobs."""
    found = {}
    for incident in incidents:
        explanation = explanation_of(model, span_of(incident, model.plan), now)
        found[incident.id] = as_stored(incident, explanation, joined_events(model))
    if found:
        model.store_causes(found, now)


def _is_due(incident: Incident, events: int) -> bool:
    last = incident.explained
    if not last or (last.closed_at, last.alerts) != (incident.closed_at, _alerts(incident)):
        return True
    return incident.closed_at is None and abs(events - last.events) >= max(GROWTH * last.evidence, FEWEST_NEW_EVENTS)


def _alerts(incident: Incident) -> int:
    return len({breach.alert for breach in incident.breaches})
