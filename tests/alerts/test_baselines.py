import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import root_mean_squared_error

from monitor.baseline import sample, thinning
from monitor.config import ModelConfig
from monitor.config.alerts import First
from monitor.errors import SettingError, UserError
from monitor.pipeline.plan import plan_model
from monitor.pipeline.report import assess
from monitor.pipeline.reset import reset_baseline
from monitor.windows.aggregates import Aggregates
from monitor.windows.segments import ALL, Segment
from tests.support.rig import DAY, HOUR
from tests.support.traffic import MODELS, pair

WORSE = {"name": "Worse", "metric": "rmse", "worse_by": "5%"}


def send(rig, count, noise=1.0, seed=0, **fields):
    """Returns the pairs' RMSE."""
    outcomes, predictions = 100 + noise * np.random.default_rng(seed).normal(size=count), np.full(count, 100.0)
    rig.send_pairs(outcomes, predictions, **fields)
    return root_mean_squared_error(outcomes, predictions)


def verdict(rig, alert="Worse", **labels):
    scrape = rig.scrape()
    return tuple(scrape.get(f"model_alert_{part}", alert=alert, **labels) for part in ("breached", "evaluable"))


def baseline(rig, metric="rmse"):
    return rig.scrape().get(f"model_{metric}_baseline", window="last_1000")


@pytest.mark.parametrize("crash", [False, True])
def test_the_first_pairs_stay_the_baseline_after_they_have_expired(rig, crash):
    rig = rig(baseline={"first": 2000}, max_delay="1d", metrics=["rmse"], alerts=[WORSE])
    first = send(rig, 2000)
    send(rig, 1000, seed=1)
    assert verdict(rig) == (0, 1)
    for _ in range(3):
        rig.wait(2 * DAY)
    rig.restart(crash=crash, metrics=["rmse", "mse"])
    send(rig, 1000, noise=1.3)
    assert (baseline(rig), baseline(rig, "mse")) == pytest.approx((first, first**2), rel=1e-9)
    assert verdict(rig) == (1, 1)


def test_the_default_baseline_takes_both_a_day_and_a_thousand_pairs(rig):
    busy, slow = rig(), rig()
    for hour in range(30):
        for one, count in (busy, 100), (slow, 30):
            send(one, count, seed=hour)
            one.wait(HOUR)
    assert [busy.scrape().get(f"model_baseline_{part}") for part in ("ready", "samples")] == [1, 2400]
    assert (baseline(slow), verdict(slow, "ModelRmseWorse")) == (None, (0, 0))
    send(slow, 200)
    assert [slow.scrape().get(f"model_baseline_{part}") for part in ("ready", "samples")] == [1, 1000]


def test_a_correction_reaches_the_baseline(rig):
    rig = rig(baseline={"first": 2})
    rig.send({"id": 1, "prediction": 0, "outcome": 1e9}, {"id": 2, "prediction": 0, "outcome": 1})
    assert baseline(rig) > 1e8
    rig.wait(HOUR)
    rig.send({"id": 1, "outcome": 1})
    assert baseline(rig) == 1
    rig.restart(crash=True)
    assert baseline(rig) == 1


def test_each_segment_has_its_own_baseline_and_verdict(rig):
    rig = rig(baseline={"first": 1000}, segments=["region"], alerts=[WORSE | {"per_segment": True}])
    usual = {"calm": send(rig, 1000, region="calm"), "wild": send(rig, 1000, noise=5, region="wild")}
    send(rig, 1000, noise=1.5, seed=1, region="calm")
    send(rig, 1000, noise=5, seed=2, region="wild")
    scrape = rig.scrape()
    assert scrape.by("segment", "model_segment_rmse_baseline", window="1h") == pytest.approx(usual)
    assert scrape.by("segment", "model_alert_breached") == {"calm": 1, "wild": 0}


def test_segments_that_come_and_go_do_not_pile_up(rig):
    rig = rig(baseline={"first": 10}, segments=["batch"], max_segments=1)
    for day in range(14):
        own = send(rig, 10, seed=day, batch=f"b{day}")
        assert rig.scrape().by("segment", "model_segment_rmse_baseline", window="1h") == pytest.approx({f"b{day}": own})
        rig.wait(2 * DAY)
    assert len(rig.model.report.aggregates.baseline.segments) <= 10


def test_a_canary_is_judged_against_the_segment_beside_it(rig):
    alert = {"metric": "rmse", "worse_by": "5%", "per_segment": True}
    rig = rig(segments=["version", "region"], baseline={"segment": {"version": "v1"}}, alerts=[alert])
    usual = send(rig, 1000, version="v1")
    send(rig, 1000, seed=1, version="v2")
    send(rig, 500, noise=1.4, seed=2, version="v3")
    scrape = rig.scrape()
    assert scrape.by("segment", "model_alert_breached", alert="ModelRmseWorsePerSegment") == {"v2": 0, "v3": 1}
    assert scrape.get("model_alert_baseline", alert="ModelRmseWorsePerSegment", segment="v3") == pytest.approx(usual)


def test_a_file_is_the_baseline_at_once_and_a_reset_reads_it_again(rig, tmp_path):
    def write(error):
        rows = (f"100,{100 + error * (-1) ** row},{'ab'[row % 2]}\r\n" for row in range(200))
        (tmp_path / "holdout.csv").write_text("\ufeffprediction,outcome,region\r\n" + "".join(rows) + "100,,a\r\n")

    write(1)
    rig = rig(baseline={"file": "../holdout.csv"}, segments=["region"], alerts=[WORSE])
    assert baseline(rig) == 1
    send(rig, 1000, noise=2, region="a")
    assert rig.scrape().by("segment", "model_segment_rmse_baseline", window="1h") == {"a": 1}
    assert verdict(rig) == (1, 1)
    write(2)
    reset_baseline(rig.model, rig.now)
    assert (baseline(rig), verdict(rig)) == (2, (0, 1))
    (tmp_path / "holdout.csv").write_text("prediction,outcome\n1,2\n1,oops\n")
    with pytest.raises(SettingError, match=r"holdout.csv:3: outcome: 'oops' is not a number"):
        reset_baseline(rig.model, rig.now)
    assert baseline(rig) == 2


def test_after_a_reset_the_old_model_neither_teaches_nor_pages(rig):
    rig = rig(baseline={"first": 1000}, alerts=[WORSE])
    send(rig, 1000)
    send(rig, 3000, noise=3)
    rig.send({"id": "old", "prediction": 0})
    assert verdict(rig) == (1, 1)
    reset_baseline(rig.model, rig.now)
    assert (baseline(rig), verdict(rig)) == (None, (0, 0))
    rig.send({"id": "old", "outcome": 50})
    new = send(rig, 1000, noise=0.5)
    rig.restart(crash=True)
    assert (baseline(rig), verdict(rig)) == (pytest.approx(new), (0, 1))


def test_the_reset_route(daemon):
    daemon = daemon({"m": {"task": "regression", "baseline": {"first": 1}}})
    daemon.post([{"prediction": 1, "outcome": 2}])
    assert daemon.request("POST", "/v1/models/x/baseline/reset").status == 404
    assert daemon.request("POST", "/v1/models/m/baseline/reset").status == 200
    daemon.post([{"prediction": 1, "outcome": 4}])
    assert daemon.scrape().get("model_mae_baseline", window="1h") == 3


def test_an_outage_keeps_a_breach_and_a_recovery_ends_it(rig):
    rig = rig(baseline={"first": 1000}, alerts=[WORSE | {"window": "1h"}])
    send(rig, 1000)
    rig.wait(2 * HOUR)
    states = []
    for noise in 1.13, 1.3, 1.13, None, 1.0:
        if noise:
            send(rig, 1000, noise=noise)
        states.append(verdict(rig))
        rig.wait(2 * HOUR)
    assert states == [(0, 1), (1, 1), (1, 1), (1, 0), (0, 1)]


def test_more_segments_make_each_verdict_stricter(rig):
    def breached(others):
        one = rig(baseline={"first": 100}, windows=[100], segments=["s"], alerts=[WORSE | {"per_segment": True}])
        for other in range(others):
            send(one, 100, s=other)
        send(one, 100, s="x")
        send(one, 100, noise=1.5, s="x")
        return verdict(one, segment="x")[0]

    assert (breached(0), breached(99)) == (1, 0)


@pytest.mark.parametrize("task", MODELS)
def test_default_alerts_catch_harm_in_every_task_also_when_pooled(rig, task):
    count, random = 150 if task in ("detection", "segmentation") else 500, np.random.default_rng(0)
    rig = rig(task, **MODELS[task], windows=[count], baseline={"first": count})
    for harm in 0, 0, 0.7:
        assert not rig.send(*(pair(task, random, harm) for _ in range(count)))
        assert any(rig.scrape().by("alert", "model_alert_breached").values()) == bool(harm)
    report = rig.model.report
    assert all(lower <= one.value[0] <= upper for one in report.measured if report.plan.has_interval(one.configured)
               for lower, upper in [report.interval(one)])  # fmt: skip
    pooled = assess(report.plan, [Aggregates([ALL], {}), report.aggregates], {}, {}, report.findings, set(), rig.now)
    assert [(one.breached, one.text) for one in pooled.verdicts] == [
        (one.breached, one.text) for one in report.verdicts
    ]


@settings(max_examples=25)
@given(st.lists(st.integers(1, 599), max_size=8, unique=True), st.sampled_from([First(50, 0), First(20, 400)]))
def test_a_sample_does_not_depend_on_batching(cuts, first):
    numbers, named = np.arange(1, 601), {0: ALL, 1: Segment("s", "a"), 2: Segment("s", "b")}

    def kept(cuts):
        one = sample.FirstRows(sample.new_state(first), (), "outcome_time")
        one.state.segment_room = 8
        for some in np.split(numbers, sorted(cuts)):
            rows = {"seq": some, "event": some, "outcome_time": some * 1.0, "arrival": some * 1.0}
            one.add(rows, [some * 0, 1 + (some % 5 == 0)], named)
        return sorted(zip(*one.rows.columns("group", "event").values(), strict=True))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(thinning, "OVERALL_ROWS", 60)
        whole = kept([])
        assert kept(cuts) == whole
    assert 50 <= sum(group == 0 for group, _ in whole) <= 65


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"alerts": [{"metric": "mpe", "worse_by": "5%"}]}, "give an amount such as 0.05"),
        ({"alerts": [{"metric": "rmse", "worse_by": "lots"}]}, "is not a margin"),
        ({"alerts": [{"metric": "rmse_estimated", "above": 1}]}, "cannot be estimated"),
        ({"alerts": [{"metric": {"feature_psi": {"feature": "aeg"}}, "above": 1}], "features": "age"}, "mean 'age'"),
        ({"baseline": {"first": "soon"}}, "neither a number of pairs"),
        ({"baseline": {"segment": {"version": "v1"}}}, r"add \[version\]"),
        ({"baseline": {"file": "nowhere.csv"}}, "nowhere.csv"),
    ],
)
def test_mistakes_are_explained(rig, settings, cause):
    with pytest.raises(UserError, match=cause):
        rig(**settings)


def test_an_empty_list_switches_the_alerts_off():
    assert plan_model("m", ModelConfig(task="regression", alerts=[])).alerts == ()


def test_drift_of_predictions_is_measured_after_a_crash_before_the_first_save(rig):
    rig = rig(windows=[2000], baseline={"first": 1000})
    rig.send_pairs(range(2000), [at % 97 for at in range(2000)])
    before = rig.scrape().get("model_prediction_psi")
    assert before > 0
    rig.restart(crash=True)
    assert rig.scrape().get("model_prediction_psi") == before
