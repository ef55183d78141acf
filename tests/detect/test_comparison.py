"""Canaries and variants against their control: the matching, the verdicts and the page."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from msgspec import structs
from sklearn.metrics import roc_auc_score

from monitor.columns import concat, length, take
from monitor.config import ModelConfig
from monitor.decode.batch import segment_hash
from monitor.decode.events import Decoder
from monitor.detect.comparison import trial
from monitor.detect.comparison.detector import ComparisonDetector
from monitor.detect.comparison.matching import match_any, match_neighbours
from monitor.detect.comparison.verdicts import comparisons
from monitor.store.database import dumps, loads
from monitor.store.detection import ComparisonState
from monitor.tasks import checked_task
from tests.support.rig import DAY, HOUR, MINUTE
from tests.tasks.samples import SETTINGS, events

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

NAMES = {segment_hash(name): name for name in ("v1", "v2", "v3", "trial")}
V1, V2, V3, TRIAL = NAMES
CANARY = {"segments": ["version"], "baseline": {"segment": {"version": "v1"}}}
SHADOW = {"variant": "version"}


class Watched:
    def __init__(self, *batches, task="regression", state=None, **model):
        self.task = checked_task(ModelConfig.model_validate({"task": task, **model}))
        self.state = state or ComparisonState()
        self.detector = ComparisonDetector(self.task, self.state)
        for rows in batches:
            self.add(rows)

    def add(self, rows):
        self.detector.add(rows, lambda _: NAMES)

    def restart(self):
        self.state = loads(dumps(self.state), ComparisonState)
        self.detector = ComparisonDetector(self.task, self.state)

    @property
    def breaches(self):
        return self.detector.breaches.entries

    @property
    def all(self):
        return comparisons(self.task, self.detector.read())

    def __getitem__(self, metric):
        (found,) = [one for one in self.all if one.configured.key == metric]
        return found


def pairs(times, sides, errors, ids=None, outcome=0.0):
    count = len(times)
    return {
        "time": times,
        "prediction_time": times,
        "event": np.arange(count),
        "id_high": np.arange(count) if ids is None else ids,
        "segment:version": np.broadcast_to(sides, count),
        "prediction": outcome + errors,
        "outcome": np.broadcast_to(outcome, count),
    }


def in_order(*parts):
    rows = concat(parts)
    return take(rows, np.argsort(rows["time"], kind="stable"))


def canary(days, per_day=2000, share=lambda at: 0.2, factor=lambda at: 1, cycle=lambda at: 1, seed=0):
    random = np.random.default_rng(seed)
    at = np.sort(random.uniform(0, days * DAY, int(days * per_day)))
    is_new = random.random(len(at)) < share(at)
    errors = random.normal(size=len(at)) * cycle(at) * np.where(is_new, factor(at), 1)
    return pairs(at, np.where(is_new, V2, V1), errors)


def rush(at):
    return np.exp(-((at / HOUR % 24 - 8) ** 2) / 4)


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans(), st.booleans()), max_size=40))
def test_a_row_takes_the_latest_free_row_that_suits_it(rows):
    def one_by_one(can_wait, can_take):
        free, found = [], set()
        for at, (key, side, waits) in enumerate(rows):
            suited = [other for other in free if rows[other][:2] == (key, not side)]
            if suited and can_take(waits):
                free.remove(suited[-1])
                found.add((suited[-1], at))
            elif can_wait(waits):
                free.append(at)
        return found

    keys, sides, waits = np.array(rows, int).reshape(-1, 3).T
    assert set(zip(*match_any(keys, sides == 1), strict=True)) == one_by_one(lambda _: True, lambda _: True)
    neighbours = match_neighbours(keys, sides == 1, waits == 1)
    assert set(zip(*neighbours, strict=True)) == one_by_one(bool, lambda waits: not waits)


@pytest.mark.parametrize(
    ("count", "factor", "verdict"),
    [(4000, 1.3, "worse"), (4000, 0.7, "better"), (40_000, 1, "equal"), (60, 1.1, "too_early")],
)
def test_verdicts_of_a_canary(count, factor, verdict):
    found = Watched(canary(2, count / 2, lambda at: 0.5, lambda at: factor), **CANARY)["rmse"]
    assert (found.field, found.segment, found.against, found.verdict) == ("version", "v2", "v1", verdict)
    assert verdict == "too_early" or found.lower < factor - 1 < found.upper


@pytest.mark.parametrize(
    "share", [lambda at: 0.3 * (rush(at) > 0.5), lambda at: 0.02 + 0.9 * rush(at), lambda at: at / (40 * DAY)]
)
def test_a_share_that_moves_with_the_errors_fakes_no_difference(share):
    rows = canary(40, 5000, share, cycle=lambda at: 1 + 2 * rush(at) + at / (20 * DAY))
    is_new = rows["segment:version"] == V2
    assert np.abs(rows["prediction"][is_new]).mean() > 1.2 * np.abs(rows["prediction"][~is_new]).mean()
    watched = Watched(rows, **CANARY)
    assert watched["mae"].lower < 0 < watched["mae"].upper
    assert not watched.breaches


def test_large_errors_with_slow_outcomes_fake_no_difference():
    random = np.random.default_rng(0)
    rows = canary(30, 10_000, lambda at: 0.05)
    took = random.lognormal(np.log(HOUR), 1, length(rows))
    watched = Watched(in_order(rows | {"time": rows["time"] + took, "prediction": took}), **CANARY)
    assert watched["mae"].lower < 0 < watched["mae"].upper
    assert not watched.breaches


def test_sides_that_never_ran_together_are_not_compared():
    found = Watched(canary(4, share=lambda at: at > 2 * DAY, factor=lambda at: 3), **CANARY)
    assert found["mae"].verdict == "too_early"
    assert not found.breaches


def test_a_sparse_model_and_batches_by_version_are_compared():
    assert Watched(canary(90, 10, lambda at: 0.5, lambda at: 2), **CANARY)["mae"].verdict == "worse"
    errors = np.random.default_rng(0).normal(size=1000)
    batches = pairs(np.zeros(1000), V1, errors), pairs(np.ones(1000), V2, 2 * errors)
    assert Watched(*batches, **CANARY)["mae"].verdict == "worse"


def test_variants_are_compared_on_the_ids_that_both_predicted():
    """The challenger scores only the hard ids, a day after their outcomes, and does better on them."""
    errors = np.random.default_rng(0).normal(size=5000)
    at = np.arange(5000.0)
    hard = np.flatnonzero(np.abs(errors) > 1)
    watched = Watched(pairs(at, V1, errors), pairs(at[hard] + DAY, V2, 0.8 * errors[hard], hard), **SHADOW)
    found = watched["mae"]
    assert (found.against, found.samples, found.verdict) == ("v1", len(hard), "better")
    assert found.difference == pytest.approx(-0.2 * np.abs(errors[hard]).mean())


def test_auc_of_variants_is_that_of_scikit_learn():
    random = np.random.default_rng(0)
    outcome = (random.random(20_000) < 0.2).astype(float)
    scores = [1 / (1 + np.exp(-random.normal(outcome, spread))) for spread in (1, 1.3)]
    at = np.arange(20_000.0)
    sides = [
        pairs(at, side, 0, outcome=outcome) | {"prediction": one} for side, one in zip((V1, V2), scores, strict=True)
    ]
    watched = Watched(in_order(*sides), task="binary", **SHADOW)
    expected = roc_auc_score(outcome, scores[1]) - roc_auc_score(outcome, scores[0])
    assert watched["auc"].difference == pytest.approx(expected, abs=2e-4)
    assert watched["auc"].verdict == "worse"
    assert not watched.breaches  # a shadow serves nobody


def test_a_challenger_far_behind_is_compared_on_a_sample_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(trial, "MOST_WAITING", 2048)
    errors, at = np.random.default_rng(0).normal(size=30_000), np.arange(30_000.0)
    watched = Watched(in_order(pairs(at, V1, errors), pairs(at + 10_000, V2, 1.2 * errors)), **SHADOW)
    assert length(watched.state.trials["version"].waiting) <= 2048 * 1.5
    assert 500 < watched["mae"].samples < 30_000
    assert watched["mae"].value == pytest.approx(1.2 * watched["mae"].control)


def test_neither_a_trial_event_nor_a_retired_variant_stays_the_control():
    at = np.arange(1, 10 * DAY, 200.0)
    errors = np.random.default_rng(0).normal(size=len(at))
    first = pairs(np.zeros(1), TRIAL, np.ones(1), np.array([-1]))
    old = take(pairs(at, V1, errors), at < 4 * DAY)
    rows = in_order(first, old, pairs(at, V2, errors), pairs(at, V3, 2 * errors))
    watched = Watched(take(rows, rows["time"] < DAY), **SHADOW)
    assert {(one.segment, one.against, one.verdict) for one in watched.all} == {
        ("v2", "v1", "equal"),
        ("v3", "v1", "worse"),
    }
    watched.add(take(rows, rows["time"] >= DAY))
    assert {(one.segment, one.against, one.verdict) for one in watched.all} == {("v3", "v2", "worse")}


@pytest.mark.parametrize(
    "name", ["regression", "binary", "multiclass", "multilabel", "ranking", "detection", "segmentation"]
)
def test_every_task_tells_a_copy_from_a_variant_that_answers_other_requests(name):
    made = events(name, 400)
    shuffled = [one | {"prediction": other["prediction"]} for one, other in zip(made, made[::-1], strict=True)]
    if name == "ranking":  # its samples rank at random
        made = [one | {"prediction": [*map(int, one["outcome"]), 99]} for one in made]
    made = [one | {"version": side} for side, some in [("v1", made), ("v2", made), ("v3", shuffled)] for one in some]
    watched = Watched(task=name, **SETTINGS.get(name, {}), **SHADOW)
    rows = Decoder(watched.task).decode({key: [one[key] for one in made] for key in made[0]}, len(made), 0.0).rows
    watched.add(rows | {"time": np.zeros(1200), "event": np.arange(1200)})
    watched.restart()
    copy, other = ([one for one in watched.all if one.segment == side] for side in ("v2", "v3"))
    assert [one.configured.metric.name for one in copy] == list(watched.task.main_metrics)
    assert all(abs(one.difference) < 1e-3 and one.samples == 400 for one in copy)
    assert {one.verdict for one in copy} <= {"equal", "too_early"}
    assert "worse" in {one.verdict for one in other}


def test_an_alert_gives_its_metric_and_its_margin():
    rows = canary(2, 10_000, lambda at: 0.5, lambda at: 1.15)
    alerts = [{"metric": "mae", "worse_by": "30%"}, {"metric": "mse", "worse_by": 0.01}]
    watched = Watched(rows, **CANARY, alerts=alerts)
    assert {one.configured.key: one.verdict for one in watched.all} == {"rmse": "worse", "mae": "equal", "mse": "worse"}


def test_flawless_sides_are_not_equal_at_once():
    at, right = np.arange(1000.0), np.arange(1000) % 2.0
    rows = in_order(*(pairs(at, side, 0, outcome=right) for side in (V1, V2)))
    watched = Watched(take(rows, slice(100)), task="binary", **SHADOW)
    assert watched["accuracy"].verdict == "too_early"
    watched.add(take(rows, slice(100, None)))
    assert watched["accuracy"].verdict == "equal"


def test_intervals_seldom_miss_however_often_they_are_looked_at():
    missed = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        at = np.arange(1500.0)
        rows = in_order(*(pairs(at, side, random.standard_t(3, 1500)) for side in (V1, V2)))
        watched = Watched(**SHADOW)
        looks = []
        for start in range(0, 3000, 100):
            watched.add(take(rows, slice(start, start + 100)))
            looks.append(watched["mae"])
        missed.append(any(one.lower > 0 or one.upper < 0 for one in looks))
        assert looks[-1].upper - looks[-1].lower < 1
    assert np.mean(missed) <= 0.05


def test_replicas_pool_to_nearly_what_one_daemon_finds():
    """They have seen different variants first."""
    random, at = np.random.default_rng(0), np.arange(9000.0)
    old, new = pairs(at, V1, random.normal(0, 1, 9000)), pairs(at, V2, random.normal(0, 1.2, 9000))
    whole = Watched(in_order(old, new), **SHADOW)
    some = at % 3 == 0
    one = Watched(in_order(take(old, some), take(new, some)), **SHADOW)
    other = Watched(in_order(take(new, ~some), take(old, ~some)), **SHADOW)
    pooled = comparisons(whole.task, other.detector.read() + one.detector.read())[1]
    assert (pooled.segment, pooled.samples, pooled.verdict) == ("v2", 9000, "worse")
    assert pooled.difference == pytest.approx(whole["mae"].difference)
    assert pooled.upper - pooled.lower == pytest.approx(whole["mae"].upper - whole["mae"].lower, rel=0.4)


def test_an_identical_canary_is_silent_for_months():
    assert not Watched(canary(180, 3000, cycle=lambda at: 1 + 2 * rush(at)), **CANARY).breaches


def test_the_worse_a_new_canary_the_sooner_the_page():
    slight, gross = (Watched(canary(5, factor=lambda at, by=by: by), **CANARY).breaches for by in (1.4, 5))
    assert [(one.alert, one.field, one.segment, one.closed_at) for one in slight + gross] == [
        ("ModelCanaryWorse", "version", "v2", None)
    ] * 2
    assert gross[0].opened_at < 3 * HOUR < slight[0].opened_at < DAY
    assert gross[0].text == (
        f"absolute error for version v2 averages {gross[0].value:.4g} over {gross[0].samples} pairs, "
        f"where v1 has {gross[0].baseline:.4g} at the same times"
    )


def test_a_canary_that_turns_bad_after_weeks_is_paged_until_it_is_fixed():
    rows = canary(50, factor=lambda at: np.where((at > 30 * DAY) & (at < 45 * DAY), 2, 1))
    (breach,) = Watched(rows, **CANARY).breaches
    assert breach.onset == pytest.approx(30 * DAY, abs=4 * HOUR)
    assert 30 * DAY < breach.opened_at < 30.5 * DAY
    assert 45 * DAY < breach.closed_at < 45.5 * DAY


@pytest.mark.parametrize(("share_after", "closes"), [(0, True), (1, False)])
def test_the_page_ends_with_a_rollback_but_not_with_a_promotion(share_after, closes):
    rows = canary(4, 20_000, lambda at: np.where(at < DAY, 0.2, share_after), lambda at: 2)
    (breach,) = Watched(rows, **CANARY).breaches
    assert breach.closed_at == (pytest.approx(DAY + 15 * MINUTE, abs=2 * MINUTE) if closes else None)


def test_one_wild_pair_neither_pages_nor_blinds():
    rows = canary(6, factor=lambda at: np.where(at > 4 * DAY, 3, 1))
    rows["prediction"][np.flatnonzero(rows["segment:version"] == V2)[100:103]] = 1e30
    (breach,) = Watched(rows, **CANARY).breaches
    assert 4 * DAY < breach.opened_at < 4.3 * DAY


def test_a_reset_or_another_control_starts_again():
    watched = Watched(canary(1, factor=lambda at: 3), **CANARY)
    watched.detector.accept_present(DAY)
    assert ([one.closed_at for one in watched.breaches], watched.all) == ([DAY], [])

    watched = Watched(canary(1, factor=lambda at: 3), **CANARY)
    changed = Watched(state=watched.state, segments=["version"], baseline={"segment": {"version": "v2"}})
    assert (changed.detector.breaches.open, changed.all) == ([], [])


def test_other_models_keep_nothing():
    watched = Watched(canary(1), segments=["version"])
    assert (watched.state, watched.all) == (ComparisonState(), [])


@settings(max_examples=10, phases=[Phase.generate])
@given(
    seed=st.integers(0, 1000),
    task=st.sampled_from(["regression", "binary"]),
    by_id=st.booleans(),
    cuts=st.lists(st.integers(0, 6000), min_size=3, max_size=12),
)
def test_neither_batches_nor_restarts_change_anything(seed, task, by_id, cuts):
    random = np.random.default_rng(seed)
    at = np.sort(random.uniform(0, 6 * DAY, 6000))
    sides = np.where(at % (2 * DAY) < 1.6 * DAY, random.choice([V1, V2, V3, 0], 6000), V1)
    errors = random.uniform(0, 0.2, 6000) + 0.7 * ((sides == V2) & (at % (3 * DAY) < 2 * DAY))
    outcome = random.integers(2, size=6000).astype(float)
    ids = np.arange(6000) // 4 - random.geometric(0.9, 6000) ** 4
    rows = pairs(at, sides, errors * (1 - 2 * outcome), ids, outcome)
    model = CANARY | (SHADOW if by_id else {})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trial, "MOST_WAITING", 512)
        whole = Watched(rows, task=task, **model)
        cut = Watched(task=task, **model)
        for part in np.split(np.arange(6000), sorted([*cuts, cuts[0] + 1])):
            cut.add(take(rows, part))
            cut.detector.read()
            if len(part) % 2:
                cut.restart()
    assert len(whole.breaches) > 1
    for one, other in zip(whole.breaches + whole.detector.read(), cut.breaches + cut.detector.read(), strict=True):
        assert structs.asdict(one) == {
            name: pytest.approx(value, rel=1e-9, nan_ok=True) if isinstance(value, float) else value
            for name, value in structs.asdict(other).items()
        }
