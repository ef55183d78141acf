"""Forgetting ids, down to the bytes of the data folder."""

import json
import struct
import subprocess
import sys

import numpy as np
import pytest

from monitor.join.losses import LATEST
from monitor.pipeline.forget import forget
from monitor.pipeline.periods import PeriodQuery, periods_of
from monitor.store.causes import Cause, CauseLog, Explained
from monitor.store.detection import DetectionRecord
from monitor.store.records import BaselineRows
from tests.store.test_migration import RECORDED, open_recorded, unpack
from tests.support.daemon import Daemon, run
from tests.support.outside import ROOT
from tests.support.rig import DAY, HOUR, Rig, contents
from tests.tasks.samples import PREDICTING, events
from tests.tasks.test_every_metric import model_of
from tests.test_rows import rows

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

MODEL = {"task": "regression", "segments": ["shop", ["shop", "kind"]], "features": ["note", "income"]}
INCOME = 123456.789
TEXTS = [b"secret-id", b"secret-note", b"secret-shop"]

# Forgets an id, and kills itself just before the given call of a step.
KILLED = f"""
import os, signal, sys
from pathlib import Path
from monitor.pipeline.forget import forget
from monitor.store import erasure, inbox, rewriting
from tests.support.rig import Rig

owner, name = dict(erasure=erasure, Inbox=inbox.Inbox, rewriting=rewriting)[sys.argv[2]], sys.argv[3]
left, step = int(sys.argv[4]), getattr(owner, name)

def doomed(*arguments):
    global left
    left -= 1
    return step(*arguments) if left else os.kill(os.getpid(), signal.SIGKILL)

setattr(owner, name, doomed)
rig = Rig(Path(sys.argv[1]), partitions=["0"], **{MODEL})
forget(rig.model, set(["secret-id"]), rig.now)
"""


def secret(id="secret-id", **fields):
    made = {"id": id, "prediction": 5, "shop": "secret-shop", "kind": "a", "note": "secret-note", "income": INCOME}
    return made | fields


def others(start, count, **fields):
    made = {"prediction": 1, "shop": "common", "kind": "a", "note": "plain", "income": 1}
    return [made | {"id": f"other-{number}"} | fields for number in range(start, start + count)]


def holding(folder, *sought):
    return [(path.name, one) for path, data in contents(folder / "data").items() for one in sought if one in data]


def counts(rig):
    rig.pipeline.refresh()
    assert not rig.model.work_failure
    return {name: count for name, count in rig.model.report.counts.items() if not name.startswith(LATEST)}


def test_nothing_of_an_id_stays_in_any_file_and_others_keep_joining(tmp_path):
    rig = Rig(tmp_path, partitions=["0", "1"], **MODEL, baseline={"first": 50})
    for partition in None, "0", "1":
        rig.send(*others(0, 20, outcome=2), secret(outcome=4), *others(20, 3000, outcome=2), partition=partition)
    rig.wait(HOUR)
    rig.reload(windows=[5000, "2h"])  # which retires the old windows
    rig.send({"id": "secret-id", "outcome": 9}, secret(note="secret-note of a conflict"))
    rig.send(secret(prediction="bad", note="secret-note of a rejection"), *others(5000, 1))
    with rig.model.stream.opened(rig.now) as opened, opened.ledger.transaction():
        cause = Cause(where={"note": ["secret-note"]}, kind="worse", samples=1)
        opened.ledger.put(CauseLog({"1": Explained(causes=[cause], closed_at=1, alerts=1, events=1, evidence=1)}))
    rig.partitions = ["0"]  # the other has moved away
    rig.restart()
    rig.send(secret("secret-id-2"), *others(6000, 5))  # still in the inbox
    sought = [*TEXTS, struct.pack("<d", INCOME)]
    assert {one for _, one in holding(tmp_path, *sought)} == set(sought)

    assert forget(rig.model, {"secret-id", "secret-id-2", "never-sent"}, rig.now) == 2
    assert holding(tmp_path, *sought) == []
    assert "secret" not in rig.scrape().text
    assert counts(rig)["pending_predictions"] == 6
    rig.send(*({"id": one["id"], "outcome": 3} for one in [*others(6000, 5), secret()]))
    assert (counts(rig)["pending_predictions"], counts(rig)["pending_outcomes"]) == (1, 1)
    assert len(rows(rig)) == 2 * 3020 + 5
    assert {(row["shop"], row["note"]) for row in rows(rig)} == {("common", "plain")}
    rig.restart()
    for _ in range(3):
        rig.wait(15 * DAY)
    assert (counts(rig)["pending_predictions"], counts(rig)["expired_predictions"]) == (0, 1)
    assert sum(period.samples for period in periods_of(rig.model, PeriodQuery(), rig.now)) == 2 * 3020 + 5
    assert holding(tmp_path, *sought) == []


def test_a_name_that_others_share_stays_and_a_forgotten_one_may_come_again(tmp_path):
    rig = Rig(tmp_path, **MODEL)
    rig.send(secret(outcome=1), secret("friend", outcome=1, note="own", income=1))
    forget(rig.model, {"secret-id"}, rig.now)
    assert [(row["id"], row["shop"]) for row in rows(rig)] == [("friend", "secret-shop")]
    assert holding(tmp_path, b"secret-id", b"secret-note") == []
    forget(rig.model, {"friend"}, rig.now)
    assert holding(tmp_path, *TEXTS) == []
    rig.send(secret(outcome=2))
    assert [(row["id"], row["shop"]) for row in rows(rig)] == [("secret-id", "secret-shop")]
    assert "secret-shop" in rig.scrape().text


def test_a_pair_is_found_after_its_events_have_expired_and_an_expired_id_leaves_no_bytes(tmp_path):
    rig = Rig(tmp_path, **MODEL, max_delay="1h", windows=["5d"])
    rig.send(secret("secret-id-old", outcome=1, shop="common"))
    rig.wait(7 * DAY)
    rig.send(secret(outcome=1))
    rig.wait(3 * DAY)
    assert forget(rig.model, {"secret-id", "secret-id-old"}, rig.now) == 1
    assert holding(tmp_path, *TEXTS) == rows(rig) == []


def test_what_waits_is_counted_no_longer_and_never_settles(tmp_path):
    rig = Rig(tmp_path, task="regression", settle="1h", default_outcome=0)
    rig.send({"id": "a", "prediction": 1, "outcome": 1}, {"id": "b", "outcome": 1}, {"id": "c", "prediction": 1})
    assert forget(rig.model, set("abc"), rig.now) == 3
    for seconds in 2 * HOUR, 15 * DAY:
        rig.wait(seconds)
        assert {name for name, count in counts(rig).items() if count} == {"events", "predictions", "outcomes"}


@pytest.mark.parametrize("task", PREDICTING)
def test_every_task_goes_on_after_losing_some_rows_and_then_all(tmp_path, task):
    rig = Rig(tmp_path, **model_of(task), baseline={"first": 40})
    made = events(task, 100)
    rig.send(*made[:50])
    for gone in range(10), range(10, 50):
        assert forget(rig.model, set(map(str, gone)), rig.now) == len(gone)
        rig.scrape()
        with rig.model.stream.opened(rig.now) as opened:
            for baseline in opened.ledger.get_all(BaselineRows).values():
                assert (baseline.rows.get("event", np.zeros(0)) > gone.stop).all()
    rig.send(*made[50:])
    rig.scrape()
    rig.restart(crash=True)
    rig.scrape()
    assert len(rows(rig)) == 50


def test_the_ledger_does_not_grow_where_features_are_stored_narrow(rig):
    features = {f"x{number}": 0.5 for number in range(40)}
    rig = rig(features=list(features), windows=[10], baseline={"first": 10})
    rig.send(*({"id": f"id-{at}", "prediction": 1, "outcome": 2} | features for at in range(5000)))
    rig.scrape()
    rig.restart()
    ledger = rig.model.stream.folder / "ledger.sqlite"
    before = ledger.stat().st_size
    forget(rig.model, {f"id-{at}" for at in range(0, 5000, 100)}, rig.now)
    assert ledger.stat().st_size < 1.1 * before


def test_the_comparison_s_waiting_rows_go_too(tmp_path):
    rig = Rig(tmp_path, partitions=["0"], task="regression", variant="version")
    made = [one | {"version": version} for one in others(0, 50, outcome=2) for version in "ab"]
    lone = {"id": "secret-id", "prediction": INCOME, "outcome": 1, "version": "a"}
    rig.send(*made[:50], lone, *made[50:], partition="0")
    forget(rig.model, {"secret-id"}, rig.now)
    with rig.model.stream.opened(rig.now) as opened:
        waiting = opened.ledger.get(DetectionRecord).state.comparison.trials["version"].waiting
    assert set(waiting["prediction"]) == {1}


def test_rows_of_format_1_are_erased(tmp_path):
    rig = open_recorded(unpack(RECORDED, tmp_path))
    before = rows(rig)
    id = next(row["id"] for row in before if row["id"])
    assert forget(rig.model, {id}, rig.now) == 1
    assert rows(rig) == [row for row in before if row["id"] != id]


@pytest.mark.parametrize("step", ["erasure erase_learned 2", "rewriting sync 1", "Inbox wipe 2"])
def test_asking_again_after_kill_9_finishes_the_work(tmp_path, step):
    rig = Rig(tmp_path, partitions=["0"], **MODEL)
    rig.send(secret(outcome=1), *others(0, 10, outcome=1), partition="0")
    rig.close()
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path, *step.split()], cwd=ROOT).returncode == -9
    rig = Rig(tmp_path, partitions=["0"], **MODEL)
    assert not list(tmp_path.rglob("*.new"))
    forget(rig.model, {"secret-id"}, rig.now)
    assert holding(tmp_path, *TEXTS) == []
    assert len(rows(rig)) == 10


def test_the_endpoint_and_the_command(tmp_path):
    models = {"m": MODEL, "two": {"task": "regression", "fields": {"id": ["user", "day"]}}}
    daemon = Daemon(tmp_path, models).start()

    def post(model, body, **headers):
        response = daemon.request("POST", f"/v1/models/{model}/forget", json.dumps(body), headers)
        return response.status, json.loads(response.body)

    try:
        daemon.post([secret(outcome=1), secret(prediction="secret-note"), {"id": 7, "outcome": 1}, *others(0, 5)])
        daemon.post([{"user": "secret-id", "day": day, "prediction": 1} for day in (1, 2)], model="two")
        assert post("m", {"ids": ["secret-id"]}, Via="1.1 proxy")[0] == 403
        for body in {}, {"ids": []}, {"ids": "a"}, {"ids": [""]}, {"ids": [None]}, {"ids": [["a"]]}:
            assert post("m", body)[0] == 400
        assert post("two", {"ids": ["secret-id"]})[0] == 400
        assert post("m", {"ids": ["secret-id", 7.0]}) == (200, {"forgotten": 2})
        assert post("two", {"ids": [["secret-id", 1]]}) == (200, {"forgotten": 1})
        done = run("forget", "--url", daemon.url, "--model", "two", "-", input='["secret-id", 2]\n["x", 1]\n')
        assert done.stdout == "Forgotten: 1. Not stored: 1\n"
        assert holding(tmp_path, *TEXTS) == []
        assert "secret" not in daemon.log + daemon.request("GET", "/v1/status").body.decode()
        assert daemon.post([{"id": "other-1", "outcome": 1}])[0] == 200
    finally:
        daemon.kill()


@pytest.mark.parametrize("settings", [{}, {"variant": "version"}, {"settle": "10m", "default_outcome": 0}])
def test_random_streams_give_the_others_the_pairs_that_they_would_have_had(tmp_path, settings):
    random = np.random.default_rng(0)
    forgetting, plain = (Rig(tmp_path / name, task="regression", max_delay="1h", **settings) for name in "ab")
    for _ in range(12):
        for id, kind, value, ago in random.integers([16, 3, 3, 900], size=(15, 4)).tolist():
            halves = [{"prediction": value, "version": value}, {"outcome": value}]
            event = {"id": id} | (halves[0] | halves[1] if kind == 2 else halves[kind])
            if id % 2:  # these ids are predicted again
                event["timestamp"] = forgetting.now - ago
            forgetting.send(event)
            if id >= 8:
                plain.send(event)
        forget(forgetting.model, set(map(str, random.integers(8, size=2))), forgetting.now)
        assert counts(forgetting)["pending_predictions"] == len(rows(forgetting, pending=True))
        for rig in forgetting, plain:
            rig.wait(400)
    forget(forgetting.model, set(map(str, range(8))), forgetting.now)
    assert rows(forgetting) == rows(plain) != []
    for name in "pending_predictions", "pending_outcomes":
        assert counts(forgetting)[name] == counts(plain)[name]


def test_an_id_that_is_predicted_again_goes_with_its_withdrawn_pair_and_its_waiting_outcome(tmp_path):
    rig = Rig(tmp_path, **MODEL)
    rig.send({"id": "secret-id", "outcome": 1, "timestamp": rig.now - 30})
    assert counts(rig)["pending_outcomes"] == 1
    rig.send(secret(timestamp=rig.now - 20))
    assert len(rows(rig)) == 1
    rig.send(secret(prediction=6, timestamp=rig.now - 10))  # so the outcome was an earlier prediction's
    assert (counts(rig)["pending_predictions"], counts(rig)["pending_outcomes"]) == (2, 1)
    assert forget(rig.model, {"secret-id"}, rig.now) == 1
    assert (counts(rig)["pending_predictions"], counts(rig)["pending_outcomes"]) == (0, 0)
    assert holding(tmp_path, *TEXTS, struct.pack("<d", INCOME)) == []


def test_a_compared_segment_loses_its_name(tmp_path):
    rig = Rig(tmp_path, **MODEL, baseline={"segment": {"shop": "common"}})
    rig.send(*others(0, 20, outcome=2), secret(outcome=4))
    forget(rig.model, {"secret-id"}, rig.now)
    assert holding(tmp_path, *TEXTS) == []
    assert "secret" not in rig.scrape().text


def test_the_incident_of_a_forgotten_segment_still_ends(tmp_path):
    rig = Rig(tmp_path, task="regression", segments=["shop"], max_delay="60d")
    random = np.random.default_rng(0)
    ids = set()

    def day(errors):
        made = []
        for step in range(100):
            for shop, error in errors.items():
                pair = {"prediction": random.normal(10), "outcome": 10 + error * random.normal(), "shop": shop}
                made.append(pair | {"id": f"{shop} {rig.now} {step}", "timestamp": rig.now + step * DAY / 100})
        ids.update(one["id"] for one in made if one["shop"] == "gone")
        rig.wait(DAY)
        rig.send(*made)
        rig.pipeline.refresh()

    for errors in [{"a": 1, "b": 1, "gone": 1}] * 9 + [{"a": 1, "b": 1, "gone": 20}]:
        day(errors)
    assert "gone" in {breach.segment for breach in rig.model.report.open_incident.breaches}
    forget(rig.model, ids, rig.now)
    for _ in range(5):
        day({"a": 1, "b": 1})
    assert not rig.model.report.open_incident
