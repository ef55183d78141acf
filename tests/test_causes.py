"""Faults are planted in seeded logs, and the first cause must name them."""

import json

import numpy as np
import pytest
import yaml

from monitor.columns import concat
from monitor.pipeline import evidence
from monitor.pipeline.evidence import Span, default_span, read_evidence
from monitor.pipeline.explaining import explain_incidents, explanation_of, unexplained
from tests.support.daemon import eventually, run
from tests.support.logs import changed, during, events_of, incidents, log, post, replayed, rows_of, worsened
from tests.support.prometheus import Prometheus
from tests.support.rig import DAY, START, ndjson
from tests.tasks import samples

MODEL = {"segments": ["region"], "features": ["distance", "city"]}
ONSET = START + 12 * DAY
AWKWARD = 'a "b" \\ {{ c }}<d>'


def trips(days=14, seed=0, **settings):
    columns = log(days, per_day=400, seed=seed, **settings)
    cities = np.random.default_rng(seed + 100).choice(["Oslo", "Rome", AWKWARD, "Bern", "Graz"], 400 * days)
    return columns | {"city": cities}


def late(columns, where=True):
    return during(columns, 12) & where


def explained(rig, columns, since=ONSET, **model):
    rig = rig(**MODEL | {"max_delay": "30d"} | model)
    post(rig, columns)
    rig.scrape()
    return explanation_of(rig.model, Span(since), rig.now).describe()


def with_causes(rig):
    rig.scrape()
    explain_incidents(rig.model, unexplained(rig.model), rig.now)
    return incidents(rig)


def test_worse_rows_are_named_with_their_figures(rig):
    columns = trips()
    inside = (columns["city"] == "Rome") & (columns["distance"] >= 3)
    columns = worsened(columns, late(columns, inside), 5) | {"w": 1 + columns["region"]}
    found = explained(rig, columns, fields={"weight": "w"})
    (cause,) = found["causes"]
    assert cause["kind"] == "worse" and cause["where"]["city"] == "Rome"
    edge = cause["where"]["distance"]["from"]
    assert cause["where"]["distance"] == {"from": pytest.approx(3, abs=0.25)}

    named = late(columns, (columns["city"] == "Rome") & (columns["distance"] >= edge))
    error = np.abs(columns["outcome"] - columns["prediction"])
    assert cause["samples"] == named.sum()
    assert cause["value"] == pytest.approx(np.average(error[named], weights=columns["w"][named]))
    assert (found["metric"], found["samples"], found["baseline_samples"]) == ("mae", 800, 4800)
    assert cause["share"] > 0.85
    assert f"of the rise is city Rome with distance ≥ {edge:g}: MAE " in found["text"]
    (shown,) = [one for one in found["distributions"] if one["feature"] == "city"]
    assert {one["label"]: one["now"] for one in shown["bins"]} == pytest.approx(
        {city: np.mean(columns["city"][late(columns)] == city) for city in set(columns["city"])}
    )


def test_a_fault_in_a_classifier(rig):
    columns = trips(task="binary")
    columns = changed(columns, late(columns, columns["region"] == 2), prediction=1 - columns["prediction"])
    found = explained(rig, columns, task="binary")
    assert (found["metric"], found["causes"][0]["where"]) == ("log_loss", {"region": "2"})


@pytest.mark.parametrize("task", ["multiclass", "multilabel", "ranking", "detection", "segmentation"])
def test_every_task_is_explained_by_its_own_loss(rig, task):
    rig = rig(task=task, segments=["part"], features=["odd"], **samples.SETTINGS.get(task, {}))
    events = samples.events(task, 600)
    odd = [None, "a", 0, -1e38, 1e-300, True, [1]]
    rig.send(*(event | {"odd": odd[event["id"] % 7], "timestamp": START - 600 + event["id"]} for event in events))
    rig.scrape()
    with rig.model.stream.opened(rig.now) as opened:
        hardest = np.argsort(np.nan_to_num(rig.model.plan.task.loss(concat(opened.ledger.pairs.after(0)))))
    # A new part has only the hardest pairs, and the others have the easiest.
    later = [events[at] | {"part": "new"} for at in hardest[-50:]] + [events[at] for at in hardest[:250]]
    rig.now += 60
    rig.send(*(one | {"id": 1000 + at, "odd": odd[at % 7]} for at, one in enumerate(later[::2] + later[1::2])))
    rig.send(*(events[at] | {"id": f"again {at}", "part": "new", "odd": odd[at % 7]} for at in hardest[-50:].tolist()))
    found = explanation_of(rig.model, Span(START, suspects=("odd",)), rig.now).describe()
    assert found["value"] > 0 and found["samples"] > 250 and json.dumps(found, allow_nan=False)
    assert [one["feature"] for one in found["distributions"]] == ["odd"]
    assert all(cause["where"] == {"part": "new"} for cause in found["causes"])


def test_a_harder_mix_is_not_called_worse(rig):
    columns = trips()
    columns = changed(columns, late(columns, np.arange(5600) % 2 == 0), region=3)
    columns["city"] = (columns["timestamp"] - START) // DAY % 7  # its shares swing, and must not join the slice
    (cause,) = explained(rig, worsened(columns, columns["region"] == 3, 4))["causes"]
    assert (cause["kind"], cause["where"]) == ("mix", {"region": "3"})
    assert cause["share"] > 0.8 and "a harder mix" in cause["text"]


@pytest.mark.parametrize("has_outcomes", [True, False])
@pytest.mark.parametrize("place", [{}, {"region": "1"}])
@pytest.mark.parametrize(
    ("factor", "symptom", "words"),
    [(np.nan, "missing", "is missing"), (0, "stuck", "is stuck at 0"), (1000, "rescaled", "times its usual size")],
)
def test_a_broken_input(rig, factor, symptom, words, place, has_outcomes):
    columns = trips()
    broken = late(columns, columns["region"] == 1 if place else True)
    columns = worsened(changed(columns, broken, distance=columns["distance"] * factor), broken, 3)
    if not has_outcomes:
        columns = columns | {"outcome": np.full(5600, np.nan), "id": np.arange(5600)}
    found = explained(rig, columns)
    (cause,) = found["causes"]
    assert (cause["kind"], cause["feature"], cause["symptom"]) == ("input", "distance", symptom)
    assert cause["where"] == place if place else list(cause["where"]) == ["distance"]
    assert cause["samples"] == broken.sum() and words in cause["text"]
    assert cause["share"] > 0.9 if has_outcomes else cause["share"] is None
    assert sum(one["now"] for one in found["distributions"][0]["bins"]) == pytest.approx(1)


def test_a_feature_that_follows_the_calendar_is_not_stuck(rig):
    columns = trips()
    found = explained(rig, columns | {"distance": (columns["timestamp"] - START) // DAY % 7}, START + 13 * DAY)
    assert found["causes"] == []


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("factor", [0, 1, 3])
def test_nothing_is_named_where_all_rows_fare_alike(rig, seed, factor):
    columns = trips(seed=seed)
    columns = worsened(columns, columns["region"] == 3, 3)
    found = explained(rig, worsened(columns, late(columns), factor))
    assert (found["causes"], found["text"]) == ([], "No slice stands out")


def test_earlier_incidents_are_not_taken_for_healthy(rig):
    columns = trips(20)
    found = explained(rig, worsened(columns, during(columns, 10, 13), 6), START + 19 * DAY)
    assert found["baseline"] == pytest.approx(4, rel=0.05)


def test_an_incident_that_outlasts_the_healthy_pairs_is_compared_with_the_baseline(rig):
    rig, columns = rig(max_delay="2d", **MODEL), trips(18)
    columns = worsened(columns, late(columns, columns["region"] == 1), 5)
    for day in range(18):
        post(rig, rows_of(columns, during(columns, day, day + 1)))
        rig.wait(0)
    found = explanation_of(rig.model, default_span(rig.model, rig.now), rig.now)
    assert found.baseline_samples == 1000 and found.causes[0].where == {"region": "1"}
    assert "Nothing to compare with" in explanation_of(rig.model, Span(START - DAY), rig.now).text


def test_a_large_store_is_sampled_in_slices_that_survive_expiry(rig, monkeypatch):
    monkeypatch.setattr(evidence, "MOST_PAIRS", 1500)
    monkeypatch.setattr(evidence, "BLOCKS_A_SLICE", 2)
    rig, columns = rig(max_delay="20d", **MODEL), trips()
    columns = worsened(columns, late(columns, columns["region"] == 1), 5)
    for part in np.array_split(np.arange(5600), 28):
        post(rig, rows_of(columns, part))
        rig.model.stream.catch_up(rig.now)
    found = explanation_of(rig.model, Span(ONSET), rig.now)
    assert found.causes[0].where == {"region": "1"}
    assert found.baseline_samples == pytest.approx(4800, rel=0.1)

    reading = read_evidence(rig.model, Span(ONSET), rig.now, lambda work: work())
    next(reading)
    rig.wait(15 * DAY)
    assert len(list(reading)) > 3 and not rig.model.damage


def test_an_incident_keeps_its_causes_and_a_replay_finds_the_same(rig, tmp_path):
    rig, columns = rig(max_delay="30d", **MODEL), trips(18)
    columns = worsened(columns, during(columns, 12, 15) & (columns["region"] == 1), 8)
    sizes = []
    for start, end in (0, 12.5), (12.5, 12.55), (12.55, 14), (14, 18):
        post(rig, rows_of(columns, during(columns, start, end)))
        (incident,) = with_causes(rig)
        assert incident["causes"][0]["where"] == {"region": "1"}
        sizes.append(incident["causes"][0]["samples"])
    assert sizes[0] == sizes[1] < sizes[2] < sizes[3] and incident["closed_at"]
    assert incident["text"] == f"{incident['causes'][0]['text']}. Alert: {incident['alerts'][0]['text']}"

    summary = replayed(tmp_path, columns, max_delay="30d", **MODEL)
    assert summary["incidents"][0]["causes"] == incident["causes"]
    assert any(one["text"].startswith(incident["causes"][0]["text"]) for one in summary["alerts"])
    rig.wait(60 * DAY)
    rig.restart(crash=True)
    assert not unexplained(rig.model) and incidents(rig) == [incident]


def test_prometheus_leads_with_the_cause_and_a_new_sentence_starts_no_new_alert(daemon):
    alert = {"name": "ErrorHigh", "metric": "mae", "window": 400, "above": 6, "for": "1s"}
    service = daemon({"m": {"task": "regression", "alerts": [alert], **MODEL}})
    columns = trips(15)
    columns = worsened(columns, late(columns, columns["city"] == AWKWARD), 6)
    is_first, is_second = during(columns, 0, 13), during(columns, 13)
    del columns["timestamp"]

    def led_by_cause(other_than=None):
        texts = {one["annotations"]["description"]: one for one in prometheus.firing("ErrorHigh")}
        return [one for text, one in texts.items() if f"is city {AWKWARD}: MAE" in text and text[:60] != other_than]

    events = events_of(rows_of(columns, is_first))
    service.post(events[:4800])
    service.post(events[4800:])
    with Prometheus(service) as prometheus:
        (first,) = eventually(led_by_cause)
        service.post(events_of(rows_of(columns, is_second)))
        (second,) = eventually(lambda: led_by_cause(other_than=first["annotations"]["description"][:60]))
        assert (second["activeAt"], second["labels"]) == (first["activeAt"], first["labels"])
    assert service.scrape().text.count("model_incident_cause{") == 1


def test_the_command_gives_the_same_from_files_and_from_a_daemon(daemon, tmp_path):
    columns = trips(start=1_700_000_000)
    events = events_of(worsened(columns, late(columns, columns["region"] == 1), 5))
    (tmp_path / "log.ndjson").write_bytes(ndjson(events))
    service = daemon({"m": {"task": "regression", **MODEL}})
    service.post(events)
    (incident,) = json.loads(service.request("GET", "/v1/models/m/incidents").body)["incidents"]
    assert incident["causes"][0]["where"] == {"region": "1"}

    status = json.loads(service.request("GET", "/v1/models/m/status").body)
    assert status["incidents"][0]["causes"] == incident["causes"]

    sources = [tmp_path / "log.ndjson"], ["--url", f"127.0.0.1:{service.port}"]
    of_files, of_daemon = (json.loads(run("explain", service.config, *one, "--json").stdout) for one in sources)
    assert of_files == of_daemon and of_files["m"]["causes"] == incident["causes"]
    assert "of the rise is region 1: MAE" in run("explain", service.config, *sources[0], "--since", "2d").stdout
    refused = run("explain", service.config, *sources[1], "--since", "soon")
    assert refused.returncode == 1 and "'soon' is not a time" in refused.stderr


def test_files_without_outcomes_or_without_times(tmp_path):
    columns = trips(start=1_700_000_000) | {"id": np.arange(5600)}
    columns = changed(columns, late(columns), city="Oslo")
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"models": {"m": {"task": "regression", **MODEL}}}))
    for lacking, words in ("outcome", "Feature city is stuck at Oslo"), ("timestamp", "no row has a time"):
        del columns[lacking]
        (tmp_path / "log.ndjson").write_bytes(ndjson(events_of(columns)))
        done = run("explain", tmp_path / "config.yaml", tmp_path / "log.ndjson")
        assert words in done.stdout + done.stderr
