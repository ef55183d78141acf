"""The same events give the same incidents: live or replayed, in any batching or order, and across crashes."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.columns import concat
from monitor.pipeline import time_order
from monitor.pipeline.explaining import explain_incidents, unexplained
from monitor.pipeline.reset import reset_baseline
from monitor.replay.summary import iso_time
from tests.support.logs import breached, changed, during, events_of, incidents, log, post, replayed, rows_of, worsened
from tests.support.rig import DAY, MINUTE, START, Rig

MODEL = {"segments": ["region"], "features": ["distance"]}


def eventful(seed=0, task="regression", start=START):
    """Thirty days with a fault in all pairs, one in a segment, and a stuck feature."""
    columns = log(30, per_day=100, seed=seed, task=task, start=start)
    is_broken = during(columns, 15, 17) | (during(columns, 21, 25) & (columns["region"] == 1))
    if task == "binary":
        columns = changed(columns, is_broken, prediction=1 - columns["prediction"])
    else:
        columns = worsened(columns, is_broken, 4)
    return changed(columns, during(columns, 28), distance=0)


def as_replay_gives(rig):
    rig.scrape()
    explain_incidents(rig.model, unexplained(rig.model), rig.now)
    return [incident.describe(iso_time) for incident in rig.model.report.incidents]


def without_figures(incidents):
    """Once pairs have expired, a daemon has fewer healthy ones to compare with than a replay."""
    return [one | {"text": "", "causes": [(c["kind"], c["where"]) for c in one["causes"]]} for one in incidents]


@settings(max_examples=5)
@given(
    seed=st.integers(0, 99),
    task=st.sampled_from(["regression", "binary"]),
    cuts=st.dictionaries(st.integers(1, 2999), st.sampled_from(["tick", "scrape", "crash", "restart"]), max_size=8),
    every=st.sampled_from([DAY, 7 * DAY]),
)
def test_any_batching_and_any_crash_give_the_incidents_of_a_replay(tmp_path_factory, seed, task, cuts, every):
    folder, columns = tmp_path_factory.mktemp("order"), eventful(seed, task)
    rig = Rig(folder / "rig", task=task, max_delay="5d", **MODEL)
    for start, end in pairwise([0, *sorted(cuts), 3000]):
        post(rig, rows_of(columns, slice(start, end)))
        if cuts.get(end) == "tick":
            rig.pipeline.tick()
        else:
            rig.scrape()
        if cuts.get(end) in ("crash", "restart"):
            rig.restart(crash=cuts[end] == "crash")
    expected = replayed(folder, columns, every, task=task, **MODEL)["incidents"]
    assert without_figures(as_replay_gives(rig)) == without_figures(expected) and len(expected) >= 2
    rig.close()


def test_a_period_judged_in_several_passes_gives_the_same_incidents(tmp_path_factory, monkeypatch):
    def found():
        return replayed(tmp_path_factory.mktemp("passes"), eventful(), 7 * DAY, task="regression", **MODEL)["incidents"]

    expected = found()
    monkeypatch.setattr("monitor.detect.loss.detector.PASS_PAIRS", 37)
    assert without_figures(found()) == without_figures(expected) and len(expected) >= 2


def test_incidents_outlast_a_kill(daemon, tmp_path):
    daemon, columns = daemon({"m": {"task": "regression", **MODEL}}), eventful(start=1_700_000_000)
    for start, end in pairwise([0, 1550, 3000]):
        assert daemon.post(events_of(rows_of(columns, slice(start, end))))[0] == 200
        if end == 1550:
            daemon.scrape()
        daemon.kill()
        daemon.start()
    assert daemon.scrape().get("model_incident_open") == 0  # its end is long past
    found = json.loads(daemon.request("GET", "/v1/models/m/incidents").body)["incidents"]
    expected = replayed(tmp_path, columns, 10 * DAY, **MODEL)["incidents"]
    assert [(one["id"], iso_time(one["closed_at"])) for one in found] == [(e["id"], e["closed_at"]) for e in expected]
    assert len(found) == 3


@pytest.mark.parametrize("order", ["shuffled", "newest day first", "a live pair first"])
def test_a_backfill_in_any_order_gives_the_incidents_of_a_replay(rig, tmp_path, monkeypatch, order):
    monkeypatch.setattr(time_order, "RUN_BYTES", 50_000)
    rig, columns = rig(**MODEL), eventful(start=START - 30 * DAY)
    batches = {
        "shuffled": np.random.default_rng(0).permutation(3000).reshape(6, -1),
        "newest day first": np.arange(3000).reshape(10, -1)[::-1],
        "a live pair first": [np.array([2999]), *np.array_split(np.arange(2999), 5)],
    }
    for batch in batches[order]:
        post(rig, rows_of(columns, batch))
        rig.wait(MINUTE)
    assert as_replay_gives(rig) == replayed(tmp_path, columns, 10 * DAY, **MODEL)["incidents"]
    assert breached(rig) == [("ModelFeatureBroken", "")]


def test_the_partitions_of_a_topic_are_judged_together(rig, tmp_path):
    rig, columns = rig(partitions=["a", "b"], **MODEL), eventful()
    post(rig, rows_of(columns, slice(0, None, 2)), "a")
    post(rig, rows_of(columns, slice(1, None, 2)), "b")
    rig.restart(crash=True)
    assert as_replay_gives(rig) == replayed(tmp_path, columns, 10 * DAY, **MODEL)["incidents"]


def test_old_pairs_do_not_page_as_if_they_were_now(rig):
    rig, old = rig(), log(20, start=START - 100 * DAY)
    post(rig, worsened(old, during(old, 15), 4))
    assert not breached(rig) and len(incidents(rig)) == 1
    for start in 0, 3, 200:
        post(rig, rows_of(log(2, seed=1), slice(start, start + 3)))
        assert not breached(rig)


def test_outcomes_that_always_come_days_late_page(rig):
    rig, columns = rig(), log(16, start=START - 21 * DAY)
    post(rig, worsened(columns, during(columns, 15), 4))
    assert not breached(rig)  # the backfill may go on
    rig.wait(10 * MINUTE)
    assert breached(rig) == [("ModelWorse", "")]


def test_stray_first_rows_change_nothing(rig):
    rig, columns = rig(), log(13)
    rig.send({"prediction": 1, "outcome": 900, "timestamp": "1970-01-02"}, {"prediction": 2, "outcome": 800})
    post(rig, worsened(columns, during(columns, 12), 2))
    (incident,) = incidents(rig)
    assert 12 * DAY < incident["opened_at"] - START < 12.5 * DAY


def test_a_few_old_pairs_do_not_cost_the_history_that_has_expired(rig):
    rig, columns = rig(max_delay="1d"), log(20)
    columns = worsened(columns, during(columns, 14), 2)
    for day in range(20):
        post(rig, rows_of(columns, during(columns, day, day + 1)))
        rig.wait(0)
    before = incidents(rig)
    post(rig, log(1, start=START - 9 * DAY))
    assert incidents(rig) == before and breached(rig)


def test_a_reset_keeps_its_place_when_a_backfill_is_learned(rig):
    rig, columns = rig(), log(20, start=START - 20 * DAY)
    post(rig, worsened(columns, during(columns, 15), 3))
    assert breached(rig)
    reset_baseline(rig.model, rig.now)
    post(rig, log(10, seed=1, start=START - 30 * DAY))
    assert not breached(rig) and rig.model.report.findings.pairs == 6000


def test_under_settle_a_replay_judges_every_pair_though_some_outcomes_are_overdue(tmp_path):
    columns = log(150, per_day=20)
    columns = worsened(columns, during(columns, 100, 110), 5) | {"id": np.arange(3000)}
    columns["outcome_timestamp"] = columns["timestamp"] + np.where(columns["id"] % 9, 0.5, 1.5) * DAY
    outcomes = {name: columns[name] for name in ("id", "outcome")} | {"timestamp": columns.pop("outcome_timestamp")}
    del columns["outcome"]
    (incident,) = replayed(tmp_path, concat([columns, outcomes]), settle="1d")["incidents"]
    assert iso_time(START + 101 * DAY) < incident["opened_at"] < iso_time(START + 102 * DAY)


def test_pairs_that_are_always_older_than_max_delay_page(rig):
    rig, columns = rig(), log(16, start=START - 30 * DAY)
    columns = worsened(columns, during(columns, 15), 4)
    for day in range(16):
        post(rig, rows_of(columns, during(columns, day, day + 1)))
        rig.wait(DAY)
    assert breached(rig) == [("ModelWorse", "")]


def test_a_share_of_pairs_that_cannot_be_judged_is_not_passed_over_in_silence(rig):
    rig, columns = rig(max_delay="1d"), log(12)
    for day in range(12):
        today = rows_of(columns, during(columns, day, day + 1))
        post(rig, changed(today, (today["region"] == 0) & (day > 8), timestamp=today["timestamp"] - 4 * DAY))
        rig.wait(0)
        assert rig.scrape().get("model_alert_evaluable", alert="ModelWorse") == (day <= 8)
    assert rig.model.report.history.unjudged_since
