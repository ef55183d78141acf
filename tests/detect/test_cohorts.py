"""Under `settle`, the outcomes that have come are compared with those that earlier cohorts had at the same age."""

from itertools import groupby

import numpy as np
import pytest
import yaml

from monitor.columns import take
from monitor.config import ModelConfig
from monitor.detect.cohorts.detector import CohortDetector
from monitor.pipeline.plan import load
from monitor.pipeline.reset import reset_baseline
from monitor.replay.run import replay
from monitor.replay.summary import iso_time, summarise
from monitor.store.detection import CohortState
from monitor.tasks import task_of
from tests.support.fraud import MODEL, in_time_order, payments
from tests.support.logs import breached, incidents
from tests.support.rig import DAY, HOUR, MINUTE, START, ndjson

PAGED = [("ModelYoungCohortsWorse", "")]
SMALL = {"per_day": 150, "risk": -2.5}  # few payments, with about 12 chargebacks a day


def spans(predictions, chargebacks, days):
    """The days on which each breach opened and closed, from the detector alone."""
    model = ModelConfig.model_validate(MODEL | {"task": "binary"})
    detector = CohortDetector(task_of(model), np.zeros(1), CohortState())
    rows = {"prediction": predictions["prediction"], "censored": predictions["blocked"] * 1.0}
    rows |= {"prediction_time": predictions["timestamp"], "arrival": predictions["timestamp"]}
    early = {"outcome": chargebacks["outcome"] * 1.0, "outcome_time": chargebacks["timestamp"]}
    detector.add(rows, take(rows, chargebacks["id"]) | early)
    detector.judge(START + days * DAY)
    times = [(one.opened_at, one.closed_at or np.inf) for one in detector.breaches.entries]
    return ((np.array(times) - START) / DAY).tolist()


def in_files(chargebacks, days):
    """Each is stamped with the arrival of the next file."""
    arrivals = START + np.array(days) * DAY
    return chargebacks | {"timestamp": arrivals[arrivals.searchsorted(chargebacks["timestamp"])]}


@pytest.mark.parametrize("seed", range(4))
def test_a_healthy_half_year_is_silent_and_a_tripling_pages_within_a_week(seed):
    ((opened, closed),) = spans(*payments(220, fault=(183, 200), seed=seed), 220)
    assert 183 < opened < 190 and 200 < closed < 212


def test_a_breach_in_a_short_history_ends_too():
    ((opened, closed),) = spans(*payments(50, fault=(14, 20), factor=8), 50)
    assert 14 < opened < 18 and 20 < closed < 30


@pytest.mark.parametrize("gaps", [[1], [7], [6, 8, 7, 9, 5], [1, 1, 1, 1, 3]], ids=str)
def test_chargebacks_that_come_in_files_are_no_fault(gaps):
    predictions, chargebacks = payments(120, fault=(100, 120))
    ((opened, _),) = spans(predictions, in_files(chargebacks, np.cumsum(gaps * 120)), 120)
    assert 100 < opened < 105 + max(gaps)


def test_more_fraud_that_the_scores_show_is_no_fault_nor_is_a_new_scale_of_the_scores():
    calm, risky = payments(80), payments(80, risk=-7.5)
    predictions = {name: np.append(calm[0][name][:200_000], risky[0][name][200_000:]) for name in calm[0]}
    parts = take(calm[1], calm[1]["id"] < 200_000), take(risky[1], risky[1]["id"] >= 200_000)
    assert not spans(predictions, {name: np.append(parts[0][name], parts[1][name]) for name in calm[1]}, 80)
    calm[0]["prediction"][200_000:] /= 5
    assert not spans(*calm, 80)


def test_chargebacks_that_are_sent_only_from_some_day_on_are_no_fault():
    predictions, chargebacks = payments(100)
    assert not spans(predictions, take(chargebacks, chargebacks["timestamp"] > START + 50 * DAY), 100)
    assert not spans(predictions, in_files(chargebacks, range(50, 101)), 100)


def live(rig, events, each_day=lambda day: None):
    for day, some in groupby(events, lambda event: (event["timestamp"] - START) // DAY):
        rig.now = START + (day + 1) * DAY
        assert not rig.send(*some)
        each_day(day)


def test_live_with_crashes_equals_a_replay(rig, tmp_path):
    rig, events = rig("binary", **MODEL), in_time_order(*payments(48, fault=(20, 29), factor=4, **SMALL))
    paged = []

    def each_day(day):
        if day % 3 == 0:
            rig.restart(crash=day % 2)
        if day % 2 == 0:
            paged.append(breached(rig) == PAGED)

    live(rig, events, each_day)
    assert [key for key, _ in groupby(paged)] == [False, True, False]
    (tmp_path / "m.yaml").write_text(yaml.safe_dump({"models": {"m": MODEL | {"task": "binary"}}}))
    (tmp_path / "log").write_bytes(ndjson(events))
    result = replay(load(tmp_path / "m.yaml")[1][0], [tmp_path / "log"], rig.now, lambda *_: None, 10 * DAY, False)
    (incident,) = summarise(result)["incidents"]
    assert [one.describe(iso_time) for one in rig.model.report.incidents] == [incident]
    assert "have turned out wrong so far" in incident["text"]


def test_a_file_of_older_chargebacks_pages_after_a_pause_and_more_of_them_keep_the_incident(rig):
    rig = rig("binary", **MODEL)
    predictions, chargebacks = payments(27, fault=(20, 27), factor=6, **SMALL)
    is_held_back = chargebacks["timestamp"] > START + 20 * DAY
    live(rig, in_time_order(predictions, take(chargebacks, ~is_held_back)))
    held_back = in_time_order(take(chargebacks, is_held_back))
    rig.send(*held_back[::3], *held_back[1::3])
    assert not breached(rig)
    rig.wait(10 * MINUTE)
    assert breached(rig) == PAGED
    before = incidents(rig)
    rig.send(*held_back[2::3])
    assert breached(rig) == PAGED and incidents(rig) == before


def test_an_outcome_of_fine_may_come_before_the_chargeback(rig):
    rig = rig("binary", **MODEL)
    predictions, chargebacks = payments(27, fault=(20, 27), factor=6, **SMALL)
    live(rig, in_time_order(predictions | {"outcome": 0 * predictions["id"]}, chargebacks), lambda _: rig.wait(0))
    assert breached(rig) == PAGED


@pytest.mark.parametrize("ending", ["reset", "edit"])
def test_a_reset_or_another_settle_ends_the_breach(rig, ending):
    rig = rig("binary", **MODEL)
    events = in_time_order(*payments(30, fault=(20, 30), factor=6, **SMALL))
    live(rig, events[:-500], lambda _: rig.wait(0))
    assert breached(rig) == PAGED
    if ending == "reset":
        reset_baseline(rig.model, rig.now)
    else:
        rig.reload(settle="40d")
    live(rig, events[-500:], lambda _: rig.wait(HOUR))
    assert not breached(rig) and [one["closed_at"] is None for one in incidents(rig)] == [False]
