"""The page of one incident, and the runbook: where the links in an alert lead."""

import asyncio
import math
from urllib.parse import urlencode

from aiohttp import web

from monitor.alerts.incidents import Incident
from monitor.pipeline.evidence import span_of
from monitor.pipeline.model import Model
from monitor.service.answers import Refusal
from monitor.service.daemon import DAEMON
from monitor.service.pages import page_response
from monitor.service.queries import coverage
from monitor.status.incident import by_id, charted_metrics, downloads, of_alert, read_trends
from monitor.status.page import render_incident, render_runbook

routes = web.RouteTableDef()


@routes.get("/incident")
async def get_incident_page(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    model = daemon.model(request.query.get("model") or next(iter(daemon.pipeline.models)))
    await daemon.worker.refresh(model)
    await daemon.explainer.catch_up(model)
    incident = _asked_for(request, model)
    if not incident:
        raise web.HTTPFound(f"./?{urlencode({'model': model.plan.name})}")
    report = model.report
    key = incident.id, incident.closed_at
    explanation = await daemon.slow_parts.get(
        report, (*key, "features"), lambda: daemon.explainer.explain(model, span_of(incident, model.plan))
    )
    # An alert on a window has no estimate of its onset. Its rows begin with those that the window held.
    start = min(incident.onset, explanation.value.since) if explanation.value else incident.onset
    trends = await daemon.slow_parts.get(
        report,
        (*key, start),
        lambda: daemon.read_history(model, read_trends(model, incident, start, daemon.pipeline.clock())),
    )
    page = await asyncio.to_thread(
        render_incident,
        model.plan.name,
        incident.describe(),
        nouns=model.plan.task.nouns,
        now=report.at,
        start=start,
        metrics=charted_metrics(model.plan, incident),
        trends=trends,
        explanation=explanation,
        has_fields=bool(model.plan.config.slicings or model.plan.config.features),
        downloads=[] if daemon.merger else downloads(model.plan, incident, start),
        replicas=list(daemon.merger.replicas) if daemon.merger else [],
        notice=coverage(daemon, model).get("notice"),
    )
    return page_response(page)


@routes.get("/runbook")
async def get_runbook(request: web.Request) -> web.Response:
    return page_response(await asyncio.to_thread(render_runbook))


def _asked_for(request: web.Request, model: Model) -> Incident | None:
    """By its `id`, or as a rule names it. Without either it is the latest, if there is one."""
    query = request.query
    incidents = model.report.incidents
    if "id" in query:
        found = by_id(incidents, query["id"])
    else:
        try:
            found = of_alert(incidents, query.get("alert", ""), float(query.get("opened", math.inf)))
        except ValueError:
            raise Refusal(400, "opened: expected a time in Unix seconds") from None
    if not found and query.keys() & {"id", "opened"}:
        raise Refusal(404, f"{model.plan.name} has no such incident. It may be too old, or another daemon's")
    return found
