"""The change detector, PSI, intervals and estimates."""

import numpy as np
import pytest
from river import drift
from sklearn.isotonic import IsotonicRegression

from monitor.baseline.calibration import UNCHANGED, calibration, isotonic
from monitor.baseline.detector import ChangeDetector, ChangeState
from monitor.baseline.page_hinkley import first_change
from tests.support.outside import shared_rows
from tests.support.rig import DAY, HOUR


def feed(rig, **columns):
    size = len(columns["prediction"])
    rig.model.accept([rig.model.plan.decoder.decode(columns, size, rig.now)], rig.now)


def forecasts(count, shift=0.0, seed=0, unit=1.0):
    random = np.random.default_rng(seed)
    outcome = unit * random.lognormal(4, 0.5, count)
    return {"outcome": outcome, "prediction": outcome * (1 - shift - 0.2 * random.normal(size=count))}


@pytest.mark.parametrize("shift", [0.05, -0.05])
def test_a_shift_in_mpe_alerts_with_its_direction_until_it_is_undone(rig, shift):
    rig, states = rig(baseline={"first": 10_000}), []
    for seed, (count, by) in enumerate([(20_000, 0), (2000, shift), (3000, 0)]):
        rig.wait(60)
        feed(rig, **forecasts(count, by, seed))
        scrape = rig.scrape()
        states.append((scrape.get("model_alert_breached", alert="ModelMpeDrift"), scrape.get("model_drift_direction")))
    assert states == [(0, 0), (1, np.sign(shift)), (0, -np.sign(shift))]
    assert scrape.get("model_drift_last_change_timestamp_seconds", signal="mpe") == rig.now


def test_unit_batching_and_restarts_leave_the_detector_alone(rig):
    def detected(unit, cuts):
        one, parts = rig(), [forecasts(6000, 0, 0, unit), forecasts(3000, 0.05, 1, unit)]
        for number, which in enumerate(np.split(np.arange(9000), cuts)):
            feed(one, **{name: np.concatenate([part[name] for part in parts])[which] for name in parts[0]})
            one.scrape()
            one.restart(crash=bool(number % 2))
        return one.scrape() and one.model.report.change

    whole, pieces = detected(1, []), detected(1e6, [7, 1234, 6111, 6300, 6777])
    assert (pieces.count, pieces.samples, pieces.worse) == (1, whole.samples, True)
    assert pieces.level == pytest.approx(whole.level)


def test_a_million_heavy_tailed_pairs_show_no_change():
    values, detector = 0.1 * np.random.default_rng(0).standard_t(3, 1_000_000), ChangeDetector(ChangeState())
    detector.add(values.clip(-1, 1), np.zeros(len(values)))
    assert detector.state.count == 0
    detector.add(values[:2000].clip(-1, 1) + 0.05, np.zeros(2000))
    assert detector.state.count == 1


def test_page_hinkley_equals_rivers():
    random = np.random.default_rng(0)
    values = random.normal(random.normal(0, 1.5, 60).repeat(80))
    rivers = drift.PageHinkley(min_instances=10, delta=0.5, threshold=12, alpha=1)
    start = 0
    changes = 0
    for at, value in enumerate(values):
        rivers.update(value)
        if rivers.drift_detected:
            assert first_change(values[start:], min_instances=10, delta=0.5, threshold=12) == at - start
            start = at + 1
            changes += 1
    assert first_change(values[start:], min_instances=10, delta=0.5, threshold=12) is None
    assert changes > 20


def test_a_classifier_without_scores_drifts_in_its_error_rate(rig):
    rig, random = rig("binary", classes=["a", "b"], baseline={"first": 3000}), np.random.default_rng(0)
    for wrong in 0.1, 0.25:
        rig.send_pairs(np.where(random.random(3000) < wrong, "b", "a").tolist(), ["a"] * 3000)
    scrape = rig.scrape()
    assert scrape.get("model_drift_level", signal="error_rate") == pytest.approx(0.25, abs=0.02)
    assert scrape.get("model_alert_breached", alert="ModelLossDrift") == 1
    assert scrape.get("model_accuracy_estimated", window="1h") is None


def test_a_daily_cycle_pages_nobody_but_harm_on_top_of_it_does(rig):
    rig, random, breached = rig(), np.random.default_rng(0), []
    for hour in range(54):
        rush = 7 <= hour % 24 < 10
        prediction = random.lognormal(4 + 0.3 * rush, 0.5, 1500 if rush else 500)
        noise = 0.1 * (1 + rush) * (10 if hour > 50 else 1)
        feed(rig, prediction=prediction, outcome=prediction * random.lognormal(0, noise, len(prediction)))
        rig.wait(HOUR)
        breached.append(any(verdict.breached for verdict in rig.model.report.verdicts))
    assert not any(breached[:51])
    assert breached[-1]


def test_psi_needs_no_outcome(rig):
    rig, random = rig(baseline={"first": 2000}, features=["age", "city"]), np.random.default_rng(0)

    def send(values, cities, start):
        rows = zip(values.tolist(), cities, strict=True)
        rig.send(*({"id": start + at, "prediction": p, "age": at, "city": c} for at, (p, c) in enumerate(rows)))

    send(first := random.normal(size=2000), ["Oslo", "Rome"] * 1000, 0)
    send(later := random.normal(0.8, size=1000), ["Oslo", "Lima", None, "N/A"] * 250, 2000)
    rig.restart()
    scrape, edges = rig.scrape(), np.quantile(first, np.arange(1, 10) / 10, method="lower")
    then, now = (np.bincount(np.searchsorted(edges, values)) / len(values) for values in (first, later))
    assert scrape.get("model_prediction_psi", window="last_1000") == pytest.approx(
        ((now - then) * np.log(now / then)).sum()
    )
    assert 1 < scrape.get("model_feature_psi", window="last_1000", feature="city") < np.inf
    assert scrape.by("feature", "model_feature_missing_ratio", window="last_1000") == {"age": 0, "city": 0.5}
    breached = {name for name, value in scrape.by("alert", "model_alert_breached").items() if value}
    assert breached == {"ModelPredictionDrift", "ModelFeatureDriftAge", "ModelFeatureDriftCity"}
    rig.wait(2 * DAY)
    assert rig.scrape().get("model_prediction_psi", window="1h") is None


def test_only_listed_fields_are_stored(rig):
    rig = rig(features=["age"])
    assert not rig.send({"id": 1, "prediction": 1, "age": [3], "name": 4}, {"id": 2, "prediction": 1, "age": "NaN"})
    assert rig.scrape().get("model_feature_missing_ratio", window="1h") == 0.5
    with rig.model.stream.opened(rig.now) as opened:
        assert [name for name in next(opened.ledger.events.after(0)) if ":" in name] == ["feature:age"]


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_estimates_warn_before_outcomes_arrive(rig, task):
    alert = {"name": "Soon", "metric": "accuracy_estimated", "window": 4000, "worse_by": "5%"}
    classes, random = list("ab" if task == "binary" else "abc"), np.random.default_rng(0)
    rig = rig(
        task, classes=classes, metrics=["accuracy", "auc"], windows=[4000], baseline={"first": 4000}, alerts=[alert]
    )

    def draw(concentration):
        true = random.dirichlet([concentration] * len(classes), 4000)
        said = true**2 / (true**2).sum(1, keepdims=True)  # overconfident
        outcomes = np.array(classes)[(random.random((4000, 1)) > true.cumsum(1)).sum(1)]
        return outcomes.tolist(), (said[:, 1] if task == "binary" else said).tolist()

    rig.send_pairs(*draw(0.4))
    assert rig.scrape().get("model_alert_breached") == 0
    outcomes, predictions = draw(1.5)
    rig.send(*({"id": at, "prediction": one} for at, one in enumerate(predictions)))
    early = rig.scrape()
    assert early.get("model_alert_breached") == 1
    rig.send(*({"id": at, "outcome": one} for at, one in enumerate(outcomes)))
    rig.restart()
    late = rig.scrape()
    for name in "accuracy", "auc":
        assert early.get(f"model_{name}_estimated") == pytest.approx(late.get(f"model_{name}"), abs=0.025)
        assert early.get(f"model_{name}_estimated") == late.get(f"model_{name}_estimated")


def test_calibration_is_scikit_learns_and_only_used_where_it_helps():
    random = np.random.default_rng(0)
    scores, weights, chance = random.random(2000).round(2), random.uniform(1, 2, 2000), random.random(2000)
    right = IsotonicRegression().fit(scores, outcomes := (chance < scores**3) * 1.0, weights).predict(scores)
    assert isotonic(scores, outcomes, weights)(scores) == pytest.approx(right)
    assert calibration(scores, outcomes, weights) is not UNCHANGED
    assert calibration(scores, (chance < scores) * 1.0, weights) is UNCHANGED


def test_estimates_on_car_loans_are_as_close_as_nannymls(rig):
    rig = rig("binary", metrics=["auc", "accuracy", "f1"], windows=[5000], baseline={"first": 50_000}, alerts=[])

    def columns(period):
        rows = shared_rows(f"car_loan/car_loan_{period}.csv.gz")
        names = {"prediction": "score", "decision": "prediction", "outcome": "outcome"}
        return {ours: np.array([float(row[theirs]) for row in rows]) for ours, theirs in names.items()}

    feed(rig, **columns("reference"))
    later, ours = columns("analysis"), []
    for start in range(0, 50_000, 5000):
        feed(rig, **{name: values[start : start + 5000] for name, values in later.items()})
        rig.pipeline.refresh()
        ours.append([abs(rig.model.report.estimate(one) - one.value[0]) for one in rig.model.report.measured])
    theirs = [
        [
            abs(float(row[f"{name}_estimated"]) - float(row[f"{name}_realized"]))
            for name in ("roc_auc", "accuracy", "f1")
        ]
        for row in shared_rows("car_loan/nannyml_cbpe_car_loan.csv")
        if row["period"] == "analysis"
    ]
    assert (np.mean(ours, axis=0) <= np.mean(theirs, axis=0) + 1e-9).all()


def test_the_interval_of_a_small_auc_is_delongs(rig):
    rig, rows = rig("binary", classes=["Good", "Poor"], scores="raw"), shared_rows("asah/aSAH.csv")
    rig.send_pairs([row["outcome"] for row in rows], [float(row["ndka"]) for row in rows])
    for window in "last_1000", "1h":
        ends = [rig.scrape().get(f"model_auc_{end}", window=window) for end in ("lower", "upper")]
        assert ends == pytest.approx([0.501244999271703, 0.722670989888189], abs=0.01)


def test_intervals_match_the_textbook_and_widen_for_correlated_errors(rig):
    def half_width(errors):
        one = rig(metrics=["bias"], windows=[len(errors), "1h"])
        feed(one, prediction=np.zeros(len(errors)), outcome=errors)
        upper, lower = (one.scrape().by("window", f"model_bias_{end}") for end in ("upper", "lower"))
        return [(upper[window] - lower[window]) / 2 for window in upper]

    errors = np.random.default_rng(0).normal(size=10_000)
    assert half_width(errors) == pytest.approx([0.0196] * 2, rel=0.35)
    assert half_width(errors[:1000].repeat(10)) == pytest.approx([0.0196 * 10**0.5] * 2, rel=0.35)


def test_a_feature_that_is_listed_later_gets_a_baseline_of_its_own(rig):
    rig = rig(baseline={"first": 100})
    rig.send(*({"id": at, "prediction": at % 7, "age": at % 5} for at in range(200)))
    rig.scrape()
    rig.reload(features=["age"])
    rig.scrape()
    rig.send(*({"id": at, "prediction": at % 7, "age": at % 5} for at in range(200, 400)))
    rig.restart(crash=True)
    assert rig.scrape().get("model_feature_psi", window="1h") == 0


def test_a_lagged_window_of_predictions_finds_those_that_came_late(rig):
    rig = rig(windows=[{"length": "1h", "lag": "2h"}])
    rig.send({"id": 1, "prediction": 1})
    rig.wait(HOUR)
    rig.send({"id": 2, "prediction": 1}, {"id": 3, "prediction": 1, "timestamp": rig.now - HOUR})
    rig.wait(1.5 * HOUR)
    assert rig.scrape().get("model_prediction_samples") == 2
