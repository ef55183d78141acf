"""Whatever is derived from pairs follows their corrections, so a backfill may come in any order."""

from functools import cache

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from monitor.pipeline.explaining import explain_incidents, unexplained
from tests.support.logs import breached, during, events_of, incidents, log, post, rows_of, worsened
from tests.support.rig import DAY, HOUR, MINUTE, START, Rig

MODEL = {"task": "binary", "settle": "5d", "max_delay": "60d", "default_outcome": 0, "windows": ["7d"]}
MODEL |= {"segments": ["region"], "features": ["distance"]}


@cache
def history():
    """The predictions of 40 days, whose scores are too low, and their positive outcomes. One week has far more."""
    columns = log(40, per_day=100, start=START - 40 * DAY, task="binary") | {"id": np.arange(4000)}
    random = np.random.default_rng(1)
    is_attacked = during(columns, 24, 31) & (columns["region"] == 1)
    is_positive = (columns.pop("outcome") == 1) | is_attacked
    columns["prediction"] = columns["prediction"] ** 2
    outcomes = {"id": columns["id"], "outcome": np.ones(4000, int)}
    outcomes["timestamp"] = columns["timestamp"] + random.exponential(2 * DAY, 4000)
    return events_of(columns), events_of(rows_of(outcomes, is_positive & (outcomes["timestamp"] < START)))


def derived(folder, events, cuts):
    """All that the monitor makes of the events, an hour after the first of them was sent."""
    rig = Rig(folder, **MODEL)
    sent = 0
    for end, then in sorted(
        ({end % len(events): then for end, then in cuts.items()} | {len(events): "scrape"}).items()
    ):
        assert not rig.send(*events[sent:end])
        sent = end
        rig.now += 10
        rig.pipeline.tick()
        if then in ("crash", "restart"):
            rig.restart(crash=then == "crash")
        if then == "scrape":
            rig.scrape()
            explain_incidents(rig.model, unexplained(rig.model), rig.now)
    rig.now = START + HOUR
    scrape = rig.scrape()
    explain_incidents(rig.model, unexplained(rig.model), rig.now)
    found = [one.describe() for one in rig.model.report.incidents]
    rig.close()
    of_arrival = ("model_corrections", "model_defaulted", "model_outcome_delay", "model_first", "model_last")
    series = {
        (one.name, *sorted(one.labels.items())): one.value
        for one in scrape.samples
        if not one.name.startswith((*of_arrival, "model_late")) and not one.name.endswith(("_lower", "_upper"))
    }
    return series, found


@pytest.fixture(scope="module")
def outcomes_first(tmp_path_factory):
    predictions, outcomes = history()
    return derived(tmp_path_factory.mktemp("backfill"), outcomes + predictions, {len(outcomes): "scrape"})


def test_the_estimate_is_that_of_the_real_outcomes(outcomes_first):
    series, found = outcomes_first
    labels = ("model", "m"), ("window", "7d")
    assert series["model_accuracy_estimated", *labels] == pytest.approx(
        series["model_accuracy_baseline", *labels], abs=0.04
    )
    assert any(cause["where"] == {"region": "1"} for incident in found for cause in incident["causes"])


@settings(max_examples=4)
@given(
    order=st.sampled_from(["predictions first", "newest first", "shuffled"]),
    cuts=st.dictionaries(st.integers(1, 5000), st.sampled_from(["tick", "scrape", "crash"]), min_size=1, max_size=5),
)
@example(order="predictions first", cuts={4000: "scrape", 4230: "scrape"})
@example(order="predictions first", cuts={3999: "scrape", 4000: "restart", -1: "crash"})
@example(order="some of the attack last", cuts={-5: "scrape"})
def test_a_backfill_in_any_order_gives_the_same_baselines_estimates_and_verdicts(
    tmp_path_factory, outcomes_first, order, cuts
):
    predictions, outcomes = history()
    events = predictions + outcomes
    if order == "newest first":
        events.sort(key=lambda event: -event["timestamp"])
    if order == "some of the attack last":
        events.sort(key=lambda event: "outcome" in event and 2700 <= event["id"] < 2730)
    if order == "shuffled":
        np.random.default_rng(abs(min(cuts))).shuffle(events)
    series, found = derived(tmp_path_factory.mktemp("backfill"), events, cuts)
    assert series == pytest.approx(outcomes_first[0], rel=1e-6, nan_ok=True)
    assert without_figures(found) == without_figures(outcomes_first[1])


def without_figures(found):
    return [one | {"causes": [cause["text"] for cause in one["causes"]]} for one in found]


def day_by_day(rig, columns, days):
    for day in range(days):
        post(rig, rows_of(columns, during(columns, day, day + 1)))
        rig.wait(0)


def test_outcomes_that_are_corrected_in_bulk_are_learned_again(rig):
    rig, columns = rig(max_delay="30d"), log(14, per_day=100) | {"id": np.arange(1400)}
    is_early = during(columns, 0, 12)
    day_by_day(rig, worsened(columns, is_early, 10), 12)
    rig.send(*events_of(rows_of({name: columns[name] for name in ("id", "outcome")}, is_early)))
    rig.wait(MINUTE)
    post(rig, rows_of(worsened(columns, ~is_early, 3), ~is_early))
    assert breached(rig) == [("ModelWorse", "")] and len(incidents(rig)) == 1


def test_a_comparison_follows_outcomes_that_replace_their_defaults(rig):
    rig = rig("binary", variant="version", settle="1h", default_outcome=0)
    is_positive = np.random.default_rng(0).random(2000) < 0.1
    for id, positive in enumerate(is_positive.tolist()):
        scores = {"sharp": 0.8 if positive else 0.05, "timid": 0.02}
        rig.send(*({"id": id, "prediction": score, "version": name} for name, score in scores.items()))

    def better():
        rig.scrape()
        (found,) = [one.describe() for one in rig.model.report.comparisons if one.describe()["metric"] == "log_loss"]
        return {"better": found["segment"], "worse": found["against"]}[found["verdict"]]

    rig.wait(HOUR)
    assert better() == "timid"
    rig.send(*({"id": id, "outcome": 1} for id in np.flatnonzero(is_positive).tolist()))
    assert better() == "sharp"
