"""Ids that are predicted again: a customer who is scored every day, or a trip whose arrival time is refreshed."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.columns import concat
from monitor.health.observation import Observation
from monitor.health.state import assess_health
from tests.support.rig import DAY, HOUR, MINUTE, START, Rig

EPOCH = START - 12 * DAY


def stored_pairs(monitor):
    """Each pair's prediction, with its outcome and its time."""
    monitor.pipeline.refresh()
    with monitor.model.stream.opened(monitor.now) as opened:
        pairs = concat(opened.ledger.pairs.after(0))
    return (
        sorted(zip(*(pairs[name].tolist() for name in ("prediction", "outcome", "outcome_time")), strict=True))
        if pairs
        else []
    )


def by_merge_asof(events):
    table = pd.DataFrame(events, columns=["id", "timestamp", "prediction", "outcome"]).astype(float)
    table["is_outcome"] = table.outcome.notna()
    table = table.sort_values(["timestamp", "is_outcome"])
    # The outcomes with no prediction between them are one, which has the first's time and the last's value.
    table["run"] = (~table.is_outcome).groupby(table.id).cumsum()
    outcomes = table[table.is_outcome].groupby(["id", "run"], as_index=False)
    outcomes = outcomes.agg(timestamp=("timestamp", "first"), outcome=("outcome", "last")).sort_values("timestamp")
    predictions = table.loc[~table.is_outcome, ["id", "timestamp", "prediction"]]
    outcomes["time"] = outcomes.timestamp
    pairs = pd.merge_asof(predictions, outcomes, on="timestamp", by="id", direction="forward").dropna()
    return sorted(zip(pairs.prediction, pairs.outcome, pairs.time, strict=True))


@st.composite
def shuffled_events(draw):
    """Each of three ids is predicted at least twice. No two events have the same value."""
    events = []
    for id in range(3):
        for kind, fewest in ("prediction", 2), ("outcome", 0):
            for day in draw(st.sets(st.integers(0, 9), min_size=fewest, max_size=5)):
                events.append({"id": id, "timestamp": EPOCH + day * DAY, kind: 1.37 ** len(events)})
    retries = draw(st.lists(st.sampled_from(events), max_size=3))
    return events, draw(st.permutations(events + retries))


@settings(max_examples=25)
@given(
    shuffled_events(),
    st.lists(st.sampled_from(["", "", "join", "join", "join", "crash", "restart"]), min_size=33),
    st.booleans(),
)
def test_any_order_and_batching_gives_the_pairs_of_merge_asof(drawn, pauses, in_parts):
    events, sent = drawn
    expected = by_merge_asof(events)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr("monitor.join.joiner.HISTORY_ROWS", 3 if in_parts else 1000)
        monitor = Rig(Path(folder), task="regression", metrics=["mae"], windows=[100, "30d"], alerts=[])
        try:
            for event, pause in zip(sent, pauses, strict=False):
                monitor.send(event)
                if pause:
                    monitor.scrape()
                if pause in ("crash", "restart"):
                    monitor.restart(crash=pause == "crash")
            assert stored_pairs(monitor) == expected
            scrape = monitor.scrape()
        finally:
            monitor.close()
    errors = [abs(outcome - prediction) for prediction, outcome, _ in expected]
    for window in "last_100", "30d":
        assert (scrape.get("model_samples", window=window) or 0) == len(errors)
        assert scrape.get("model_mae", window=window) == (pytest.approx(np.mean(errors)) if errors else None)
    assert scrape.get("model_predictions_total") == sum("prediction" in event for event in events)
    assert scrape.get("model_pending_predictions") == scrape.get("model_predictions_total") - len(errors)
    assert scrape.get("model_pairs_total") - scrape.get("model_withdrawn_pairs_total") == len(errors)
    assert scrape.get("model_duplicates_total") == len(sent) - len(events)
    assert scrape.get("model_conflicts_total") == 0


def totals(monitor, *names):
    scrape = monitor.scrape()
    return [scrape.get(f"model_{name}_total") for name in names]


def values(monitor):
    return [(prediction, outcome) for prediction, outcome, _ in stored_pairs(monitor)]


@pytest.mark.parametrize("stamped_outcomes", [True, False])
def test_a_daily_batch_is_scored_each_day_while_its_old_events_expire(rig, stamped_outcomes):
    monitor = rig(max_delay="3d")
    for day in range(8):
        monitor.send(*({"id": id, "prediction": day, "timestamp": monitor.now} for id in range(5)))
        monitor.wait(20 * HOUR)
        stamp = {"timestamp": monitor.now} if stamped_outcomes else {}
        monitor.send(*({"id": id, "outcome": 100} | stamp for id in range(5)))
        monitor.wait(4 * HOUR)
    assert totals(monitor, "pairs", "corrections", "duplicates", "expired_predictions") == [40, 0, 0, 0]
    assert monitor.scrape().get("model_mae", window="last_1000") == 96.5


def test_an_unchanged_score_counts_each_day_though_yesterdays_outcome_comes_after_it(rig):
    monitor = rig(max_delay="3d")
    for day in range(8):
        monitor.send({"id": 1, "prediction": 5, "timestamp": monitor.now})
        monitor.wait(HOUR)
        if day:
            monitor.send({"id": 1, "outcome": day, "timestamp": monitor.now - 2 * HOUR})
        monitor.wait(23 * HOUR)
    assert totals(monitor, "pairs", "predictions", "corrections", "expired_predictions") == [7, 7, 0, 0]
    assert monitor.scrape().get("model_mae", window="last_1000") == pytest.approx(13 / 7)


def test_a_pair_stays_when_its_outcome_expires_before_its_prediction(rig):
    monitor = rig(max_delay="1d")
    monitor.send({"id": 1, "outcome": 10, "timestamp": START - 50})
    monitor.wait(12 * HOUR)
    monitor.send({"id": 1, "prediction": 1, "timestamp": START - 60})
    monitor.wait(13 * HOUR)
    monitor.send({"id": 1, "prediction": 2, "timestamp": monitor.now}, {"id": 1, "outcome": 20})
    assert values(monitor) == [(1, 10), (2, 20)]


def test_an_outcome_corrects_no_earlier_one_when_the_prediction_between_them_expires(rig):
    monitor = rig(max_delay="1d")
    monitor.send({"id": 1, "prediction": 2, "timestamp": START - 20})
    monitor.wait(12 * HOUR)
    monitor.send({"id": 1, "prediction": 1, "timestamp": START - 40})
    monitor.send({"id": 1, "outcome": 10, "timestamp": START - 30}, {"id": 1, "outcome": 20, "timestamp": START - 10})
    monitor.wait(13 * HOUR)
    monitor.send({"id": 1, "outcome": 30, "timestamp": START})
    assert values(monitor) == [(1, 10), (2, 20)]


def test_a_prediction_without_a_time_of_its_own_is_a_conflict(rig):
    monitor = rig()
    stamps = {"timestamp": START - 9}, {"timestamp": START - 9}, {}, {"timestamp": START - 5}
    monitor.send(*({"id": 1, "prediction": number} | stamp for number, stamp in enumerate(stamps)))
    monitor.send({"id": 1, "outcome": 7})
    assert (values(monitor), totals(monitor, "conflicts")) == ([(0, 7), (3, 7)], [2])


def test_a_repeat_of_the_value_that_waits_is_a_duplicate(rig):
    monitor = rig()
    for seconds, value in (0, 5), (2, 5), (DAY, 5), (2 * DAY, 6):
        monitor.send({"id": 1, "prediction": value, "timestamp": EPOCH + seconds})
        monitor.scrape()
    assert monitor.scrape().get("model_pending_predictions") == 2
    monitor.send({"id": 1, "outcome": 7})
    assert totals(monitor, "pairs", "duplicates", "predictions") == [2, 2, 2]


def test_a_pair_with_yesterdays_outcome_is_withdrawn_until_its_own_comes(rig):
    monitor = rig()
    counts = []
    for day, kind in enumerate(["outcome", "prediction", "prediction", "outcome"]):
        monitor.send({"id": 1, kind: day, "timestamp": EPOCH + day * DAY})
        counts.append(totals(monitor, "pairs", "withdrawn_pairs"))
    assert counts == [[0, 0], [1, 0], [1, 1], [3, 1]]
    assert values(monitor) == [(1, 3), (2, 3)]


def test_a_repeat_is_scored_once_an_outcome_turns_up_before_it(rig):
    monitor = rig()
    monitor.send(*({"id": 1, "prediction": 5, "timestamp": EPOCH + hours * HOUR} for hours in (0, 2)))
    for hours in 3, 1:
        monitor.scrape()
        monitor.send({"id": 1, "outcome": hours, "timestamp": EPOCH + hours * HOUR})
    assert values(monitor) == [(5, 1), (5, 3)]
    assert (totals(monitor, "pairs", "predictions"), monitor.scrape().get("model_pending_predictions")) == ([2, 2], 0)


def test_a_whole_pair_keeps_its_own_outcome(rig):
    """Each day's outcome is known only after the next days' predictions, and both variants carry it."""
    monitor = rig(variant="version")
    for day in range(3):
        times = {"timestamp": EPOCH + day * DAY, "outcome_timestamp": EPOCH + (day + 5) * DAY}
        for version in 0, 1:
            monitor.send({"id": 1, "prediction": 2 * day + version, "version": version, "outcome": 10 + day} | times)
            monitor.scrape()
    monitor.send({"id": 1, "outcome": 99})
    assert values(monitor) == [(0, 10), (1, 10), (2, 11), (3, 11), (4, 99), (5, 99)]


def test_each_prediction_settles_by_itself(rig):
    monitor = rig(settle="36h", default_outcome=0)
    for day in range(6):
        monitor.send({"id": 1, "prediction": day, "timestamp": monitor.now})
        monitor.wait(DAY)
        if day == 2:
            monitor.send({"id": 1, "outcome": 9, "timestamp": monitor.now - MINUTE})
    assert values(monitor) == [(0, 9), (1, 9), (2, 9), (3, 0), (4, 0)]


def test_clicks_merge_only_until_the_next_list(rig):
    monitor = rig("ranking", metrics=[{"recall_at_k": {"k": 2}}])
    events = [
        {"prediction": ["a", "b"]},
        {"outcome": ["a"]},
        {"outcome": ["x"]},
        {"prediction": ["c"]},
        {"outcome": ["c"]},
    ]
    for position in 0, 1, 4, 2, 3:
        monitor.send({"id": 1, "timestamp": EPOCH + position} | events[position])
        monitor.scrape()
    assert monitor.scrape().get("model_recall_at_k", window="last_1000") == 0.75


def blind(monitor):
    monitor.pipeline.refresh()
    health = assess_health(Observation(monitor.model.report, monitor.now, START, Counter()))
    return {one.alert: found.value for one, found in health.findings if found.holds and "Stopped" not in one.alert}


def test_a_batch_that_is_dropped_as_conflicts_stays_in_view_until_one_is_scored(rig):
    monitor = rig(alerts=[])
    for day in range(2):
        monitor.send(*({"id": id, "prediction": day} for id in range(2000)))
        monitor.wait(DAY)
    assert blind(monitor) == {"ModelPredictionsConflict": pytest.approx(0.91, abs=0.01)}
    monitor.send(*({"id": id, "prediction": 2, "timestamp": monitor.now} for id in range(2000)))
    assert blind(monitor) == {}


@pytest.mark.parametrize(("horizons", "labelled", "lost"), [((1, 5), 1, 0.5), ((5,), 1, 1), ((1, 2), 0.05, None)])
def test_outcomes_after_max_delay_raise_an_alert_and_those_that_never_come_do_not(rig, horizons, labelled, lost):
    monitor = rig(max_delay="3d", variant="horizon", alerts=[])
    for day in range(12):
        monitor.send(
            *({"id": f"{sku}/{day + h}", "prediction": 1, "horizon": h} for sku in range(300) for h in horizons)
        )
        monitor.send(*({"id": f"{sku}/{day}", "outcome": 2} for sku in range(int(300 * labelled))))
        monitor.wait(DAY)
        if day == 7:
            monitor.restart(crash=True)
    assert blind(monitor) == ({"ModelPredictionsExpired": pytest.approx(lost, abs=0.15)} if lost else {})


def test_one_id_for_everything_raises_an_alert(rig):
    monitor = rig(alerts=[])
    monitor.send(*({"id": "same", "prediction": n, "timestamp": EPOCH + n} for n in range(15_000)))
    assert blind(monitor) == {"ModelIdsOverused": pytest.approx(1 / 3)}
