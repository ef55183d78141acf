"""The page: one self-contained HTML document."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import msgspec

from monitor.advice import words
from monitor.status import numbers
from monitor.status.describe import Status, urgency

if TYPE_CHECKING:
    from jinja2 import Template

# A live page shows the details of this many models, the most urgent first, and links to the others.
MOST_DETAILED = 6


def _assets(*names: str) -> str:
    return "\n".join((files(__package__) / "assets" / name).read_text("utf-8") for name in names)


def _csp_hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_STYLE = _assets("uPlot.min.css", "page.css")
_SCRIPT = _assets("uPlot.iife.min.js", "charts.js", "page.js")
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


def render(
    models: Sequence[Status],
    *,
    title: str = "model-monitor",
    live: bool = False,
    only: str | None = None,
    starters: Mapping[str, str] | None = None,
) -> str:
    """A `live` page refreshes itself, and details `only` one model if given. `starters` are curl lines, by model."""
    models = sorted(models, key=urgency)
    detailed = [one for one in models if one["model"] == only]
    if not detailed:
        detailed = models[:MOST_DETAILED] if live else models
    shown = {"models": models, "detailed": detailed, "starters": starters or {}, "only": only}
    return _template().render(shown, title=title, live=live, style=_STYLE, script=_SCRIPT, policy=_POLICY)


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(str(__package__)),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters: dict[str, Any] = {"number": numbers.number, "duration": numbers.duration, "iso": numbers.iso}
    environment.filters |= filters | {"named": numbers.title, "json": lambda value: msgspec.json.encode(value).decode()}
    environment.globals |= {"words": words, "longest_bar": _longest_bar}
    return environment.get_template("page.html")


def _longest_bar(segments: list[Status], metric: Status) -> float:
    """The value at which the segments' bars end. Thin segments do not set it, or their noise would dwarf the rest."""
    solid = [one for one in segments if not one["thin"]] or segments
    values = [metric["value"], *(one["values"][metric["metric"]] for one in solid)]
    return max((abs(value) for value in values if value), default=1.0)
