"""The order of the layers in docs/architecture.md, checked against the imports."""

import ast

import pytest

from tests.support.outside import ROOT

# Each package or module of `monitor` may import only those before it.
LAYERS = [
    *("client", "errors", "fingerprint", "redaction", "roles", "columns", "scratch", "frozen", "ragged"),
    *("series", "terminal"),
    "config",
    *("decode", "store", "join", "windows", "metrics", "history", "tasks", "baseline", "detect", "causes", "alerts"),
    *("pipeline", "health", "advice", "rows", "export", "status", "notify", "fleet", "sources", "replay"),
    *("starter", "service", "demo", "commands", "__init__", "__main__"),
]
ONLY = {"__init__": ["client"]}  # it runs in the user's process


def sources():
    return {path.relative_to(ROOT).as_posix(): path.read_text() for path in sorted(ROOT.glob("monitor/**/*.py"))}


def imports(path, source):
    """The line and full name of everything that the file imports, in functions and for type checking too."""
    package = path.split("/")[:-1]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package[: len(package) - node.level + 1] if node.level else []
            module = ".".join([*parent, *filter(None, [node.module])])
            yield from ((node.lineno, f"{module}.{alias.name}") for alias in node.names)


def violations(path, source):
    own = path.split("/")[1].removesuffix(".py")
    if own not in LAYERS:
        return [f"{path}: give `{own}` a place in LAYERS"]
    allowed = [own, *ONLY.get(own, LAYERS[: LAYERS.index(own)])]
    return [
        f"{path}:{line}: `{own}` must not import {name}"
        for line, name in imports(path, source)
        if name.startswith("monitor.") and name.split(".")[1] not in allowed
    ]


def test_no_layer_imports_a_later_one():
    found = [violation for path, source in sources().items() for violation in violations(path, source)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("path", "source", "violation"),
    [
        ("monitor/store/a.py", "\nfrom monitor.join import match", ":2: `store` must not import monitor.join.match"),
        ("monitor/detect/a.py", "def f():\n import monitor.alerts", ":2: `detect` must not import monitor.alerts"),
        ("monitor/columns.py", "from monitor import tasks", ":1: `columns` must not import monitor.tasks"),
        ("monitor/store/a.py", "from ..join import match", ":1: `store` must not import monitor.join.match"),
        ("monitor/client/a.py", "import monitor.columns", ":1: `client` must not import monitor.columns"),
        ("monitor/novel/a.py", "", ": give `novel` a place in LAYERS"),
    ],
)
def test_a_violation_is_named(path, source, violation):
    assert violations(path, source) == [path + violation]


def test_only_the_tasks_know_a_task_by_its_name():
    def compares_task_with_text(node):
        inside = list(ast.walk(node))
        sides = [node.left, *node.comparators]
        reads_task = any(isinstance(side, ast.Attribute) and side.attr == "task" for side in sides)
        return reads_task and any(isinstance(one, ast.Constant) and isinstance(one.value, str) for one in inside)

    switches = [
        f"{path}:{node.lineno}: {ast.unparse(node)}"
        for path, source in sources().items()
        if not path.startswith("monitor/tasks/")
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Compare) and compares_task_with_text(node)
    ]
    assert not switches, "make this a trait of `Task`:\n" + "\n".join(switches)
