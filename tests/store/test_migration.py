"""Data folders that version 0.1.0 wrote, each with the series that it gave, as `kill -9` left them."""

import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from monitor.pipeline.periods import PeriodQuery, periods_of
from monitor.pipeline.pipeline import Pipeline
from monitor.pipeline.plan import load
from monitor.pipeline.sample import newest_pairs_in_folder
from monitor.store.checkpoints import FileCheckpoint, KafkaCheckpoint
from monitor.store.records import ChartHistory
from tests.support.outside import shared_file
from tests.support.rig import HOUR, MINUTE, START, Rig, contents, scrape_of
from tests.support.scrape import Scrape

# One binary model with a Kafka partition, two breaches, corrections, and events in both inboxes.
RECORDED = Path(__file__).parent / "recorded" / "format-1.tar.gz"
RECORDED_AT = START + 2 * HOUR + MINUTE

# Migrates copies of a folder, named 1, 2, …, each in a child that dies just before the commit of that transaction.
# It ends with the first child that gets through. Forking spares each one the imports.
KILLED_MIGRATION = """
import os, shutil, signal, sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from monitor.store.database import Database
from monitor.store.migration import migrate, rows

rows.STEP_BYTES = 1
transaction = Database.transaction

@contextmanager
def doomed(database):
    global left
    with transaction(database):
        database.execute("PRAGMA cache_size = 1")  # so that the file itself is written to before the commit
        yield
        left -= 1
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)

Database.transaction = doomed
for left in count(1):
    folder = shutil.copytree(sys.argv[1], Path(sys.argv[2], str(left)))
    if not os.fork():
        sys.exit(migrate(folder / "data/models/m"))
    status = os.waitstatus_to_exitcode(os.wait()[1])
    if status != -signal.SIGKILL:
        sys.exit(status)
"""


def unpack(archive, folder):
    with tarfile.open(archive) as file:
        file.extractall(folder, filter="data")
    return folder / "format-1"


def open_recorded(folder, **changes):
    settings = yaml.safe_load((folder / "config.yaml").read_text())["models"]["m"]
    return Rig(folder, now=RECORDED_AT, partitions=["0"], **settings | changes)


def assert_same_series(scrape, folder, ignored=()):
    expected = Scrape((folder / "metrics.txt").read_text()).values()
    expected = {key: value for key, value in expected.items() if not key[0].startswith(ignored)}
    found = scrape.values()
    assert {key: found.get(key) for key in expected} == pytest.approx(expected, rel=1e-9)


def test_a_folder_opens_with_its_values_breaches_checkpoints_and_waiting_events(tmp_path):
    folder = unpack(RECORDED, tmp_path)
    with closing(open_recorded(folder)) as rig:
        assert_same_series(rig.scrape(), folder)
        assert rig.scrape().by("alert", "model_alert_breached") == {"Worse": 1, "Drift": 1}
        assert (folder / "data/FORMAT").read_text() == "2\n"
        assert rig.model.partitions["0"].inbox.checkpoints(KafkaCheckpoint) == {"cluster/topic": KafkaCheckpoint(305)}
        log = FileCheckpoint(b"/var/log/events.ndjson", "1:2", 600, 6, 7, 8)
        assert rig.model.stream.inbox.checkpoints(FileCheckpoint) == {"log": log}
        with rig.model.stream.opened(rig.now) as opened:
            assert opened.cache.get(ChartHistory).breached_since.keys() == {"Worse", "Drift"}

        rig.restart()
        assert_same_series(rig.scrape(), folder)
        pairs = rig.scrape().get("model_pairs_total")
        rig.send({"id": "joined", "outcome": 1}, {"id": "accepted", "outcome": 1}, {"id": "early", "prediction": 0.5})
        assert rig.scrape().get("model_pairs_total") == pairs + 3


def test_an_upgrade_with_an_edited_baseline_keeps_the_breach(tmp_path):
    with closing(open_recorded(unpack(RECORDED, tmp_path), baseline={"first": 300})) as rig:
        assert rig.scrape().get("model_baseline_samples") == 2 * 150
        assert rig.scrape().by("alert", "model_alert_breached") == {"Worse": 1, "Drift": 1}


def test_a_migration_carries_on_after_kill_9(tmp_path):
    killed = tmp_path / "killed"
    subprocess.run([sys.executable, "-c", KILLED_MIGRATION, unpack(RECORDED, tmp_path), killed], check=True, timeout=60)
    folders = list(killed.iterdir())
    assert len(folders) > 10
    for folder in folders:
        with closing(open_recorded(folder)) as rig:
            assert_same_series(rig.scrape(), folder)


def test_a_reader_sees_every_pair_and_migrates_nothing(tmp_path):
    folder = unpack(RECORDED, tmp_path)
    before = contents(folder)
    sample = newest_pairs_in_folder(folder / "data", load(folder / "config.yaml")[1][0], 10_000)
    assert len(sample.pairs["seq"]) == Scrape((folder / "metrics.txt").read_text()).get("model_pairs_total")
    assert contents(folder) == before


def test_a_folder_with_models_of_every_task_opens_whole(tmp_path):
    folder = unpack(shared_file("stores/format-1.tar.gz"), tmp_path)
    now = (folder / "data/ALIVE").stat().st_mtime + MINUTE
    config = yaml.safe_load((folder / "config.yaml").read_text())
    # The defaults of version 0.1.0 that were breached.
    config["models"]["eta"]["alerts"] = [
        {"name": "ModelRmseWorse", "metric": "rmse", "worse_by": "5%"},
        {"name": "ModelFeatureDriftDistance", "metric": {"feature_psi": {"feature": "distance"}}, "worse_by": 0.2},
    ]
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    with closing(Pipeline(folder / "data", load(folder / "config.yaml")[1], lambda: now)) as pipeline:
        scrape = scrape_of(pipeline)
    intervals_of_correlations = "model_mcc_lower", "model_mcc_upper", "model_kappa_lower", "model_kappa_upper"
    assert_same_series(scrape, folder, ("model_alert_", "model_drift_", "model_rejected_", *intervals_of_correlations))
    assert list(scrape.by("alert", "model_alert_breached", model="eta").values()) == [1, 1]
    assert scrape.get("model_pending_predictions", model="eta") == 50


def test_the_history_starts_with_the_stored_pairs(tmp_path):
    rig = open_recorded(unpack(RECORDED, tmp_path))
    before = periods_of(rig.model, PeriodQuery("hour"), rig.now)
    stored = 0
    for stream in rig.model.streams:
        with stream.opened(rig.now) as opened:
            stored += sum(len(pairs["seq"]) for pairs in opened.ledger.pairs.after(0))
    assert sum(period.samples for period in before) == stored > 0
    for _ in range(3):
        rig.wait(30 * 24 * HOUR)
    assert periods_of(rig.model, PeriodQuery("hour"), rig.now)[0].metrics == pytest.approx(before[0].metrics)
