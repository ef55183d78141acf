"""What the default detection makes of a model's pairs."""

import numpy as np
import pytest

from monitor.pipeline.reset import reset_baseline
from tests.support.logs import breached, changed, during, incidents, log, post, rows_of, worsened
from tests.support.rig import DAY, HOUR, START
from tests.support.traffic import MODELS, pair


def pairs_until_paged(rig, factor):
    columns = log(22)
    post(one := rig(), worsened(columns, during(columns, 14), factor))
    incident = incidents(one)[-1]
    return (incident["opened_at"] - START - 14 * DAY) / DAY * 200


def test_the_larger_the_fault_the_sooner_the_page(rig):
    tenfold, doubled, mild = (pairs_until_paged(rig, factor) for factor in (10, 2, 1.3))
    assert 0 < tenfold < 8 < doubled < 100 < mild


def test_one_fault_is_one_incident_that_ends_soon_after_the_fix(rig):
    rig, columns = rig(), log(40)
    columns = worsened(columns, during(columns, 14, 34), 3)
    post(rig, rows_of(columns, during(columns, 0, 33)))
    scrape = rig.scrape()
    assert scrape.get("model_incident_open") == 1
    assert scrape.get("model_alert_baseline", alert="ModelWorse") == pytest.approx(5 * (2 / np.pi) ** 0.5, rel=0.05)
    assert scrape.get("model_alert_breached", alert="ModelMaeWorse") == 1

    post(rig, rows_of(columns, during(columns, 33, 34.5)))
    (incident,) = incidents(rig)
    assert abs(incident["onset"] - START - 14 * DAY) < 3 * HOUR
    assert 0 < incident["closed_at"] - START - 34 * DAY < 12 * HOUR
    assert not any(rig.scrape().by("alert", "model_alert_breached").values())  # though the windows are still bad


def test_a_much_worse_fault_during_an_incident_is_news(rig):
    rig, columns = rig(), log(20)
    post(rig, worsened(worsened(columns, during(columns, 14), 1.8), during(columns, 18), 6))
    (incident,) = incidents(rig)
    worst, first = incident["alerts"]
    assert (worst["name"], worst["severity"], first["name"]) == ("ModelMuchWorse", "critical", "ModelWorse")
    assert 0 < worst["opened_at"] - START - 18 * DAY < 3 * HOUR


def test_segments_are_judged_and_the_worst_is_named_first(rig):
    rig, columns = rig(segments=["region"], max_segments=3), log(15, per_day=1000)
    columns["region"] = np.random.default_rng(1).choice(5, 15_000, p=[0.02, 0.02, 0.9, 0.03, 0.03])
    columns["region"][:3] = 0, 1, 2
    columns = worsened(columns, columns["region"] == 1, 2)  # as it always has been
    columns = worsened(columns, during(columns, 13) & (columns["region"] == 0), 3)
    post(rig, worsened(columns, during(columns, 14) & (columns["region"] == 1), 8))
    assert breached(rig) == [("ModelWorse", "1"), ("ModelWorse", "0")]
    assert rig.scrape().get("model_alert_baseline", alert="ModelWorse", segment="1") == pytest.approx(8, rel=0.15)
    assert "MAE for region 1 rose to" in incidents(rig)[0]["alerts"][0]["text"]


def test_errors_that_grow_with_the_prediction_and_the_hour_are_no_fault(rig):
    rig, columns = rig(), log(30, per_day=500)
    rush = (columns["timestamp"] // HOUR % 24 == 8) & (columns["timestamp"] // DAY % 7 < 5)
    columns["prediction"] = np.exp(columns["prediction"] / 25) * np.where(during(columns, 20, 25), 3, 1)
    columns["outcome"] = columns["prediction"] * np.random.default_rng(1).lognormal(0, np.where(rush, 0.2, 0.1))
    post(rig, columns)
    assert not incidents(rig)


def test_a_slow_decay_does_not_become_normal(rig):
    rig, columns = rig(), log(70)
    post(rig, worsened(columns, True, 1.01 ** np.maximum(0, np.arange(14_000) / 200 - 30)))
    assert breached(rig) == [("ModelWorse", "")]


@pytest.mark.parametrize(("factor", "pages"), [(1.8, False), (5, True)])
def test_in_the_first_week_only_a_gross_fault_pages(rig, factor, pages):
    rig, columns = rig(), log(3)
    post(rig, worsened(columns, during(columns, 2), factor))
    assert bool(breached(rig)) == pages


def test_one_wild_pair_neither_pages_nor_blinds(rig):
    rig, columns = rig(), log(16)
    columns["outcome"][[40, 2500]] = 1e30
    post(rig, worsened(columns, during(columns, 15), 3))
    (incident,) = incidents(rig)
    assert incident["opened_at"] > START + 15 * DAY


def test_a_model_that_has_never_erred_is_paged_when_it_does(rig):
    rig, columns = rig(), log(12)
    post(rig, worsened(columns, during(columns, 0, 11), 0))
    assert breached(rig) == [("ModelWorse", "")]


def test_scores_of_other_requests_are_paged(rig):
    rig, columns = rig("binary"), log(34, task="binary")
    post(rig, changed(columns, during(columns, 30), prediction=columns["prediction"][::-1]))
    (incident,) = incidents(rig)
    assert incident["opened_at"] - START > 14 * DAY and incident["alerts"][0]["text"].startswith("log loss rose to")


def test_shuffled_scores_are_paged_within_a_few_dozen_rare_positives(rig):
    rig, columns, random = rig("binary"), log(18, per_day=2000, task="binary"), np.random.default_rng(0)
    chance = 1 / (1 + np.exp(random.normal(7.5, 2.2, len(columns["prediction"]))))  # 0.5% positives, and an AUC of 0.94
    columns |= {"prediction": chance, "outcome": (random.random(len(chance)) < chance) * 1}
    post(rig, changed(columns, during(columns, 14), prediction=chance[::-1]))
    (incident,) = incidents(rig)
    assert incident["opened_at"] - START > 14 * DAY


@pytest.mark.parametrize("task", MODELS)
def test_every_task_is_judged_by_its_loss(rig, task):
    rig, random = rig(task, **MODELS[task]), np.random.default_rng(0)
    for day in range(15):
        assert not breached(rig)
        assert not rig.send(*(pair(task, random, 0.9 * (day == 14)) for _ in range(60 + 140 * (day == 14))))
        rig.wait(DAY)
    assert ("ModelWorse", "") in breached(rig)


def test_a_reset_accepts_the_present_level_and_goes_on_judging(rig):
    rig, columns = rig(), log(19)
    columns = worsened(worsened(columns, during(columns, 14), 2), during(columns, 18), 3)
    post(rig, rows_of(columns, during(columns, 0, 16)))
    assert breached(rig)
    reset_baseline(rig.model, rig.now)
    rig.restart(crash=True)
    assert not breached(rig) and rig.scrape().get("model_alert_evaluable", alert="ModelWorse") == 1
    post(rig, rows_of(columns, during(columns, 16)))
    second, first = incidents(rig)
    assert first["closed_at"] < START + 16 * DAY and 0 < second["opened_at"] - START - 18 * DAY < 6 * HOUR


def test_after_a_retrain_the_old_models_late_outcomes_are_not_learned(rig):
    """Under `settle` they keep coming for days. Were they learned, a relapse would pass for normal."""
    rig, columns = rig(settle="10d", max_delay="30d"), log(46)
    columns = worsened(columns, during(columns, 12, 24) | during(columns, 34), 3) | {"id": np.arange(9200)}
    for day in range(46):
        post(rig, rows_of(columns, during(columns, day, day + 1)))
        assert bool(breached(rig)) == (day in (22, 23, 44, 45))
        if day == 23:
            reset_baseline(rig.model, rig.now)


def test_the_default_alerts_can_stand_beside_others_or_be_switched_off_for_a_while(rig):
    own = {"name": "High", "metric": "mae", "window": 100, "above": 8}
    rig, columns = rig(alerts=["default", own], segments=["region"]), log(15)
    post(rig, worsened(columns, during(columns, 14), 3))
    assert breached(rig) == [("ModelWorse", ""), ("High", "")]
    (incident,) = incidents(rig)
    assert {alert["name"] for alert in incident["alerts"]} == {"ModelWorse", "High"}
    rig.reload(alerts=[own], segments=[])
    assert breached(rig) == [("High", "")]
    rig.reload(alerts=["default", own], segments=["region"], max_segments=500)
    assert incidents(rig) == [incident]


def test_a_gross_daily_cycle_pages_twice_and_is_then_learned(rig):
    rig, columns = rig(), log(20, per_day=1000, start=START - 8 * HOUR)
    post(rig, worsened(columns, columns["timestamp"] % DAY // HOUR // 6 == 2, 6))
    assert 1 <= len(incidents(rig)) <= 3 and rig.model.report.findings.is_mature


def test_a_fault_in_a_fifth_of_the_traffic_is_one_incident(rig):
    rig, columns = rig(), log(16, per_day=1000)
    post(rig, worsened(columns, during(columns, 14) & (columns["distance"] > 4.1), 8))
    assert len(incidents(rig)) == 1


def test_a_ranking_that_loses_all_its_clicks_is_paged(rig):
    rig, random = rig("ranking"), np.random.default_rng(0)
    for day in range(12):
        assert not breached(rig)
        clicks = random.random(200) < 0.5 * (day < 11)
        rig.send(*({"prediction": random.permutation(5).tolist(), "outcome": [0] * int(click)} for click in clicks))
        rig.wait(DAY)
    assert breached(rig) == [("ModelWorse", "")]


def test_a_variant_may_be_added_and_removed(rig):
    rig, columns = rig(), log(16) | {"id": np.arange(3200), "version": np.ones(3200, int)}
    post(rig, rows_of(columns, during(columns, 0, 10)))
    rig.reload(variant="version")
    post(rig, rows_of(columns, during(columns, 10, 12)))
    rig.reload(variant=None)
    post(rig, rows_of(worsened(columns, during(columns, 15), 4), during(columns, 12)))
    assert breached(rig) == [("ModelWorse", "")]
