import importlib
import inspect
import sys

import numpy as np
import pytest
from river import metrics as river

from monitor.config import ModelConfig
from monitor.errors import SettingError, UserError
from monitor.metrics.custom import function
from monitor.pipeline.plan import plan_model
from tests.support.rig import MINUTE
from tests.tasks.samples import CLASSES, SETTINGS, events


@pytest.fixture
def with_loss(rig, tmp_path, monkeypatch):
    """Starts a model whose metric `own` is `def loss(y, p, ...)` with the given body."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(body):
        (tmp_path / "losses.py").write_text(f"import numpy as np\ndef loss(y, p, scale=1):\n    {body}\n")
        sys.modules.pop("losses", None)
        importlib.invalidate_caches()
        function._file_digest.cache_clear()

    def start(body, name="own", task="regression", more=(), **spec):
        write(body)
        own = {name: {"function": "losses.loss", "folder": str(tmp_path)} | spec}
        return rig(task, custom_metrics=own, windows=["1h"], **dict(more))

    start.write = write
    return start


def test_a_function_is_averaged_by_weight_and_segment_and_can_alert(with_loss):
    more = {"segments": ["part"], "metrics": ["mae"], "alerts": [{"metric": "own", "above": 7, "min_samples": 1}]}
    model = with_loss("return scale * (y - p)", arguments={"scale": 2.5}, more=more)
    model.send({"outcome": 2, "prediction": 1, "part": "x"}, {"outcome": 5, "prediction": 1, "weight": 2})
    scrape = model.scrape()
    assert (scrape.get("model_own"), scrape.get("model_segment_own", segment="x")) == (7.5, 2.5)
    assert (scrape.get("model_alert_breached"), scrape.get("model_metric_failures_total")) == (1, 0)


def test_classes_come_as_positions(with_loss):
    model = with_loss("return np.array([[0, 1], [9, 0]])[y, p]", task="multiclass", more={"classes": ["a", "b"]})
    model.send_pairs("ab", "ba")
    assert model.scrape().get("model_own") == 5


@pytest.mark.parametrize(
    ("body", "value", "excluded", "logged"),
    [
        ("raise RuntimeError('broken')", None, 4, "broken"),
        ("raise SystemExit", None, 4, "SystemExit"),
        ("return np.mean(y - p)", None, 4, "not one number for each pair"),
        ("return y.astype(str)", None, 4, "not one number for each pair"),
        ("return None", None, 4, "not one number for each pair"),
        ("return 6 / y", 11 / 3, 1, "not a finite number"),
        ("y *= 6; p[:] = 0; return [36 / int(one) for one in y]", 11 / 3, 1, "ZeroDivisionError"),
    ],
)
def test_a_failure_is_counted_and_logged_and_harms_nothing_else(with_loss, caplog, body, value, excluded, logged):
    model = with_loss(body)
    model.send_pairs([1, 0, 2, 3], [1, 1, 1, 1])
    scrape = model.scrape()
    assert (scrape.get("model_own"), scrape.get("model_mae")) == pytest.approx((value, 1))
    assert scrape.get("model_excluded_samples", metric="own") == excluded
    assert scrape.get("model_metric_failures_total", metric="own") >= 1
    assert logged in caplog.text


def test_edited_code_refills_the_windows(with_loss):
    model = with_loss("return y")
    model.send_pairs([3], [1])
    model.wait(MINUTE)
    with_loss.write("return 1 * p")  # Python takes a file of the same size and second for unchanged
    model.restart()
    assert model.scrape().get("model_own") == 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"function": "nowhere.loss"}, r"config.yaml:\d+: models.m.custom_metrics.own.function: .*No module named"),
        ({"function": "losses"}, "is not a function"),
        ({"arguments": {"scales": 1}}, "unexpected keyword argument 'scales'"),
        ({"river": "MAE"}, "either `function`"),
        ({"name": "rmse"}, "built-in series"),
        ({"name": "own_total"}, "built-in series"),
        ({"name": "Own cost"}, "lower-case letters"),
        ({"function": None, "river": "SMAP"}, "did you mean 'SMAPE'"),
        ({"function": None, "river": "F1"}, "does not suit a regression model"),
        ({"function": None, "river": "R2"}, "the built-in r2"),
    ],
)
def test_a_mistake_is_found_when_the_config_is_read(with_loss, spec, message):
    with pytest.raises(UserError, match=message):
        with_loss("return y", **spec)


def suitable(task):
    """Each of river's classes that the config accepts, with the arguments that it needs."""
    for name in filter(lambda name: inspect.isclass(getattr(river, name)), river.__all__):
        arguments = {"beta": 2} if name.endswith("FBeta") else {}
        if task == "multiclass" and "pos_val" in inspect.signature(getattr(river, name)).parameters:
            arguments["pos_val"] = "b"
        spec = {"river": name, "arguments": arguments}
        try:
            plan_model("m", ModelConfig(task=task, custom_metrics={"own": spec}, **SETTINGS.get(task, {})))
            yield f"river_{name.lower()}", spec
        except SettingError:
            pass


def fed_one_by_one(task, spec, rows):
    metric = getattr(river, spec["river"])(**spec["arguments"])
    for row in rows:
        y, p = row["outcome"], row["prediction"]
        if task == "regression":
            p = p["0.5"]
        else:
            y, p = (y == 1, {False: 1 - p, True: p}) if task == "binary" else (y, dict(zip(CLASSES, p, strict=True)))
            p = max(p, key=p.get) if metric.requires_labels else p
        metric.update(y, p, row["weight"] if metric.works_with_weights else 1)
    return metric.get()


@pytest.mark.parametrize(("task", "fewest"), [("regression", 6), ("binary", 30), ("multiclass", 30)])
def test_rivers_metrics_equal_river_on_the_same_pairs(rig, task, fewest):
    specs = dict(suitable(task))
    assert len(specs) >= fewest
    model = rig(task, custom_metrics=specs, windows=[50, "1h"], segments=["part"], **SETTINGS.get(task, {}))
    rows = [row for row in events(task, 150) if task != "regression" or row["outcome"] > -1]
    for some in rows[:70], rows[70:]:
        model.send(*some)
        model.wait(2 * MINUTE)
    scrape, part = model.scrape(), [row for row in rows if row["part"] == "x"]
    for series, where, chosen in (
        ("", {"window": "last_50"}, rows[-50:]),
        ("segment_", {"window": "1h", "segment": "x"}, part),
    ):
        found = {name: scrape.get(f"model_{series}{name}", **where) for name in specs}
        assert found == pytest.approx({name: fed_one_by_one(task, spec, chosen) for name, spec in specs.items()})


def test_a_river_metric_forgets_an_outlier_and_survives_a_pair_that_it_cannot_take(rig):
    model = rig(custom_metrics={"own": {"river": "RMSE"}, "logs": {"river": "RMSLE"}}, windows=[2])
    model.send_pairs([1e12], [0])
    model.wait(MINUTE)
    model.send_pairs([1, -5], [0, -4])
    scrape = model.scrape()
    assert (scrape.get("model_own"), scrape.get("model_logs")) == (1, np.log(2))
    assert scrape.get("model_metric_failures_total", metric="logs") >= 1


@pytest.mark.parametrize(
    ("hang", "logged"),
    [
        ("__import__('time').sleep(999)", "did not return within 1 s"),
        ("[0 for _ in iter(int, 1) if _]", "did not return within 1 s"),
        ("sum(range(10**15))", "did not return within 1 s"),  # one C call, which holds the GIL
        ("__import__('os')._exit(3)", "ended with status 3"),
    ],
)
def test_a_function_that_hangs_or_crashes_is_cut_off_until_a_reload(with_loss, caplog, hang, logged):
    model = with_loss(f"return {hang} if 13 in y else y", timeout="1s")
    for outcome in 13, 2:
        model.send_pairs([outcome], [1])
        scrape = model.scrape()
    assert (scrape.get("model_own"), scrape.get("model_mae")) == (None, 6.5)
    assert scrape.get("model_excluded_samples", metric="own") == 2
    assert logged in caplog.text
    model.reload()
    model.send_pairs([4], [1])
    assert model.scrape().get("model_own") == 4
