import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from monitor.advice import calibrators
from monitor.advice.advise import advise, read_request
from monitor.advice.threshold import advise_threshold
from monitor.errors import UserError
from monitor.metrics.folds import FOLDS, with_stratified_folds
from monitor.metrics.thresholds import Goal, best_cuts
from monitor.pipeline.sample import newest_pairs
from monitor.tasks.binary.score_metrics import SCORES
from tests.support.daemon import run


def cost(y, chosen, sample_weight):
    return -np.average(np.where(y == chosen, 0, np.where(y, 5, 1)), weights=sample_weight)


ORACLES = {
    "f1": metrics.f1_score,
    "f2": lambda *given, **options: metrics.fbeta_score(*given, beta=2, **options),
    "mcc": metrics.matthews_corrcoef,
    "cost:1:5": cost,
}


def population(size, seed=0, distort=lambda chance: chance):
    random = np.random.default_rng(seed)
    chance = expit(random.normal(-1, 1.5, size))
    outcome = (random.random(size) < chance).astype(float)
    return {"score": distort(chance), "outcome": outcome, "weight": random.uniform(0.5, 2, size)}


def events(rows, **fields):
    pairs = enumerate(zip(*(rows[name].tolist() for name in ("score", "outcome", "weight")), strict=True))
    return [{"id": i, "prediction": p, "outcome": int(y), "weight": w, **fields} for i, (p, y, w) in pairs]


def advice_of(rig, *goals, pairs=None):
    rig.pipeline.refresh()
    goals, pairs = read_request(rig.model.plan, goals, pairs)
    return advise(newest_pairs(rig.model, rig.now, pairs), goals)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 1), st.integers(1, 3)), min_size=1, max_size=12),
    st.sampled_from(list(ORACLES)),
)
def test_no_cut_beats_the_best(pairs, goal):
    score, y, weight = np.array([*pairs, (2, 0, 1), (2, 1, 1)], float).T
    table = SCORES.merge({"score": score, "positive": weight * y, "negative": weight * (1 - y)}, np.zeros(len(y), int))
    (cut,) = best_cuts(table, Goal.parse(goal))[1]
    found, *every = (ORACLES[goal](y, (score >= at) * 1.0, sample_weight=weight) for at in [cut, *range(6)])
    assert found == pytest.approx(max(every))


def test_the_gauge_is_exported_by_default_for_each_window_and_segment(rig):
    rig = rig("binary", segments=["shop"], windows=[5000, "1h"])
    shops = {"a": population(300, 1), "b": population(300, 2, np.sqrt)}
    for shop, rows in shops.items():
        rig.send(*(event | {"id": None} for event in events(rows, shop=shop)))
    rig.send_pairs([1, 1], [0.2, 0.4], shop="one class")
    for window in "last_5000", "1h":
        found = rig.scrape().by("segment", "model_segment_best_threshold", window=window, goal="f1")
        assert found.keys() == shops.keys()
        for shop, rows in shops.items():
            p, r, cuts = metrics.precision_recall_curve(rows["outcome"], rows["score"], sample_weight=rows["weight"])
            assert found[shop] == cuts[np.argmax((p * r / (p + r + 1e-300))[:-1])]


@pytest.mark.parametrize("goal", ORACLES)
def test_a_gain_is_scored_on_rows_that_did_not_choose_the_threshold(goal):
    rows = with_stratified_folds(population(400, distort=lambda chance: np.round(chance**2, 1)))
    score, y, weight = rows["score"], rows["outcome"], rows["weight"]
    chosen, cuts = np.empty(400), np.unique(score)
    for held in (rows["fold"] == fold for fold in range(FOLDS)):
        merits = [ORACLES[goal](y[~held], (score >= cut)[~held], sample_weight=weight[~held]) for cut in cuts]
        chosen[held] = score[held] >= cuts[np.argmax(merits)]
    advice = advise_threshold(rows | {"decision": (score >= 0.5) * 1.0}, Goal.parse(goal))
    before, after = (ORACLES[goal](y, one, sample_weight=weight) for one in (score >= 0.5, chosen))
    assert (advice["now"], advice["advised"]) == pytest.approx((abs(before), abs(after)))
    assert advice["gain_lower"] < advice["gain"] == pytest.approx(after - before)


def test_scores_that_know_nothing_earn_no_gain():
    advised = []
    for seed in range(40):
        rows = population(200, seed, np.random.default_rng(seed).permutation)
        advised.append(
            advise_threshold(with_stratified_folds(rows) | {"decision": rows["score"] >= 0.3}, Goal.parse("mcc"))
        )
    # In sample, the best of 200 cuts would reach an MCC of about 0.12.
    assert abs(np.mean([one["advised"] for one in advised])) < 0.04
    assert sum(one["helps"] for one in advised) <= 2


def test_calibrators_agree_with_scikit_learn_and_with_a_search():
    rows = population(2000, distort=lambda chance: expit(2 * logit(chance) + 1))
    score, y, weight = rows["score"], rows["outcome"], rows["weight"]
    stage = LogisticRegression(C=1e9, tol=1e-9).fit(logit(score)[:, None], y, weight)
    assert calibrators.logistic(rows).apply(score) == pytest.approx(
        stage.predict_proba(logit(score)[:, None])[:, 1], 1e-3
    )
    grid, steps = np.linspace(0, 1, 99), IsotonicRegression(out_of_bounds="clip").fit(score, y, weight)
    assert calibrators.isotonic(rows).apply(grid) == pytest.approx(steps.predict(grid), abs=0.03)

    def loss(probabilities):
        return np.average(-np.log(np.where(y, probabilities, 1 - probabilities)), weights=weight)

    assert loss(calibrators.power(rows).apply(score)) <= min(loss(score**a) for a in np.arange(0.2, 4, 0.05)) + 1e-9
    clips = [loss(score.clip(low, high)) for low in np.arange(0, 0.3, 0.02) for high in np.arange(0.5, 1.01, 0.02)]
    assert loss(calibrators.clipping(rows).apply(score)) <= min(clips) + 1e-9


@pytest.mark.parametrize(
    ("distort", "best", "parameter", "value"),
    [
        (lambda chance: chance**3, "power", "exponent", 1 / 3),
        (lambda chance: np.select([chance < 0.1, chance > 0.8], [1e-9, 1 - 1e-9], chance), "clipping", "low", 0.06),
        (lambda chance: expit(2 * logit(chance) + 2), "logistic", "intercept", -1),
        (lambda chance: chance / 10 + 0.8 * (chance > 0.3), "isotonic", None, None),
        (lambda chance: chance, None, None, None),
    ],
)
def test_the_repair_that_undoes_a_distortion_wins(rig, distort, best, parameter, value):
    rig, rows = rig("binary"), population(6000, distort=distort)
    rig.send(*events(rows))
    calibration = advice_of(rig, "f1")["variants"][0]["calibration"]
    assert calibration["best"] == best
    assert calibration["log_loss"] == pytest.approx(
        metrics.log_loss(rows["outcome"], rows["score"], sample_weight=rows["weight"])
    )
    assert sum(one["pairs"] for one in calibration["reliability"]) == 6000
    assert all(abs(one.get("repaired", one["score"]) - one["outcome"]) < 0.06 for one in calibration["reliability"])
    if parameter:
        assert calibration["repairs"][0]["parameters"][parameter] == pytest.approx(value, rel=0.2)


@pytest.mark.parametrize("b_knows", [True, False])
def test_stacking_lines_up_variants_by_id(rig, b_knows):
    rig, random = rig("binary", variant="version"), np.random.default_rng(0)
    a, b = random.normal(0, 1.5, (2, 2000))
    rows = {"outcome": random.random(2000) < expit(a + b * b_knows), "weight": np.ones(2000)}
    rig.send(*events(rows | {"score": expit(a)}, version="a"))
    rig.send(*events(rows | {"score": expit(b)}, version="b")[:99:-1])
    advice = advice_of(rig, "f1")
    assert [(one["variant"], one["pairs"]) for one in advice["variants"]] == [("a", 2000), ("b", 1900)]
    assert (advice["stacking"]["ids"], advice["stacking"]["helps"]) == (1900, b_knows)
    assert advice["stacking"]["parameters"]["slopes"] == pytest.approx({"a": 1, "b": 1 * b_knows}, abs=0.15)


def test_stacking_takes_the_latest_pairs_of_ids_that_are_predicted_again(rig):
    rig = rig("binary", variant="version")
    for day, versions in enumerate(["a", "ab"]):
        rows = population(500, day)
        rig.wait(86400)
        for version in versions:
            scores = rows["score"] if version == "b" else np.full(500, 0.3 + day / 100)
            made = {"version": version, "timestamp": rig.now - 10}
            rig.send(*(made | {"id": id, "prediction": score} for id, score in enumerate(scores.tolist())))
        rig.send(*({"id": id, "outcome": int(y), "timestamp": rig.now} for id, y in enumerate(rows["outcome"])))
    assert advice_of(rig, "f1")["stacking"]["best_variant_log_loss"] < 0.56


def test_raw_scores_get_a_second_stage(rig):
    rig = rig("binary", scores="raw", threshold=0)
    rig.send(*events(population(3000, distort=lambda chance: 1e6 + 100 * logit(chance))))
    (variant,) = advice_of(rig, "cost:1:1")["variants"]
    assert variant["thresholds"][0]["threshold"] == pytest.approx(1e6, abs=50)
    assert variant["calibration"]["best"] == "logistic"
    assert variant["calibration"]["repairs"][0]["parameters"]["slopes"]["p"] == pytest.approx(0.01, rel=0.15)


@pytest.mark.parametrize("scores", [[0.3, 0.3], [0.0, 1.0], [1.0, 0.0], [1e-300, 2e-300]])
def test_degenerate_scores_give_finite_advice(rig, scores):
    rig = rig("binary")
    rig.send_pairs([0, 1] * 40, scores * 40)
    advice = advice_of(rig, "f1", "mcc", "cost:9:1")
    assert len(json.loads(json.dumps(advice, allow_nan=False))["variants"][0]["thresholds"]) == 3


def test_too_little_to_go_on_is_said(rig):
    rig = rig("binary")
    assert advice_of(rig)["variants"][0]["unavailable"] == "no stored pair has a score"
    rig.send_pairs([0, 1] * 50, [False, True] * 50)
    assert advice_of(rig)["variants"][0]["unavailable"] == "no stored pair has a score"
    rig.send_pairs([0, 1] * 50 + [0] * 50, [0.4] * 150)
    assert "5 are positive and 55 negative" in advice_of(rig, pairs="60")["variants"][0]["unavailable"]


@pytest.mark.parametrize(("goal", "pairs"), [("f0", None), ("auc", None), ("cost:1", None), ("f1", "0"), ("f1", "1e9")])
def test_a_bad_request_names_its_part(rig, goal, pairs):
    with pytest.raises(UserError, match="^pairs: " if pairs else "^goal: "):
        advice_of(rig("binary"), goal, pairs=pairs)


def test_the_command_asks_a_running_daemon_and_reads_a_stopped_one(daemon):
    daemon = daemon({"m": {"task": "binary"}, "eta": {"task": "regression"}}, auth={"token": "secret"})
    token = {"Authorization": "Bearer secret"}
    daemon.post(events(population(2000, distort=lambda chance: chance**3)), **token)
    served = json.loads(daemon.request("GET", "/v1/models/m/advice?goal=f2", headers=token).body)
    assert served["variants"][0]["thresholds"][0]["helps"]
    assert daemon.request("GET", "/v1/models/m/advice").status == 401
    for path, cause in ("eta/advice", b"binary models"), ("m/advice?goals=f2", b"did you mean 'goal'"):
        refused = daemon.request("GET", f"/v1/models/{path}", headers=token)
        assert (refused.status, cause in refused.body) == (400, True)

    assert "would raise F1 from" in run("advise", daemon.config, check=True).stdout
    daemon.stop()
    assert json.loads(run("advise", daemon.config, "--goal", "f2", "--json", check=True).stdout) == {"m": served}
