"""What Grafana does with a dashboard: read it by its own SDK's types, run its queries, and transform them."""

import enum
import json
import math
import os
import re
import subprocess
import time
import typing
import warnings
from pathlib import Path

from tests.support.outside import node_modules, program

# The SDK prefers a newer format, which Grafana 10 and 11 cannot read.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from grafana_foundation_sdk.cog.encoder import JSONEncoder
    from grafana_foundation_sdk.cog.plugins import register_default_plugins
    from grafana_foundation_sdk.models.dashboard import Dashboard


def faults(dashboard):
    """The SDK's reader drops unknown keys and checks no value, so look for what it dropped or should have refused."""
    register_default_plugins()
    read = Dashboard.from_json(dashboard)
    return [*_dropped(dashboard, json.loads(json.dumps(read, cls=JSONEncoder)), ""), *_mistyped(read)]


def _dropped(given, kept, path):
    if isinstance(given, dict):
        for key, value in given.items():
            yield from _dropped(value, kept[key], f"{path}.{key}") if key in kept else [f"unknown key {path}.{key}"]
    elif isinstance(given, list):
        for one, other in zip(given, kept, strict=True):
            yield from _dropped(one, other, path)


def _mistyped(node):
    if isinstance(node, list | dict):
        for item in node.values() if isinstance(node, dict) else node:
            yield from _mistyped(item)
    elif hasattr(node, "to_json"):
        for name, kind in typing.get_type_hints(type(node)).items():
            value = getattr(node, name)
            if value is not None and not _is_a(value, kind):
                yield f"{type(node).__name__}.{name} cannot be {value!r}"
            yield from _mistyped(value)


def _is_a(value, kind):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Union:
        return any(_is_a(value, one) for one in arguments)
    if origin is typing.Literal:
        return value in arguments
    if isinstance(kind, enum.EnumType):
        return value in list(kind)
    return isinstance(value, int | float if kind is float else origin or kind)


def panels(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def transformed(panel, rows):
    """The table that the panel shows for these rows, as its columns by name, from Grafana's own code."""
    given = json.dumps({"transformations": panel["transformations"], "rows": rows})
    command = [program("node"), Path(__file__).with_name("transform.js")]
    environment = os.environ | {"NODE_PATH": str(node_modules("grafana"))}
    done = subprocess.run(command, input=given, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return dict(json.loads(done.stdout))


def results(prometheus, target, **variables):
    """The latest finite value of each series, by its name in the legend, in the order of the answer."""
    variables = {"job": ".+", "instance": ".+", "model": ".+", "__rate_interval": "1m"} | variables
    expr = re.sub(r"\$(\w+)", lambda found: variables.get(found[1], found[0]), target["expr"])
    if target["instant"]:
        found = prometheus.query(expr)
    else:
        now = time.time()
        found = prometheus.api("query_range", query=expr, start=now - 60, end=now, step=1)["result"]
    latest = {}
    for one in found:
        name = re.sub(r"{{(\w+)}}", lambda label, one=one: one["metric"][label[1]], target["legendFormat"])
        for _, value in one.get("values") or [one["value"]]:
            if math.isfinite(float(value)):
                latest[name or tuple(one["metric"].values())] = float(value)
    return latest
