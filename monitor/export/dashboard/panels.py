"""Grafana's panels, and their places on its grid."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

Json = dict[str, Any]

DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
GREY = "#808080"
DASHED: Json = {"custom.lineStyle": {"fill": "dash", "dash": [10, 10]}, "custom.lineWidth": 1}
NO_POINTS: Json = {"custom.showPoints": "never"}
_COLUMNS = 24  # of Grafana's grid
_LATEST = {"calcs": ["lastNotNull"], "fields": "", "values": False}


class Query(NamedTuple):
    expr: str
    legend: str


class Row(NamedTuple):
    title: str
    panels: Sequence[Json]
    across: int = 3  # panels side by side


def lines(title: str, description: str, unit: str, queries: Sequence[Query], styles: Sequence[Json] = ()) -> Json:
    options = {
        "legend": {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []},
        "tooltip": {"mode": "multi", "sort": "desc"},
    }
    # An undefined value is a gap, which no line may bridge.
    custom = {"lineWidth": 2, "fillOpacity": 0, "showPoints": "auto", "pointSize": 3, "spanNulls": False}
    field = {"unit": unit, "color": {"mode": "palette-classic"}, "custom": custom}
    return _panel("timeseries", title, description, _targets(queries), options, field, styles)


def bars(title: str, description: str, unit: str, query: Query, signed: bool = False) -> Json:
    options = {"orientation": "horizontal", "displayMode": "basic", "valueMode": "text", "reduceOptions": _LATEST}
    # Grafana hides the name of a lone bar unless the field has a display name.
    name = re.sub(r"{{(\w+)}}", r"${__field.labels.\1}", query.legend)
    field: Json = {"unit": unit, "color": fixed("orange"), "displayName": name}
    if not signed:
        field["min"] = 0
    return _panel("bargauge", title, description, _targets([query], instant=True), options, field)


def tiles(title: str, description: str, query: Query, states: Sequence[tuple[str, str]]) -> Json:
    """A coloured tile for each series. The query gives its position in `states`: words with their colours."""
    options = {"colorMode": "background", "graphMode": "none", "textMode": "value_and_name", "reduceOptions": _LATEST}
    return _panel("stat", title, description, _targets([query], instant=True), options, _states(states))


def timeline(title: str, description: str, query: Query, states: Sequence[tuple[str, str]]) -> Json:
    options = {
        "showValue": "auto",
        "mergeValues": True,
        "rowHeight": 0.8,
        "legend": {"showLegend": False, "displayMode": "list", "placement": "bottom", "calcs": []},
        "tooltip": {"mode": "single", "sort": "none"},
    }
    field = _states(states) | {"custom": {"fillOpacity": 80, "lineWidth": 0}}
    return _panel("state-timeline", title, description, _targets([query]), options, field)


def matrix(title: str, description: str, expr: str, down: str, along: str) -> Json:
    """A table of two labels. Grafana sorts both, by the viewer's locale, so that equal names meet on the diagonal."""
    corner = f"{down}\\{along}"  # as Grafana calls the column of row names
    targets = [target | {"format": "table"} for target in _targets([Query(expr, "")], instant=True)]
    cells = {"align": "center", "minWidth": 60, "cellOptions": {"type": "color-background", "mode": "basic"}}
    field = {"unit": "short", "min": 0, "noValue": "0", "color": {"mode": "continuous-blues"}, "custom": cells}
    plain = style(corner, {"custom.cellOptions": {"type": "auto"}, "custom.width": 170, "unit": "string"})
    grouping = {"rowField": down, "columnField": along, "valueField": "Value", "emptyValue": "null"}
    return _panel("table", title, description, targets, {"showHeader": True}, field, [plain]) | {
        "transformations": [
            {"id": "sortBy", "options": {"sort": [{"field": along}]}},  # columns come in the order of their first cells
            {"id": "groupingToMatrix", "options": grouping},
            {"id": "sortBy", "options": {"sort": [{"field": corner}]}},
        ]
    }


def fixed(colour: str) -> Json:
    return {"mode": "fixed", "fixedColor": colour}


def style(name: str, properties: Json, matcher: str = "byName") -> Json:
    """An override of the properties of the series that match `name`."""
    return {
        "matcher": {"id": matcher, "options": name},
        "properties": [{"id": key, "value": value} for key, value in properties.items()],
    }


def tall(panel: Json, height: int) -> Json:
    return panel | {"gridPos": {"h": height}}


def laid_out(rows: Iterable[Row]) -> list[Json]:
    """Gives each panel its id and place. Panels share the width of their line, and a row without any is left out."""
    placed: list[Json] = []
    y = 0
    for row in rows:
        if not row.panels:
            continue
        heading = {"type": "row", "title": row.title, "collapsed": False, "panels": []}
        placed.append(heading | {"gridPos": {"x": 0, "y": y, "w": _COLUMNS, "h": 1}})
        y += 1
        for first in range(0, len(row.panels), row.across):
            line = row.panels[first : first + row.across]
            width = _COLUMNS // len(line)
            height = max(panel["gridPos"]["h"] for panel in line)
            for position, panel in enumerate(line):
                placed.append(panel | {"gridPos": {"x": position * width, "y": y, "w": width, "h": height}})
            y += height
    return [panel | {"id": number} for number, panel in enumerate(placed, 1)]


def _panel(
    kind: str,
    title: str,
    description: str,
    targets: list[Json],
    options: Json,
    field: Json,
    styles: Sequence[Json] = (),
) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": description,
        "datasource": DATASOURCE,
        "targets": targets,
        "options": options,
        "fieldConfig": {"defaults": field, "overrides": list(styles)},
        "gridPos": {"h": 8},
    }


def _targets(queries: Sequence[Query], instant: bool = False) -> list[Json]:
    return [
        {"refId": f"Q{number}", "expr": expr, "legendFormat": legend, "instant": instant, "range": not instant}
        for number, (expr, legend) in enumerate(queries, 1)
    ]


def _states(states: Sequence[tuple[str, str]]) -> Json:
    words = {str(code): {"text": text, "color": colour, "index": code} for code, (text, colour) in enumerate(states)}
    return {"unit": "none", "color": fixed("text"), "mappings": [{"type": "value", "options": words}]}
