"""A data folder in format 2 with every kind of record, as `kill -9` left it. `record_format_2.py` made it."""

import json
import tarfile
from contextlib import closing

import msgspec
import pytest

from monitor.pipeline.pipeline import Pipeline
from monitor.pipeline.plan import load
from monitor.store.cache import CACHE
from monitor.store.checkpoints import KafkaCheckpoint
from monitor.store.database import dumps
from monitor.store.notifications import load_notifications
from tests.store.format_2 import KINDS, RECORDED, findings_of, open_partition, record_files
from tests.support.rig import scrape_of
from tests.support.scrape import Scrape


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(RECORDED) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "format-2"


def leaves(value, path=()):
    """The plain values inside nested lists and mappings, by their path."""
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {inner: leaf for key, item in items for inner, leaf in leaves(item, (*path, key)).items()}


def assert_holds(found, expected):
    """Later code may add series and fields."""
    for key, value in expected.items():
        assert found[key] == (pytest.approx(value, rel=1e-9) if isinstance(value, float) else value), key


def test_it_opens_with_the_series_incidents_and_history_that_it_had(folder, monkeypatch):
    monkeypatch.setattr("monitor.store.snapshots.code_fingerprint", lambda: "a later version")  # which rebuilds panes
    findings = json.loads((folder / "findings.json").read_text())
    series = Scrape((folder / "metrics.txt").read_text()).values()
    with closing(Pipeline(folder / "data", load(folder / "config.yaml")[1], lambda: findings["now"])) as pipeline:
        partition = open_partition(pipeline)
        assert partition.inbox.checkpoints(KafkaCheckpoint) == {"cluster/topic": KafkaCheckpoint(120)}
        assert partition.unprocessed == pipeline.models["eta"].unprocessed == 1
        assert_holds(scrape_of(pipeline).values(), series)
        unworded = {path: leaf for path, leaf in leaves(findings["models"]).items() if path[-1] != "text"}
        assert_holds(leaves(findings_of(pipeline)), unworded)
    assert load_notifications(folder / "data").mailboxes["webhook"].waiting


def test_every_field_of_every_record_is_read(folder):
    """A field that has a default and is renamed would otherwise be lost without a word."""
    seen = set()
    for file in record_files(folder):
        if file.path.name == CACHE:  # its records may be dropped
            continue
        for name, entries in file._read_directory().entries.items():
            for key, entry in entries.items():
                stored = msgspec.msgpack.decode(file.table("records").get(entry.row))
                read = msgspec.msgpack.decode(dumps(file.get(KINDS[name], key)))
                assert leaves(stored).keys() <= leaves(read).keys(), (file.path, name)
                seen.add(name)
    assert len(seen) == 28
