"""Records `recorded/format-2.tar.gz`: `python -m tests.store.record_format_2`.

Do not run it once format 2 is released. The folder then stands for those that users have.
"""

import json
import logging
import shutil
import sqlite3
import tarfile
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from monitor.pipeline.explaining import explain_incidents, unexplained
from monitor.pipeline.pipeline import Pipeline
from monitor.pipeline.plan import load
from monitor.pipeline.reset import reset_baseline
from monitor.pipeline.views import Views
from monitor.store.checkpoints import KafkaCheckpoint
from tests.store.format_2 import KINDS, RECORDED, findings_of, open_partition, record_files
from tests.support.daemon import Daemon, eventually
from tests.support.fraud import in_time_order, payments
from tests.support.logs import during, events_of, log, worsened
from tests.support.receivers import Webhook
from tests.support.rig import DAY, HOUR, ndjson, scrape_of
from tests.tasks import samples

DAYS = 20
TRIPS_A_DAY = 60
OTHER_TASKS = ["multiclass", "multilabel", "ranking", "detection", "segmentation"]
SMALL = {"windows": [50, "24h"], "baseline": {"first": 100}}
QUERY = {"url": "sqlite:///outcomes.db", "query": "select * from outcomes", "cursor": "loaded"}
MODELS = {
    "eta": {"task": "regression", "segments": ["region"], "features": ["distance"], "max_delay": "7d"},
    "fraud": {"task": "binary", "settle": "5d", "default_outcome": 0, "fields": {"censored": "blocked"}},
    "variants": {"task": "regression", "variant": "version"},
    "repeated": {"task": "regression"},
    "partitioned": {"task": "binary"},
    "set-aside": {"task": "score"},
    "sources": {
        "task": "regression",
        "sources": [{"file": {"path": "logs/*"}}, {"sql": QUERY}],
        "alerts": [{"name": "High", "metric": "mae", "above": 1, "min_samples": 1, "for": "0s"}],
    },
}
MODELS |= {task: {"task": task, "segments": ["part"]} | samples.SETTINGS.get(task, {}) for task in OTHER_TASKS}
MODELS = {name: SMALL | model for name, model in MODELS.items()}


def send(pipeline, name, events, **options):
    model = pipeline.models[name]
    decoder = model.plan.decoder
    items = decoder.json.ndjson(ndjson(events)).items
    batch = decoder.decode(decoder.json.records(items), len(items), pipeline.clock())
    assert not batch.problems, batch.problems
    model.accept([batch], pipeline.clock(), **options)


def past_events(start):
    """By model. `eta` has a closed incident and an open one, and some predictions that get no outcome."""
    trips = log(DAYS, per_day=TRIPS_A_DAY, start=start)
    trips = worsened(trips, during(trips, 11, 12) | during(trips, DAYS - 2) & (trips["region"] == 1), 6)
    trips = {name: values.round(1) for name, values in trips.items()}  # for a smaller archive
    trips["id"] = np.arange(len(trips["outcome"]))
    trips["outcome"][::25] = np.nan
    control = log(DAYS, per_day=5, start=start)
    control["id"] = np.arange(len(control["outcome"]))
    variants = [one | {"version": "a"} for one in events_of(control)]
    variants += [one | {"version": "b", "prediction": one["prediction"] + 9} for one in events_of(control)]
    return {
        "eta": events_of(trips),
        "fraud": in_time_order(*payments(DAYS, per_day=20, start=start, risk=-2.5)),
        "variants": variants,
        "repeated": [one | {"id": one["id"] % 7} for one in events_of(control)],
    }


def live_through_the_past(config, end):
    now = end - DAYS * DAY
    by_model = past_events(now)
    with closing(Pipeline(config.parent / "data", load(config)[1], lambda: now)) as pipeline:
        for _ in range(2 * DAYS):
            now += DAY / 2
            for name, events in by_model.items():
                send(pipeline, name, [one for one in events if now - DAY / 2 <= one["timestamp"] < now])
            pipeline.refresh()
            pipeline.tick()
            explain_incidents(pipeline.models["eta"], unexplained(pipeline.models["eta"]), now)
        for task in OTHER_TASKS:
            send(pipeline, task, samples.events(task, 20))
        reset_baseline(pipeline.models["ranking"], now)
        pipeline.models["eta"].stream.sweep_index(now, budget=1)


def read_sources(daemon, webhook):
    """Between two runs, lines are lost to rotation and the windows are edited. No message can be delivered."""
    logs = daemon.folder / "logs"
    logs.mkdir()
    (logs / "a.ndjson").write_bytes(ndjson({"id": at, "prediction": at} for at in range(10)) + b"\n")
    (logs / "b.csv").write_text("id,prediction,outcome\n20,1,5\n21,2,7\n")
    with closing(sqlite3.connect(daemon.folder / "outcomes.db")) as database, database:
        database.execute("create table outcomes (id, outcome, loaded)")
        database.executemany("insert into outcomes values (?, ?, ?)", [(at, at + 3, at) for at in range(8)])
    daemon.start()
    eventually(lambda: daemon.scrape().get("model_pairs_total", model="sources") == 10)
    eventually(lambda: any("High" in json.dumps(message) for message in webhook.refused))
    assert daemon.stop() == 0

    (logs / "a.ndjson").write_text('{"id": 30, "prediction": 1, "outcome": 9}\n')
    edited = MODELS | {"sources": MODELS["sources"] | {"windows": [5, "1h"]}}
    daemon.configure(edited, notify=[{"webhook": webhook.url}])
    daemon.start()
    eventually(lambda: "not counted" in daemon.log)
    assert daemon.stop() == 0


def leave_work_undone(pipeline, now):
    """What no snapshot holds yet: corrections, a withdrawn pair, an event that is set aside, and waiting events."""
    partition = open_partition(pipeline)
    offsets = {"cluster/topic": KafkaCheckpoint(120)}
    send(pipeline, "partitioned", samples.events("binary", 120), into=partition, checkpoints=offsets)
    send(pipeline, "eta", [{"id": DAYS * TRIPS_A_DAY - 1, "outcome": 100}])
    early_outcome = {"id": "x", "outcome": 5, "timestamp": now - 2 * HOUR}
    send(pipeline, "repeated", [early_outcome, {"id": "x", "prediction": 1, "timestamp": now - HOUR}])
    pipeline.refresh()
    send(pipeline, "repeated", [{"id": "x", "prediction": 2, "timestamp": now - 3 * HOUR}])
    pipeline.refresh()

    send(pipeline, "set-aside", [{"id": "x", "value": 0.5}])
    older_code = patch("monitor.store.set_aside.code_fingerprint", return_value="older")
    with older_code, patch.object(Views, "take_in", side_effect=MemoryError):
        pipeline.refresh_model(pipeline.models["set-aside"])

    send(pipeline, "eta", [{"id": "waiting", "prediction": 90, "outcome": 95, "region": 2, "distance": 3}])
    send(pipeline, "partitioned", [{"id": "waiting", "prediction": 0.5, "outcome": 1}], into=partition)


def record(work, kept):
    with Webhook() as webhook:
        webhook.status = lambda _: 503
        daemon = Daemon(work, MODELS, notify=[{"webhook": webhook.url}])
        live_through_the_past(daemon.config, time.time())
        try:
            read_sources(daemon, webhook)
        finally:
            daemon.kill()
    now = time.time()
    with closing(Pipeline(work / "data", load(daemon.config)[1], lambda: now)) as pipeline:
        leave_work_undone(pipeline, now)
        shutil.copytree(work / "data", kept / "data")  # as `kill -9` would leave it
        retried = pipeline.models["set-aside"]
        pipeline.reconfigure_model(retried, retried.plan)
        (kept / "metrics.txt").write_text(scrape_of(pipeline).text)
        (kept / "findings.json").write_text(json.dumps({"now": now, "models": findings_of(pipeline)}, indent=1))
    shutil.copy(daemon.config, kept)


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    logging.disable()  # the event that is set aside would print a traceback
    with TemporaryDirectory() as scratch:
        kept = Path(scratch, "format-2")
        record(Path(scratch, "work"), kept)
        copy = shutil.copytree(kept, Path(scratch, "copy"))  # since to open a file changes it
        found = {name for file in record_files(copy) for name, kind in KINDS.items() if file.keys(kind)}
        assert found == KINDS.keys(), f"it lacks the records {KINDS.keys() - found}"
        with tarfile.open(RECORDED, "w:gz") as archive:
            archive.add(kept, kept.name, filter=anonymous)
    print(f"{RECORDED}: {RECORDED.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
