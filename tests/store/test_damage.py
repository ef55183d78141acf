"""Whatever happens to a file, the values are right or the model is refused by name."""

import logging
import random
import shutil
from contextlib import closing

import numpy as np
import pytest

from monitor.errors import DamageError, StoreError
from monitor.store import cache
from tests.support.rig import HOUR, MINUTE, START, Rig

SETTINGS = {
    "task": "regression",
    "metrics": ["mae"],
    "segments": ["region"],
    "features": ["size"],
    "windows": [100, "1h"],
    "baseline": {"first": 200},
    "alerts": [{"name": "Worse", "metric": "mae", "worse_by": "5%"}],
}
NOW = START + 2 * HOUR + MINUTE
FILES = ["ledger.sqlite", "ledger.sqlite-journal", "cache.sqlite", "inbox.sqlite", "inbox.sqlite-wal", "inbox.receipt"]
FLIPS = 20  # a file


def pairs(ids, error):
    noise = np.random.default_rng(ids[0]).normal(0, error, len(ids))
    return [
        {"id": n, "prediction": 10, "outcome": 10 + off, "region": "ab"[n % 2], "size": n % 7}
        for n, off in zip(ids, noise.tolist(), strict=True)
    ]


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """A folder as `kill -9` leaves it: a breach, waiting predictions, a correction, and events in the inbox."""
    folder = tmp_path_factory.mktemp("store")
    with closing(Rig(folder / "running", **SETTINGS)) as rig:
        rig.send(*pairs(range(300), 1), *({"id": f"w{n}", "prediction": n} for n in range(50)))
        rig.wait(2 * HOUR)
        rig.send(*pairs(range(300, 500), 4))
        rig.wait(MINUTE)
        rig.model.stream.sweep_index(rig.now, budget=1)
        rig.restart()
        rig.send(*pairs(range(500, 550), 4), {"id": 400, "outcome": 0})
        rig.scrape()
        for start in 550, 560, 570:
            rig.send(*pairs(range(start, start + 10), 4))
        shutil.copytree(rig.folder, folder / "crashed")
    return folder / "crashed"


def outcome_of(folder):
    """The series, after work that reads each kind of stored thing; or the damage that stopped the model."""
    with closing(Rig(folder, now=NOW, **SETTINGS)) as rig:
        try:
            rig.send(*({"id": f"w{n}", "outcome": 20} for n in range(50)), {"id": 5, "outcome": 12})
        except DamageError:
            assert rig.model.damage
        rig.pipeline.refresh()
        rig.pipeline.tick()
        if rig.model.work_failure:
            return rig.model.work_failure
        return rig.scrape().values()


@pytest.fixture
def damaged(crashed, tmp_path):
    """`damaged(name, change)` gives the outcome of a copy in which `change` has had its way with one file's bytes."""

    def outcome(name, change):
        shutil.rmtree(tmp_path / "copy", ignore_errors=True)
        path = shutil.copytree(crashed, tmp_path / "copy") / "data/models/m" / name
        path.write_bytes(change(bytearray(path.read_bytes())))
        return outcome_of(tmp_path / "copy")

    return outcome


@pytest.fixture
def right(damaged):
    values = damaged("ledger.sqlite", bytes)
    assert values["model_pairs_total", ("model", "m")] == 630
    assert values["model_alert_breached", ("alert", "Worse"), ("model", "m")] == 1
    return pytest.approx(values, rel=1e-9)


@pytest.mark.parametrize("name", FILES)
def test_a_flipped_bit_never_gives_a_wrong_number(damaged, right, name, caplog):
    chance = random.Random(name)

    def flip(data):
        # Most of a small file is unused and zero. The headers of its pages are few bytes, and matter most.
        used = np.flatnonzero(np.frombuffer(data, np.uint8))
        headers = used[used % 16384 < 120]
        data[chance.choice(chance.choice([used, used, headers]))] ^= 1 << chance.randrange(8)
        return data

    refusals = 0
    for _ in range(FLIPS):
        outcome = damaged(name, flip)
        if isinstance(outcome, str):
            assert f"models/m/{name.split('.')[0]}.sqlite" in outcome
            refusals += 1
        else:
            assert outcome == right
    assert not [record for record in caplog.records if record.exc_info]
    assert bool(refusals) == (name in ("ledger.sqlite", "inbox.sqlite-wal")) or name == "inbox.sqlite"


@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_a_truncated_log_of_the_inbox_does_not_lose_events_in_silence(damaged, kept, tmp_path):
    outcome = damaged("inbox.sqlite-wal", lambda data: data[: int(kept * len(data))])
    assert "accepted events are missing" in outcome
    assert "accepted events are missing" in outcome_of(tmp_path / "copy")


def test_without_its_receipt_a_model_carries_on_with_the_events_that_are_left(damaged, tmp_path):
    assert "10 accepted events are missing" in damaged("inbox.sqlite-wal", lambda data: data[:-1])
    (tmp_path / "copy/data/models/m/inbox.receipt").unlink()
    assert outcome_of(tmp_path / "copy")["model_pairs_total", ("model", "m")] == 620


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_ledger_is_refused(damaged, kept):
    assert "is damaged" in damaged("ledger.sqlite", lambda data: data[: int(kept * len(data))])


def test_a_store_that_cannot_be_opened_refuses_events_with_the_cause_until_it_can(crashed, tmp_path):
    ledger = shutil.copytree(crashed, tmp_path / "copy") / "data/models/m/ledger.sqlite"
    intact = ledger.read_bytes()
    ledger.write_bytes(intact[:18] + b"\3" + intact[19:])  # a version that SQLite reads, but does not write
    with closing(Rig(tmp_path / "copy", now=NOW, **SETTINGS)) as rig:
        with pytest.raises(StoreError, match=r"ledger\.sqlite: attempt to write a readonly database"):
            rig.send({"id": "w1", "outcome": 1})
        ledger.write_bytes(intact)
        rig.wait(1)
        assert not rig.send({"id": "w1", "outcome": 1})


def test_a_cache_that_is_lost_foreign_or_made_by_other_code_is_rebuilt(damaged, right, rig, monkeypatch, caplog):
    other = rig(**SETTINGS)
    other.send(*pairs(range(100), 50))
    other.restart()
    foreign = (other.model.stream.folder / cache.CACHE).read_bytes()
    for content in b"", b"junk" * 9999, foreign:
        assert damaged(cache.CACHE, lambda _, content=content: content) == right
    monkeypatch.setattr("monitor.store.snapshots.code_fingerprint", lambda: "another version")
    assert damaged(cache.CACHE, bytes) == right
    assert all(record.levelno < logging.ERROR for record in caplog.records)


def test_damage_that_is_found_later_withdraws_the_values_and_keeps_the_breach(crashed, tmp_path):
    with closing(Rig(shutil.copytree(crashed, tmp_path / "copy"), now=NOW, **SETTINGS)) as rig:
        with rig.model.stream.opened(NOW) as opened:
            opened.ledger.execute("UPDATE event_blocks SET data = zeroblob(100)")
        rig.send({"id": "w1", "outcome": 1})
        rig.pipeline.refresh()
        assert "event_blocks" in rig.model.damage
        assert not any(samples.any() for samples in rig.model.report.samples.values())
        assert [verdict.breached for verdict in rig.model.report.verdicts] == [True]
        with pytest.raises(DamageError):
            rig.send({"id": "w2", "outcome": 1})
