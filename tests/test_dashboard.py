import json
import re
from itertools import combinations

import numpy as np
import pytest
import yaml

from monitor.export.dashboard import dashboard
from monitor.pipeline.plan import load
from tests.support import grafana
from tests.support.daemon import Daemon, eventually, run
from tests.support.outside import ROOT
from tests.support.prometheus import Prometheus
from tests.support.rig import ndjson

ODD = 'a "$model" [[job]] \\ é'  # means something to PromQL and to Grafana
MANY = [f"c{number}" for number in range(25)]
COMMON = {"windows": [400, "1h"], "segments": ["zone"], "baseline": {"first": 400}}
MODELS = {
    "eta.v1": {
        "task": "regression",
        "features": ["distance"],
        "metrics": ["mae", "max_error", "mape", "mpe", "r2", {"huber": {"delta": 1}}, {"huber": {"delta": 2}}],
        "alerts": [
            {"name": "Slow", "metric": "mae", "above": 5},
            {"metric": "mpe", "outside": [-0.5, 0.5], "per_segment": True},
        ],
    },
    "eta_v1": {"task": "regression", "alerts": [], "sources": [{"file": {"path": "*.ndjson"}}]},
    "churn": {"task": "binary", "metrics": ["auc", "accuracy", "confusion"]},
    "pets": {
        "task": "multiclass",
        "classes": ["dog", "cat", ODD],
        "metrics": ["accuracy", "class_f1", "confusion", {"class_recall": {"class": ODD}}],
        "alerts": [{"metric": "accuracy", "below": 0.99, "severity": "info"}],
    },
    "topics": {
        "task": "multiclass",
        "classes": MANY,
        "metrics": ["confusion"],
        "alerts": [{"metric": "accuracy", "below": 0.5, "min_samples": 10_000}],
    },
    "tags": {"task": "multilabel", "classes": ["a", "b"]},
    "search": {"task": "ranking"},
}
MODELS = {name: COMMON | model for name, model in MODELS.items()}
MISSES = {"north": 2, "south": 20, "east": -40, "west": 6}


def events(name, random):
    def pair(zone):
        score, classes = random.random(), MODELS[name].get("classes")
        match MODELS[name]["task"]:
            case "regression":
                return 100 + 50 * score - MISSES[zone], 100 + 50 * score
            case "binary":
                return score, int(random.random() < score)
            case "multiclass":
                real = int(random.integers(len(classes)))
                guess = real if score < 0.8 else 0
                return dict.fromkeys(classes, 0.2 / (len(classes) - 1)) | {classes[guess]: 0.8}, classes[real]
            case "multilabel":
                return {"a": score, "b": 0.9}, ["a", "b"][int(random.random() > score) :]
            case "ranking":
                return ["x", "y", "z"], ["x" if score < 0.7 else "z"]

    halves = []
    for zone in random.permutation([*MISSES] * 100).tolist():
        (prediction, outcome), key = pair(zone), str(random.random())
        halves += [{"id": key, "prediction": prediction, "zone": zone, "distance": random.random()}]
        halves += [{"id": key, "outcome": outcome}]
    return halves


class Watched:
    def __init__(self, monitor, prometheus):
        self.monitor, self.prometheus = monitor, prometheus
        self.dashboard = json.loads(run("dashboard", monitor.config, check=True).stdout)

    def panel(self, title):
        return next(panel for panel in grafana.panels(self.dashboard) if panel["title"] == title)

    def results(self, target, **variables):
        return grafana.results(self.prometheus, target, **{"window": "last_400"} | variables)

    def shows(self, title, **variables):
        found = [self.results(target, **variables) for target in self.panel(title)["targets"]]
        return {name: value for one in found for name, value in one.items()}


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A daemon whose baselines are ready, and that took in events between two scrapes."""
    monitor, random = Daemon(tmp_path_factory.mktemp("dashboard"), MODELS), np.random.default_rng(5)
    (monitor.folder / "events.ndjson").write_bytes(ndjson(events("eta_v1", random)) + b"\n")

    def send_all():
        for name in MODELS:
            assert monitor.post(events(name, random), name)[0] == 200
        pairs = sum(monitor.scrape().by("model", "model_pairs_total").values())
        eventually(lambda: prometheus.query(f"sum(model_pairs_total) >= {pairs}"))

    try:
        with Prometheus(monitor.start()) as prometheus:
            send_all()
            send_all()
            yield Watched(monitor, prometheus)
    finally:
        monitor.kill()


def test_every_query_returns_data(watched):
    targets = [(panel["title"], target) for panel in grafana.panels(watched.dashboard) for target in panel["targets"]]
    assert len(targets) > 100
    assert [(title, target["legendFormat"]) for title, target in targets if not watched.results(target)] == []


def test_every_variable_finds_its_values(watched):
    found = {}
    for variable in watched.dashboard["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        found[variable["name"]] = watched.prometheus.api(
            f"label/{label}/values", **{"match[]": re.sub(r"\$\w+", ".+", selector)}
        )
    instance = f"127.0.0.1:{watched.monitor.port}"
    assert found == {
        "job": ["model-monitor"],
        "instance": [instance],
        "model": sorted(MODELS),
        "window": ["1h", "last_400"],
    }


def test_health_says_how_each_model_is(watched):
    def health(**variables):
        words = watched.panel("Now")["fieldConfig"]["defaults"]["mappings"][0]["options"]
        return {model: words[f"{code:.0f}"]["text"] for model, code in watched.shows("Now", **variables).items()}

    assert health() == {
        "eta.v1": "Degraded",
        "eta_v1": "No alerts set",
        "churn": "Healthy",
        "pets": "Healthy, with a notice",
        "topics": "Too little data",
        "tags": "Healthy",
        "search": "Healthy",
    }
    assert health(job="gone") == dict.fromkeys(MODELS, "Monitor down")


def test_a_metric_comes_with_its_band_baseline_and_limit(watched):
    shown = watched.shows("mae", model="eta[.]v1")
    assert shown["eta.v1"] == shown["eta.v1 baseline"] == pytest.approx(17)
    assert shown["eta.v1 lower"] < 17 < shown["eta.v1 upper"]
    assert shown["eta.v1 Slow limit"] == 5
    assert "eta_v1" not in shown and "eta.v1 Slow limit" not in watched.shows("mae", window="1h")
    assert watched.shows("huber{delta=1}")["eta.v1"] == pytest.approx(16.5)
    assert "churn estimated" in watched.shows("auc")


def test_every_style_of_a_metric_finds_its_line(watched):
    names = watched.shows("mae")
    for override in watched.panel("mae")["fieldConfig"]["overrides"]:
        matcher = override["matcher"]
        pattern = matcher["options"][1:-1] if matcher["id"] == "byRegexp" else f"^{re.escape(matcher['options'])}$"
        assert "estimated" in pattern or any(re.search(pattern, name) for name in names), pattern


def test_segments_come_worst_first(watched):
    shown = watched.shows("Worst segments now: mae", model="eta[.]v1")
    assert list(shown) == [f"eta.v1 zone={zone}" for zone in ("east", "south", "west", "north")]
    assert watched.shows("Worst segments now: mpe")["eta.v1 zone=east"] < 0


def test_confusion_is_a_matrix_or_with_many_classes_the_commonest_mistakes(watched):
    cells = watched.shows("Confusion: pets")
    assert sum(cells.values()) == 400 and ("pets", ODD, "dog") in cells
    mistakes = watched.shows("Confusion: topics")
    assert len(mistakes) == 20 and all(re.fullmatch(r"c[1-9]\d* taken for c0", name) for name in mistakes)


@pytest.fixture(params=[None, *sorted((ROOT / "configs").glob("*.yaml"))], ids=lambda path: path and path.stem)
def generated(request, tmp_path):
    (config := tmp_path / "config.yaml").write_text(yaml.safe_dump({"models": MODELS}))
    return json.loads(json.dumps(dashboard(load(request.param or config)[1], "Models", "models")))


def test_grafanas_sdk_knows_every_key_and_value_and_no_panels_overlap(generated):
    assert grafana.faults(generated) == []
    assert all(panel["description"] and panel["fieldConfig"]["defaults"]["unit"] for panel in grafana.panels(generated))
    assert len({panel["id"] for panel in generated["panels"]}) == len(generated["panels"])
    places = [panel["gridPos"] for panel in generated["panels"]]
    assert all(place["x"] + place["w"] <= 24 for place in places)
    for a, b in combinations(places, 2):
        assert a["y"] + a["h"] <= b["y"] or a["x"] + a["w"] <= b["x"]


def test_the_check_by_the_sdk_finds_mistakes(watched):
    panel = watched.panel("mae")
    options = panel["options"] | {"tooltips": {}, "legend": panel["options"]["legend"] | {"placement": "top"}}
    assert grafana.faults(watched.dashboard | {"panels": [panel | {"options": options}]}) == [
        "unknown key .panels.options.tooltips",
        "VizLegendOptions.placement cannot be 'top'",
    ]


def test_the_title_and_uid_can_be_chosen(watched):
    chosen = json.loads(run("dashboard", watched.monitor.config, "--title", "Fraud", "--uid", "fraud").stdout)
    assert (chosen["title"], chosen["uid"]) == ("Fraud", "fraud")
    assert "up to 40 letters" in run("dashboard", watched.monitor.config, "--uid", "a/b").stderr
