"""Windows that change a little at a time must hold what windows that are filled at once do."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.alerts.sampling import interval
from monitor.columns import take
from monitor.config import ModelConfig
from monitor.metrics.measure import measure
from monitor.pipeline.plan import plan_model
from monitor.store.blocks import Blocks
from monitor.store.pairs import Pairs
from monitor.tasks.multiclass import task as multiclass
from monitor.windows import by_group, recent
from monitor.windows.accumulators import accumulate, base
from monitor.windows.accumulators.base import InexactError
from monitor.windows.accumulators.sums import SAMPLES
from monitor.windows.aggregates import Aggregates
from monitor.windows.retraction import replace_pairs
from monitor.windows.segments import ALL
from tests.support.rig import HOUR, START, Rig
from tests.tasks import samples


def window_values(monitor):
    found = monitor.scrape().values().items()
    return {key: value for key, value in found if "window" in dict(key[1:]) and not key[0].endswith("_baseline")}


@pytest.fixture
def rigs(tmp_path):
    made = []

    def make(**settings):
        settings = {key: value for key, value in ({"alerts": []} | settings).items() if value is not None}
        made.append(Rig(tmp_path / str(len(made)), **settings))
        return made[-1]

    yield make
    for one in made:
        one.close()


@pytest.fixture
def scans(monkeypatch):
    """The times that panes were built from the store."""
    calls = []
    between = Pairs.between
    monkeypatch.setattr(Pairs, "between", lambda *arguments: calls.append(arguments) or between(*arguments))
    return calls


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass", "multilabel", "segmentation", "detection"])
def test_corrections_give_the_values_of_the_right_outcomes(rigs, scans, task):
    settings = {"task": task, "segments": ["part"], "windows": [50, "1h"]} | samples.SETTINGS.get(task, {})
    events = [one | {"timestamp": START - 1000 * (one["id"] % 2)} for one in samples.events(task, 160)]
    corrected, fresh = rigs(**settings), rigs(**settings)
    corrected.send(*events)
    for first in 3, 140:
        corrected.scrape()
        for at in range(first, first + 9):
            events[at]["outcome"] = events[at - 2]["outcome"]
            assert not corrected.send({"id": at, "outcome": events[at]["outcome"]})
    fresh.send(*events)
    expected = {key: value for key, value in window_values(fresh).items() if "estimated" not in key[0]}
    found = {key: value for key, value in window_values(corrected).items() if "estimated" not in key[0]}
    assert found == pytest.approx(expected, rel=1e-9, abs=1e-12)
    assert bool(scans) == (task == "detection")


@pytest.mark.parametrize(
    ("wrong", "right"),
    [([1e9], [1, 1, 1]), ([0.1, 0.7, 0.3], [0]), ([1e9, -1e9], [0.1, 0.5]), (10.0 ** np.arange(9, 0, -1), [0.3])],
)
@pytest.mark.parametrize("metric", ["rmse", "bias", "max_error", "r2"])
@pytest.mark.parametrize("at_once", [False, True])
def test_corrected_outliers_leave_no_trace(wrong, right, metric, at_once):
    configured = plan_model("m", ModelConfig(task="regression", metrics=[metric], alerts=[])).metrics[0]
    accumulators = [SAMPLES, *configured.accumulators]
    pairs = {"outcome": np.array([*wrong, *right], float), "prediction": np.zeros(len(wrong) + len(right))}
    overall = np.zeros(len(pairs["outcome"]), int)

    def value(tables):
        return measure(configured, Aggregates([ALL], {"": tables}), "").value

    tables = accumulate(accumulators, pairs, [overall])
    for which in np.array_split(np.arange(len(wrong)), 1 if at_once else len(wrong)):
        old = take(pairs, which)
        pairs["outcome"][which] = 0
        try:
            tables = replace_pairs(accumulators, tables, old, take(pairs, which), [overall[which]], 1)
        except InexactError:
            tables = accumulate(accumulators, pairs, [overall])
    assert value(tables) == pytest.approx(
        value(accumulate(accumulators, pairs, [overall])), rel=1e-11, abs=0, nan_ok=True
    )


def test_a_pane_that_cannot_take_a_correction_is_built_again(rigs, scans):
    monitor = rigs(task="regression", windows=["1h"], metrics=["rmse"])
    monitor.send(*({"id": at, "prediction": 0, "outcome": error} for at, error in enumerate([1e9, 1, 1, 1])))
    monitor.scrape()
    monitor.send({"id": 0, "outcome": 1})
    assert monitor.scrape().get("model_rmse") == 1
    assert len(scans) == 1


def test_a_backfill_is_learned_again_only_for_corrections_that_matter(rigs, monkeypatch):
    random = np.random.default_rng(0)
    scores = random.uniform(0.3, 0.7, 6000)
    outcomes = (random.random(len(scores)) < scores).astype(int).tolist()
    monitor = rigs(task="binary", alerts=None, windows=["7d"], baseline={"first": 5000})
    pairs = enumerate(zip(scores.tolist(), outcomes, strict=True))
    monitor.send(*({"id": at, "prediction": p, "outcome": y, "timestamp": START - 4e5 + at} for at, (p, y) in pairs))
    monitor.scrape()
    reads = []
    after = Blocks.after
    monkeypatch.setattr(Blocks, "after", lambda *arguments: reads.append(arguments) or after(*arguments))
    for ids, matters in (range(2), False), (range(2, 60), True):
        monitor.send(*({"id": at, "outcome": 1 - outcomes[at]} for at in ids))
        monitor.scrape()
        assert bool(reads) == matters


def test_corrections_among_pooled_scores_keep_auc_close(rigs, scans):
    random = np.random.default_rng(0)
    scores = random.random(12_000)
    outcomes = (random.random(len(scores)) < scores).astype(int)
    monitor = rigs(task="binary", windows=[len(scores), "1h"], segments=["part"], metrics=["auc"])
    pairs = enumerate(zip(scores.tolist(), outcomes.tolist(), strict=True))
    monitor.send(*({"id": at, "prediction": p, "outcome": y, "part": at % 2} for at, (p, y) in pairs))
    for ids in random.choice(len(scores), (5, 400), replace=False).tolist():
        monitor.scrape()
        monitor.send(*({"id": at, "outcome": 1 - int(outcomes[at])} for at in ids))
    scrape = monitor.scrape()
    assert scrape.get("model_auc", window="1h") == pytest.approx(scrape.get("model_auc", window="last_12000"), abs=1e-4)
    exact = scrape.by("segment", "model_segment_auc", window="last_12000")
    assert scrape.by("segment", "model_segment_auc", window="1h") == pytest.approx(exact, abs=1e-3)
    assert not scans


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_small_pages_and_batches_change_no_value(rigs, monkeypatch, task):
    settings = {"task": task, "segments": ["part", "few"], "max_segments": 6, "windows": [30, 400, "1h"]}
    settings |= samples.SETTINGS.get(task, {})

    def run():
        random = np.random.default_rng(0)
        monitor = rigs(**settings)
        events = [one | {"part": int(random.zipf(1.5)), "few": one["part"]} for one in samples.events(task, 900)]
        seen = []
        for start, end in zip([0, 600, 602, 603, 800], [600, 602, 603, 800, 900], strict=True):
            monitor.send(*(one | {"timestamp": monitor.now - random.uniform(0, 200)} for one in events[start:end]))
            monitor.send({"id": int(random.integers(start + 1)), "outcome": events[end - 1]["outcome"]})
            seen.append(window_values(monitor))
            monitor.wait(0.24 * HOUR)
        monitor.restart()
        return [*seen, window_values(monitor)]

    expected = run()
    monkeypatch.setattr(recent, "PAGE_BYTES", 10_000)
    monkeypatch.setattr("monitor.frozen.FEWEST_ROWS", 5)
    monkeypatch.setattr(base, "LIST_BYTES", 10_000)
    monkeypatch.setattr(by_group, "BATCH_ROWS", 500)
    monkeypatch.setattr(by_group, "FEW_ROWS", 0)
    monkeypatch.setattr("monitor.metrics.measure.FEW_ROWS", 0)
    for found, wanted in zip(run(), expected, strict=True):
        assert found == pytest.approx(wanted, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_errors_from_kept_blocks_equal_those_from_all_panes(rigs, task):
    monitor = rigs(task=task, windows=["1h"])
    random = np.random.default_rng(0)
    for step in range(60):
        scores = random.random(150)
        monitor.send_pairs((random.random(150) < scores).astype(int).tolist(), scores.tolist())
        monitor.pipeline.refresh()
        report = monitor.model.report
        parts = {way: dict(tables) for way, tables in report.aggregates.parts.items()}
        afresh = replace(report.aggregates, parts=parts, memo={})
        for measured in report.measured if step % 7 == 3 else ():
            if report.plan.has_interval(measured.configured):
                np.testing.assert_allclose(report.interval(measured), interval(measured.configured, afresh, "1h"))
        monitor.now += 31


def test_estimates_by_class_equal_those_from_every_cell(rigs, monkeypatch):
    metrics = ["accuracy", "error_rate", "macro_f1", "weighted_precision", "mcc", "kappa", "linear_kappa", "qwk"]

    def estimates():
        monitor = rigs(
            task="multiclass", classes=samples.CLASSES, windows=[100], metrics=metrics, baseline={"first": 100}
        )
        monitor.send(*samples.events("multiclass"))
        return {key: value for key, value in window_values(monitor).items() if key[0].endswith("_estimated")}

    expected = estimates()
    assert len(expected) == len(metrics)
    monkeypatch.setattr(multiclass, "MOST_ESTIMATED_CLASSES", 2)
    assert estimates() == pytest.approx(expected, rel=1e-9)
