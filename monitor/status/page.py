"""The pages, each one self-contained HTML document."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from http import HTTPStatus
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlencode

import msgspec

from monitor.advice import words
from monitor.alerts.incidents import Incident
from monitor.pipeline.periods import Period
from monitor.status import numbers
from monitor.status.describe import Status, urgency
from monitor.status.period_report import PeriodReport
from monitor.status.runbook import runbook_html
from monitor.status.segments import THIN
from monitor.status.trend import period_label
from monitor.status.view import View
from monitor.tasks import TASKS

if TYPE_CHECKING:
    from jinja2 import Environment

# What only a running daemon can add to the model that the status page details.
_BARE_MODEL: dict[str, Any] = {
    "starter": None,  # a curl line
    "dry_run": None,
    "window_labels": (),
    "ranges": (),
    "trend": None,  # which replaces the live charts
    "trouble": None,  # why there is no trend
    "shaded": (),
}


class ReportSection(NamedTuple):
    period: PeriodReport
    status: Status  # at the end
    replayed: dict[str, Any] | None = None  # the rows of a replay, and the alerts that it would have fired
    notice: str | None = None  # on what the daemon does not cover


def _assets(*names: str) -> str:
    return "\n".join((files(__package__) / "assets" / name).read_text("utf-8") for name in names)


def _csp_hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_STYLE = _assets("uPlot.min.css", "page.css")
_SCRIPT = _assets("uPlot.iife.min.js", "idiomorph.min.js", "charts.js", "page.js")
_POLICY = (
    f"default-src 'none'; script-src {_csp_hash(_SCRIPT)}; style-src {_csp_hash(_STYLE)}; "
    "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'"
)
HEADERS = {
    "Content-Security-Policy": f"{_POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def render(models: Sequence[Status], view: View | None = None, **parts: Any) -> str:
    """The status page. It details the view's model, or else the most urgent. `parts` replace those of `_BARE_MODEL`."""
    models = sorted(models, key=urgency)
    view = view or View()
    model = next((one for one in models if one["model"] == view.model), models[0])
    view = view.but(model=model["model"], window=model["lead_window"])
    shown = {"models": models, "model": model, "view": view, "address": view.link(), "state": models[0]["state"]}
    return _render("page.html", **_BARE_MODEL | shown | parts, live=True, is_daemon=True)


def render_incident(model: str, incident: Status, **parts: Any) -> str:
    state = "alerting" if incident["closed_at"] is None else "closed"
    address = _incident_link(model, incident).removeprefix("incident")
    return _render("incident.html", name=model, incident=incident, state=state, address=address, live=True, **parts)


def render_report(title: str, sections: Sequence[ReportSection], is_daemon: bool) -> str:
    """It does not refresh, and its times are in the first model's zone."""
    state = min((section.status for section in sections), key=urgency)["state"]
    zone = str(sections[0].period.plan.zone)
    return _render("report.html", title=title, sections=sections, state=state, zone=zone, is_daemon=is_daemon)


def render_runbook() -> str:
    return _render("runbook.html", runbook=runbook_html())


def render_error(status: int, error: str, models: Iterable[str], root: str) -> str:
    """`root` is the status page's address, relative to the one that was asked for."""
    heading = "The token is missing or wrong" if status == 401 else HTTPStatus(status).phrase.capitalize()
    return _render("error.html", status=status, heading=heading, error=error, models=list(models), root=root)


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(str(__package__)),
        extensions=["jinja2.ext.do"],
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "number": numbers.number,
        "duration": numbers.duration,
        "iso": numbers.iso,
        "clock_time": numbers.clock_time,
        "named": numbers.title,
        "period_label": period_label,
        "described": Incident.describe,
        "json": lambda value: msgspec.json.encode(value).decode(),
    }
    helpers = {"words": words, "headline": _headline, "incident_link": _incident_link}
    helpers |= {"longest_bar": _longest_bar, "longest_of": _longest_of, "nouns_of": lambda task: TASKS[task].nouns}
    frame = {"style": _STYLE, "script": _SCRIPT, "policy": _POLICY, "state": "", "address": "", "zone": "", "live": ""}
    environment.globals.update(helpers | frame, THIN=THIN)
    return environment


def _headline(incident: Status) -> str:
    """Its leading cause, or else what its worst alert said."""
    text: str = (incident["causes"] or incident["alerts"])[0]["text"]
    return text


def _incident_link(model: str, incident: Status) -> str:
    return "incident?" + urlencode({"model": model, "id": incident["id"]})


def _longest_bar(segments: list[Status], metric: Status) -> float:
    """The value at which the segments' bars end. Thin segments do not set it, or their noise would dwarf the rest."""
    solid = [one for one in segments if not one["thin"]] or segments
    values = [metric["value"], *(one["values"][metric["metric"]] for one in solid)]
    return max((abs(value) for value in values if value), default=1.0)


def _longest_of(periods: Sequence[Period], metric: str) -> float:
    """As `_longest_bar`, for the rows of a report."""
    solid = [one for one in periods if one.samples >= THIN] or periods
    return max((abs(one.metrics.get(metric, 0.0)) for one in solid), default=0.0) or 1.0
