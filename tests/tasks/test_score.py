"""`task: score`: its events, its metrics, and what the other stages make of a loss without a zero."""

import json
import re

import numpy as np
import pytest

from monitor import Client
from monitor.errors import UserError
from monitor.export.dashboard import dashboard
from monitor.pipeline.forget import forget
from monitor.pipeline.plan import load
from tests.support.grafana import panels
from tests.support.logs import breached, changed, during, incidents, log, post, replayed, rows_of
from tests.support.outside import ROOT
from tests.support.rig import DAY, HOUR, START
from tests.test_rows import assert_replays_the_same, rows

QUANTILES = [{"quantile": {"level": level}} for level in (0.05, 0.5, 0.95)]


def ratings(days, draw, seed=0, per_day=400):
    columns = log(days, per_day, seed)
    del columns["prediction"], columns["outcome"]
    return columns | {"value": draw(np.random.default_rng([seed, 1]), len(columns["region"]))}


def thumbs(random, size):
    return random.random(size) < 0.85


def paged(folder, columns, **model):
    return replayed(folder, columns, every=10 * DAY, task="score", **model)["incidents"]


def test_the_metrics_equal_numpy_s_in_each_window_and_segment(rig):
    random = np.random.default_rng(0)
    values, weights, parts = random.normal(-1, 2, 300).round(1), random.uniform(0.2, 3, 300), random.choice(2, 300)
    model = rig("score", metrics=["mean", *QUANTILES], windows=[300, "1h"], segments=["part"])
    for some in np.split(np.arange(300), 3):
        assert not model.send(*({"value": values[at], "weight": weights[at], "part": int(parts[at])} for at in some))
        model.wait(120)
    model.restart()
    scrape = model.scrape()
    for prefix, where, kept in ("model", {}, parts >= 0), ("model_segment", {"segment": "1"}, parts == 1):
        for window in "last_300", "1h":
            mean = np.average(values[kept], weights=weights[kept])
            assert scrape.get(f"{prefix}_mean", window=window, **where) == pytest.approx(mean, rel=1e-9)
            for level in 0.05, 0.5, 0.95:
                right = np.quantile(values[kept], level, weights=weights[kept], method="inverted_cdf")
                assert scrape.get(f"{prefix}_quantile", window=window, level=str(level), **where) == right
    assert_replays_the_same(model, "part")


def test_a_quantile_of_many_distinct_values_is_near_in_rank(rig):
    values = np.random.default_rng(0).lognormal(0, 1, 30_000)
    model = rig("score", metrics=[{"quantile": {"level": 0.99}}], windows=["1h"], segments=["s"], alerts=[])
    model.send(*({"value": value, "s": "a"} for value in values.tolist()))
    scrape = model.scrape()
    assert np.mean(values <= scrape.get("model_quantile")) == pytest.approx(0.99, abs=0.0005)
    assert np.mean(values <= scrape.get("model_segment_quantile")) == pytest.approx(0.99, abs=0.003)


def test_a_value_is_a_number_or_a_boolean(rig):
    model = rig("score", fields={"value": "judge.passed"}, windows=[10])
    good = [{"judge": {"passed": value}} for value in (True, "FALSE", "true", -2, "0.5")]
    problems = model.send(*good, {"judge": {"passed": "great"}}, {"id": "a"})
    assert [one.error for one in problems.values()] == [
        "'great' is not a number",
        "has no 'judge.passed'; if that comes later under the same id, set `delayed: true`",
    ]
    assert model.scrape().get("model_mean") == 0.1


def test_each_stamped_score_of_an_id_counts_and_an_unstamped_one_corrects(rig):
    model = rig("score", windows=[10])
    stamped = [{"id": "chat", "value": value, "timestamp": START - 60 + at} for at, value in enumerate([1, 1, 4])]
    model.send(*stamped, *stamped, {"id": "thumb", "value": 1})
    model.wait(60)
    model.send({"id": "thumb", "value": 0})
    assert sorted(row["value"] for row in rows(model)) == [0, 1, 1, 4]
    assert model.scrape().get("model_conflicts_total") == 0
    assert forget(model.model, {"chat"}, model.now) == 1
    assert model.scrape().get("model_mean") == 0


def test_a_delayed_score_joins_its_request_whichever_comes_first(rig):
    model = rig("score", delayed=True, segments=["topic"], windows=[10])
    model.send({"id": 1, "topic": "billing"}, {"id": 2, "value": True}, {"id": 3, "topic": "billing"})
    model.wait(HOUR)
    assert not model.send({"id": 1, "value": True}, {"id": 2, "topic": "returns"})
    model.wait(60)
    model.send({"id": 1, "value": False, "topic": "a copy of the request"})
    assert model.scrape().by("segment", "model_segment_mean") == {"billing": 0, "returns": 1}
    assert [row["id"] for row in rows(model, pending=True)] == ["3"]
    assert "prediction" not in rows(model)[0]
    assert_replays_the_same(model, "topic")


def test_silence_may_stand_for_a_score(rig):
    model = rig("score", delayed=True, settle="1h", default_outcome=False, windows=[10])
    model.send(*({"id": id} for id in range(4)), {"id": 0, "value": True})
    model.wait(2 * HOUR)
    assert model.scrape().get("model_mean") == 0.25


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task": "score", "fields": {"outcome": "y"}}, "outcome: a score has only a `value`"),
        ({"task": "score", "better": "more"}, "better: 'more' is not valid"),
        ({"task": "score", "settle": "1h", "default_outcome": 0}, "needs `delayed: true`"),
        ({"task": "score", "custom_metrics": {"own": {"river": "MAE"}}}, "river's metrics need a prediction"),
        ({"task": "regression", "fields": {"value": "y"}}, "value: unknown key"),
    ],
)
def test_a_mistake_in_the_config_is_named(rig, settings, message):
    with pytest.raises(UserError, match=message):
        rig(**settings)


def test_the_client_logs_scores_under_the_standard_name(daemon):
    monitor = daemon({"m": {"task": "score", "fields": {"value": "rating"}, "windows": [10]}})
    with Client("m", f"http://127.0.0.1:{monitor.port}") as client:
        client.log(value=np.True_)
        client.outcome(2, id="a")
        client.log_many(value=np.array([3.0, 6.0]))
        assert [row["rating"] for row in client.pairs()] == [1, 2, 3, 6]
    status = json.loads(monitor.request("GET", "/v1/models/m/status").body)
    assert status["largest_errors"]["pairs"][0]["value"] == 1
    page = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", monitor.request("GET", "/").body.decode())
    assert "Worst scores" in page
    assert not re.findall(r"(?i).*\b(?:pair|prediction|outcome)s?\b.*", page)


def test_a_function_of_the_users_gets_the_scores(rig):
    model = rig("score", custom_metrics={"root": {"function": "numpy.sqrt"}})
    model.send({"value": 1}, {"value": 9})
    assert model.scrape().get("model_root", window="last_1000") == 2
    assert [one.better for one in model.model.plan.metrics if one.key in ("mean", "root")] == ["higher", "lower"]


@pytest.mark.parametrize(("better", "step"), [("higher", -1), ("higher", 1), ("lower", -1), ("lower", 1)])
def test_drift_is_breached_by_a_change_for_the_worse(rig, better, step):
    model = rig("score", better=better, baseline={"first": 1000}, alerts=[{"metric": "drift"}])
    for mean, size in (-3, 1500), (-3 + step, 500):
        model.send(*({"value": value} for value in np.random.default_rng(size).normal(mean, 1, size).tolist()))
        model.wait(60)
    scrape = model.scrape()
    assert scrape.get("model_drift_direction") == step
    assert scrape.get("model_alert_breached", alert="ModelScoreDrift") == ((step > 0) == (better == "lower"))


@pytest.mark.parametrize("apart", [0, 1, -1])
def test_the_scores_of_variants_neither_correct_nor_repeat_each_other(rig, apart):
    model = rig("score", variant="prompt")
    model.send(*({"id": 1, "prompt": at, "value": at, "timestamp": START - 9 + apart * at} for at in range(3)))
    model.scrape()
    counts = model.model.report.counts
    assert [counts.get(name, 0) for name in ("pairs", "corrections", "stale", "duplicates")] == [3, 0, 0, 0]


def test_the_dashboard_ranks_each_direction_apart():
    plans = load(ROOT / "configs/llm-feature.yaml")[1]
    queries = {one["title"]: one["targets"][0]["expr"] for one in panels(dashboard(plans, "t", "u"))}
    assert "bottomk" in queries["Worst segments now: mean"]
    assert "topk" in queries["Worst segments now: mean (lower is better)"]


def test_a_fall_from_85_to_75_percent_is_mostly_paged_within_500_ratings(rig):
    """The volume varies, since that decides where the stretches end. benchmarks/scores.py has many more runs."""
    delays = []
    for seed, per_day in enumerate(range(150, 510, 30)):
        columns = ratings(14 + 500 / per_day, thumbs, seed, per_day)
        is_spoiled = during(columns, 14) & (np.random.default_rng(seed).random(len(columns["value"])) < 10 / 85)
        model = rig("score", windows=[100])
        post(model, changed(columns, is_spoiled, value=False))
        delays += [one["opened_at"] - START - 14 * DAY for one in incidents(model)[-1:]]
    assert len(delays) > 6
    assert min(delays) > 0


@pytest.mark.parametrize(
    ("better", "draw", "spoil", "words"),
    [
        ("higher", lambda random, size: random.normal(-3, 1, size), lambda value: value - 1.5, "fell to -4"),
        ("higher", lambda random, size: np.ones(size), lambda value: value * 0, "fell to 0."),
        ("lower", lambda random, size: random.lognormal(6, 0.5, size), lambda value: value * 2, "rose to"),
    ],
)
def test_a_fault_in_a_segment_is_paged_and_named_and_a_gain_is_not(tmp_path, better, draw, spoil, words):
    columns = ratings(13, draw)
    columns = changed(columns, during(columns, 12) & (columns["region"] == 2), value=spoil(columns["value"]))
    (incident,) = paged(tmp_path, columns, better=better, segments=["region"])
    (cause,) = incident["causes"]
    assert incident["opened_at"] >= "2027-01-27T08"
    assert any(words in alert["text"] for alert in incident["alerts"])
    assert cause["where"] == {"region": "2"}
    assert cause["baseline"] == pytest.approx(columns["value"][:4000].mean(), rel=0.1)
    assert f"of the {'fall' if better == 'higher' else 'rise'} is region 2: mean score" in cause["text"]
    assert not paged(tmp_path, columns, better={"higher": "lower", "lower": "higher"}[better], segments=["region"])


def test_a_few_very_slow_answers_page_and_one_wild_value_does_not(tmp_path):
    columns = ratings(14, lambda random, size: random.lognormal(0, 0.3, size))
    columns["value"][4000] = 1e30
    is_slow = during(columns, 12) & (np.arange(len(columns["value"])) % 10 == 0)
    (incident,) = paged(tmp_path, changed(columns, is_slow, value=30), better="lower")
    assert incident["opened_at"] >= "2027-01-27T08"


def test_a_mended_direction_is_learned_from_the_stored_scores(rig):
    columns = ratings(11, lambda random, size: random.normal(0, 1, size))
    columns = changed(columns, during(columns, 10), value=columns["value"] + 2)
    model = rig("score")
    post(model, rows_of(columns, during(columns, 0, 11)))
    assert not breached(model)
    model.reload(better="lower")
    assert ("ModelWorse", "") in breached(model)


@pytest.mark.parametrize("by", [{"segments": ["prompt"]}, {"variant": "prompt"}])
def test_a_worse_prompt_is_found_where_scores_are_negative(tmp_path, by):
    random = np.random.default_rng(0)
    prompt = np.resize(["old", "same", "new"], 3000)
    columns = {"timestamp": START + 10.0 * np.arange(3000), "prompt": prompt, "id": np.arange(3000)}
    columns["value"] = random.normal(-5, 0.5, 3000) - (prompt == "new")
    columns["id"] //= 3 if "variant" in by else 1
    summary = replayed(tmp_path, columns, every=DAY, task="score", baseline={"segment": {"prompt": "old"}}, **by)
    assert {one["segment"]: one["verdict"] for one in summary["comparisons"]} == {"new": "worse", "same": "equal"}
    (page,) = [one for one in summary["alerts"] if one["severity"] != "info"]
    assert (page["name"], page["segment"]) == ("ModelCanaryWorse", "new")
    assert -6.5 < page["value"] < -5.5
    assert summary["counts"].keys().isdisjoint(["leaks", "conflicts"])
    assert summary["counts"]["pairs"] == 3000
