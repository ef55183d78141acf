"""What the default detection makes of predictions and features, without any outcome."""

import numpy as np
import pytest

from monitor.pipeline.reset import reset_baseline
from tests.support.logs import breached, changed, during, incidents, log, post, rows_of
from tests.support.rig import DAY, HOUR, START

MODEL = {"segments": ["region"], "features": ["distance"]}


def predictions(days, **options):
    columns = log(days, **options)
    del columns["outcome"]
    return columns | {"id": np.arange(len(columns["prediction"]))}


@pytest.mark.parametrize(
    ("values", "name", "text"),
    [
        ({"prediction": 99}, "ModelPredictionsBroken", "predictions{} have all been 99"),
        ({"prediction": np.arange(2400) + 6000}, "ModelPredictionsBroken", "predictions{} are far out of range"),
        ({"distance": 0}, "ModelFeatureBroken", "feature distance{} has been 0 in the last"),
        ({"distance": np.nan}, "ModelFeatureBroken", "feature distance{} has been missing"),
    ],
)
@pytest.mark.parametrize("region", [None, 2])
def test_a_plain_fault_pages_and_ends_soon_after_the_fix(rig, values, name, text, region):
    rig, columns = rig(**MODEL), predictions(12)
    where = during(columns, 10, 11) & (region is None or columns["region"] == region)
    post(rig, changed(columns, where, **values))
    (incident,) = incidents(rig)
    (alert,) = incident["alerts"]
    assert (alert["name"], alert["segment"]) == (name, region and "2")
    assert text.format(" for region 2" if region else "") in alert["text"]
    assert 0 <= incident["onset"] - START - 10 * DAY < 2 * HOUR
    assert incident["opened_at"] - START < 10.4 * DAY and 11 * DAY < incident["closed_at"] - START < 11.3 * DAY


def test_what_the_calendar_and_the_seasons_do_is_no_fault(rig):
    features = ["weekday", "month", "is_weekend", "rare", "currency", "never", "optional", "distance"]
    rig, columns = rig(segments=["region"], features=features), predictions(70, per_day=100)
    day, random = (columns["timestamp"] - START) // DAY, np.random.default_rng(1)
    columns |= {"weekday": day % 7, "month": day // 30, "is_weekend": day % 7 // 5, "currency": columns["region"]}
    columns |= {"rare": random.random(7000) // 0.98, "optional": np.where(random.random(7000) < 0.8, np.nan, day)}
    columns["distance"] *= 1 + day
    is_night = columns["timestamp"] / HOUR % 24 < 8 + day / 10
    post(rig, columns | {"prediction": np.where(is_night, 0, columns["prediction"] * np.where(day > 50, 3, 1))})
    assert not incidents(rig)


def test_a_client_that_retries_one_request_is_no_fault(rig):
    rig = rig()
    post(rig, predictions(10))
    rig.send(*({"id": f"again{number}", "prediction": 7} for number in range(50)))
    assert not incidents(rig)


def test_a_stuck_list_pages_too(rig):
    rig, random = rig("ranking"), np.random.default_rng(0)
    rig.send(*({"id": number, "prediction": random.permutation(9).tolist()} for number in range(1100)))
    rig.send(*({"id": -number, "prediction": ["popular"]} for number in range(1, 200)))
    assert breached(rig) == [("ModelPredictionsBroken", "")]


def test_a_segment_that_stays_stuck_after_the_rest_is_mended_is_named(rig):
    rig, columns = rig(**MODEL), predictions(13)
    post(rig, changed(columns, during(columns, 10, 11) | (during(columns, 10) & (columns["region"] == 1)), distance=0))
    assert breached(rig) == [("ModelFeatureBroken", "1")]
    assert rig.scrape().get("model_alert_breached", alert="ModelFeatureBroken", feature="distance", segment="1") == 1


def test_a_reset_accepts_a_feature_that_is_gone_for_good(rig):
    rig, columns = rig(**MODEL), predictions(20)
    columns = changed(columns, during(columns, 10), distance=np.nan)
    post(rig, rows_of(columns, during(columns, 0, 10.1)))
    assert breached(rig) == [("ModelFeatureBroken", "")]
    reset_baseline(rig.model, rig.now)
    post(rig, rows_of(columns, during(columns, 10.1)))
    assert not breached(rig)


def test_the_breach_of_a_segment_that_has_gone_ends(rig):
    rig, columns = rig(**MODEL), predictions(15)
    columns = changed(columns, during(columns, 10) & (columns["region"] == 1), prediction=0)
    post(rig, rows_of(columns, during(columns, 0, 11) | (columns["region"] != 1)))
    (incident,) = incidents(rig)
    assert incident["closed_at"] and not breached(rig)


def test_each_outage_is_paged_as_soon_as_the_first(rig):
    rig, columns = rig(**MODEL), predictions(30)
    outages = np.any([during(columns, day, day + 1) for day in (3, 10.5, 15, 19, 25)], axis=0)
    post(rig, changed(columns, outages, distance=np.nan))
    assert [round((one["opened_at"] - one["onset"]) / HOUR) for one in incidents(rig)] == [1] * 5


def test_a_nightly_run_that_begins_late_in_life_pages_twice(rig):
    rig, columns = rig(**MODEL), predictions(20)
    post(rig, changed(columns, during(columns, 10) & (columns["timestamp"] % DAY < 5 * HOUR), distance=0))
    assert len(incidents(rig)) == 2
