import json
from collections import Counter
from itertools import dropwhile, pairwise, takewhile

import numpy as np
import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn import metrics

from monitor.columns import concat
from monitor.pipeline import time_order
from monitor.pipeline.plan import load
from monitor.replay import timeline, whole
from monitor.replay.run import replay
from monitor.replay.summary import summarise
from monitor.replay.tables import as_text
from tests.support.daemon import run
from tests.support.rig import DAY, HOUR, MINUTE, START, ndjson

T0 = START - 400 * DAY


@pytest.fixture
def play(tmp_path):
    def play(*files, every=None, text=False, **model):
        (tmp_path / "c.yaml").write_text(
            yaml.safe_dump({"models": {"m": {"task": "regression", "alerts": [], **model}}})
        )
        paths = [tmp_path / f"{number}.ndjson" for number in range(len(files))]
        for path, events in zip(paths, files, strict=True):
            path.write_bytes(ndjson(events))
        result = replay(load(tmp_path / "c.yaml")[1][0], paths, START, lambda *_: None, every, with_page=False)
        return as_text(result) if text else summarise(result)

    return play


def at(seconds):
    return f"{np.datetime64(int(T0 + seconds), 's')}Z"


def test_two_shuffled_files_give_scikit_learns_figures(play):
    random = np.random.default_rng(0)
    made, p = np.sort(random.uniform(0, 60 * DAY, 150)), random.normal(50, 9, 150)
    seen, y = made + random.uniform(0, 4 * DAY, 150), p + random.normal(0, 3, 150)
    predictions = [{"id": n, "timestamp": T0 + made[n], "prediction": p[n], "zone": "ab"[n % 2]} for n in range(150)]
    outcomes = [{"id": n, "timestamp": T0 + seen[n], "outcome": y[n]} for n in range(150)]
    files = (random.permutation(events).tolist() for events in (outcomes, predictions))
    found = play(*files, max_delay="3d", windows=[20, "15d"], segments=["zone"])

    paired = np.flatnonzero(seen - made <= 3 * DAY)
    paired = paired[np.argsort(seen[paired])]
    recent = paired[seen[paired] >= (T0 + seen.max() - 15 * DAY) // (DAY / 4) * (DAY / 4) - T0]
    assert 90 < len(paired) < 140 and found["accepted"] == 300
    windows = found["metrics"] | found["segments"]["zone"]
    for name, rows in {"all": paired, "last_20": paired[-20:], "15d": recent, "a": paired[paired % 2 == 0]}.items():
        assert windows[name]["samples"] == len(rows)
        assert windows[name]["rmse"] == pytest.approx(metrics.root_mean_squared_error(y[rows], p[rows]), rel=1e-9)


def test_repeats_and_corrections_count_once(play):
    pairs = [{"id": n, "timestamp": T0 + n, "prediction": 1, "outcome": 2} for n in range(30)]
    found = play(pairs, [pairs[3], {"id": 4, "timestamp": T0 + DAY, "outcome": 32}])
    assert found["metrics"]["all"]["samples"] == 30 and found["metrics"]["all"]["mae"] == 2


def test_an_outcome_without_a_time_takes_its_predictions(play):
    predictions = [{"id": n, "timestamp": T0 + n * 9 * DAY, "prediction": 0} for n in range(30)]
    found = play([{"id": n, "outcome": n} for n in range(30)], predictions, windows=["1h"])
    assert found["metrics"]["all"]["samples"] == 30 and found["metrics"]["1h"]["mae"] == 29


def test_silence_settles_on_the_files_clock(play):
    predictions = [{"id": n, "timestamp": T0 + n * DAY, "prediction": 0.9} for n in range(30)]
    outcomes = [{"id": n, "timestamp": T0 + (n + 1) * DAY, "outcome": 1} for n in range(0, 20, 2)]
    found = play(predictions, outcomes, task="binary", settle="10d", default_outcome=0, max_delay="11d")
    assert found["metrics"]["all"]["samples"] == 20 and found["metrics"]["all"]["accuracy"] == 0.5
    assert found["counts"]["pending_predictions"] == 10


def test_an_outcome_without_a_time_answers_every_prediction_of_its_id(play):
    estimates = [{"id": "trip", "timestamp": T0 + n * MINUTE, "prediction": 10 - n} for n in range(3)]
    found = play(estimates, [{"id": "trip", "outcome": 8}], metrics=["mae"])
    assert found["metrics"]["all"] == {"samples": 3, "mae": 1}


MAX_DELAY = 10

# Of two ids: the seconds since the event before, the id, and the variant of a prediction or None for an outcome.
STEPS = st.lists(
    st.tuples(st.integers(1, 7), st.sampled_from("xxy"), st.sampled_from([None, *"abc", None])), max_size=9
)


def events_of(steps):
    events, now = [], T0
    for number, (gap, id, variant) in enumerate(steps):
        now += gap
        value = {"prediction": -(number**2), "version": variant} if variant else {"outcome": 2**number}
        events.append({"id": id, "timestamp": now, **value})
    # So that the files have every column, and end after everything has settled.
    last = {"id": "z", "timestamp": now + 3 * MAX_DELAY, "prediction": 0, "version": "a"}
    return [*events, last, {"id": "w", "outcome": 0}]


def errors_by_the_book(events):
    """The errors of the pairs that a daemon would form if each event expired exactly `MAX_DELAY` after it came."""
    live, errors = [], {}
    for event in events[:-2]:
        live = [one for one in live if event["timestamp"] <= one["timestamp"] + MAX_DELAY]
        earlier = [one for one in live if one["id"] == event["id"]]
        predictions = [one for one in earlier if "prediction" in one]
        is_again = any(one["again"] or one["version"] == event.get("version") for one in predictions)
        if "outcome" in event:
            live.append(event | {"met": predictions[-1] if predictions else None})
            answered = predictions
            if is_again:  # those since the last outcome that had a prediction after it
                turns = [a for a, b in pairwise(earlier) if "outcome" in a and "prediction" in b]
                answered = [one for one in predictions if not turns or one["timestamp"] > turns[-1]["timestamp"]]
            errors |= {one["timestamp"]: event["outcome"] - one["prediction"] for one in answered}
            continue
        live.append(event | {"again": is_again})
        outcomes = [one for one in earlier if "outcome" in one]
        if not is_again:
            for outcome in (one for one in outcomes if one["met"] in [None, *predictions]):
                errors[event["timestamp"]] = outcome["outcome"] - event["prediction"]
        elif not any(one["again"] for one in predictions):  # from now on the stamps decide
            for made in predictions:
                errors.pop(made["timestamp"], None)
                following = dropwhile(lambda one: "prediction" in one, earlier[earlier.index(made) :])
                for outcome in takewhile(lambda one: "outcome" in one, following):
                    errors[made["timestamp"]] = outcome["outcome"] - made["prediction"]
    return np.array(list(errors.values()))


@settings(max_examples=12)
@given(STEPS, st.integers(2, 15), st.sampled_from([{}, {}, {"settle": "6s"}, {"settle": "6s", "default_outcome": 0.5}]))
@example([(1, "x", "a"), (6, "x", "b"), (6, "x", None)], 2, {})  # only the second variant still waits
@example([(1, "x", "a"), (6, "x", "a"), (6, "x", None)], 2, {})  # only the second prediction still waits
@example([(1, "x", "a"), (5, "x", None), (1, "x", "b"), (6, "x", "c")], 7, {})  # the outcome went with `a`
@example([(1, "x", None), (6, "x", "a"), (5, "y", "a"), (3, "y", None)], 2, {"settle": "6s"})
def test_the_pairs_do_not_depend_on_how_often_alerts_are_evaluated(play, steps, every, settling):
    events = events_of(steps)
    model = {"variant": "version", "max_delay": f"{MAX_DELAY}s", "metrics": ["mae", "mse"], "windows": [1], **settling}
    once, *others = (play(events, every=seconds, **model)["metrics"]["all"] for seconds in (None, every, 1))
    assert others == [pytest.approx(once)] * 2
    if not settling:
        errors = errors_by_the_book(events)
        expected = {"mae": errors.mean(), "mse": (errors**2).mean()} if len(errors) else {}
        assert once == pytest.approx({"samples": len(errors)} | expected)


def test_an_alert_fires_after_its_for_and_a_blip_does_not(play):
    bad = {10, 11, *range(30, 50), 89}
    pairs = [{"timestamp": T0 + n * MINUTE, "prediction": 0, "outcome": 9 * (n in bad)} for n in range(90)]
    alert = {"name": "High", "metric": "mae", "window": 1, "above": 5, "min_samples": 1, "for": "10m"}
    found = play(pairs, alerts=[alert], windows=[1], every=MINUTE)
    (fired,), (pending,) = found["alerts"], found["pending_alerts"]
    assert (fired["name"], fired["value"], pending["breached_at"]) == ("High", 9, at(89 * MINUTE))
    assert [fired[f"{key}_at"] for key in ("breached", "fired", "resolved")] == [at(n * MINUTE) for n in (30, 40, 65)]
    assert play(pairs, alerts=[alert], windows=[1])["alerts"] == found["alerts"]
    assert "--every 1m" in play(pairs, alerts=[alert | {"window": 40}], text=True)


@pytest.mark.parametrize(("exact_rows", "tolerance"), [(whole.EXACT_ROWS, 1e-12), (5000, 1e-4)])
def test_auc_over_all_pairs(play, monkeypatch, exact_rows, tolerance):
    monkeypatch.setattr(whole, "EXACT_ROWS", exact_rows)
    random = np.random.default_rng(1)
    y = random.random(20_000) < (p := random.random(20_000))
    found = play([{"prediction": a, "outcome": b} for a, b in zip(p.tolist(), y.tolist(), strict=True)], task="binary")
    assert found["metrics"]["all"]["auc"] == pytest.approx(metrics.roc_auc_score(y, p), abs=tolerance)


@settings(max_examples=40)
@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 9), st.integers(0, 200)), min_size=1, max_size=40), min_size=1, max_size=6
    )
)
def test_a_timeline_is_a_stable_sort_that_knows_the_repeats(tmp_path_factory, chunks):
    with pytest.MonkeyPatch.context() as patch:
        for name, small in {"RUN_BYTES": 1000, "BLOCKS_PER_RUN": 4, "STEP_ROWS": 8}.items():
            patch.setattr(time_order, name, small)
        line = timeline.Timeline(tmp_path_factory.mktemp("timeline") / "file")
        for chunk in chunks:
            times, keys = np.array(chunk).T
            line.add({"arrival": times.astype(float), "id_high": (keys - 100) << 56, "id_low": np.ones_like(keys)}, {})
        line.finish(0)
        rows = concat(line)
    events = [event for chunk in chunks for event in chunk]
    order, uses = sorted(range(len(events)), key=lambda place: events[place][0]), Counter(key for _, key in events)
    assert rows["place"].tolist() == order
    assert line.repeats.id_low(rows).tolist() == [uses[events[place][1]] > 1 for place in order]
    line.close()


def test_the_command_prints_then_fails_for_a_bad_row_and_keeps_text_as_text(tmp_path):
    (config := tmp_path / "c.yaml").write_text("models: {a: {task: binary}, b: {task: regression, segments: [zone]}}")
    rows = "".join(f"trip-{n},{T0 + n * HOUR},\x1b[2J<script>x,{n},{n + 2}\n" for n in range(5))
    (file := tmp_path / "a.csv").write_text(f"id,timestamp,zone,prediction,outcome\n{rows}z,,,abc,1\n")
    assert "--model: a, b" in run("replay", config, file).stderr

    shown = run("replay", config, file, "--model", "b", "--html", tmp_path / "report.html")
    assert shown.returncode == 1 and f"{file}:7: prediction: 'abc' is not a number" in shown.stdout
    assert "5 rows accepted, 1 rejected" in shown.stdout and "\\x1b[2J" in shown.stdout and "\x1b" not in shown.stdout
    page = (tmp_path / "report.html").read_text()
    assert "trip-4" in page and "&lt;script&gt;x" in page and "<script>x" not in page

    found = json.loads(run("replay", config, "/dev/stdin", "--model", "b", "--json", input=file.read_text()).stdout)[
        "b"
    ]
    assert (found["accepted"], found["rejected"], found["metrics"]["all"]["rmse"]) == (5, 1, 2)
