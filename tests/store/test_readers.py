"""Those who read a stream's pairs besides its own windows."""

import shutil

import pytest

from monitor.columns import length
from monitor.errors import UserError
from monitor.pipeline.plan import load
from monitor.pipeline.sample import newest_pairs_in_folder
from tests.support.rig import HOUR, contents


class Counting:
    """A consumer that keeps the `seq` of all that it is given."""

    def __init__(self, through=0):
        self.through = self.saved_through = through
        self.seqs = {"events": [], "pairs": []}

    def take_in(self, step, opened):
        for name, rows in ("events", step.events), ("pairs", step.pairs):
            self.seqs[name] += rows["seq"].tolist() if length(rows) else []

    def save(self, now):
        self.saved_through = self.through


def send(rig, ids):
    rig.send(*({"id": n, "prediction": 1, "region": "eu"} for n in ids))
    rig.send(*({"id": n, "outcome": 2} for n in ids[::2]))
    rig.scrape()


def test_a_consumer_gets_each_event_and_pair_once_whenever_it_starts(rig, monkeypatch):
    monkeypatch.setattr("monitor.store.blocks.BLOCK_BYTES", 1000)
    monkeypatch.setattr("monitor.store.blocks.CHUNK_BYTES", 7000)
    rig = rig(segments=["region"])
    live = Counting()
    rig.model.stream.add_consumer(live, rig.now)
    for start in range(0, 600, 200):
        send(rig, range(start, start + 200))
        rig.reload()
    assert [len(seqs) for seqs in live.seqs.values()] == [900, 300]

    late = Counting(through=250)
    rig.model.stream.add_consumer(late, rig.now)
    assert late.seqs == {name: [seq for seq in seqs if seq > 250] for name, seqs in live.seqs.items()}


def test_a_consumer_is_saved_before_what_it_has_read_expires(rig):
    rig = rig(segments=["region"], max_delay="1m")
    consumer = Counting()
    rig.model.stream.add_consumer(consumer, rig.now)
    send(rig, range(10))
    rig.wait(30)
    assert consumer.saved_through == 0
    rig.wait(60)
    assert (rig.model.stream.progress.first_seq, consumer.saved_through) == (16, 15)


@pytest.mark.parametrize("crash", [False, True])
def test_a_stopped_folder_is_read_with_its_partitions_and_stays_as_it_is(rig, tmp_path, crash):
    rig = rig(partitions=["0", "1"], baseline={"first": 2})
    for partition in None, "0", "1":
        rig.send({"prediction": 1, "outcome": 1}, {"id": 1, "prediction": 1}, partition=partition)
        rig.wait(HOUR)
    for partition in None, "0", "1":
        rig.send({"id": 1, "outcome": 2}, partition=partition)  # these still wait in the inboxes
    config = rig.folder / "config.yaml"
    with pytest.raises(UserError, match="in use"):
        newest_pairs_in_folder(rig.folder / "data", load(config)[1][0], 100)
    if not crash:
        for stream in rig.model.streams:
            stream.close(rig.now)
    stopped = shutil.copytree(rig.folder / "data", tmp_path / "stopped")
    before = contents(stopped)

    config.write_text(config.read_text().replace("first: 2", "first: 3"))
    pairs = newest_pairs_in_folder(stopped, load(config)[1][0], 100).pairs
    assert sorted(pairs["outcome"]) == [1, 1, 1, 2, 2, 2]
    assert contents(stopped) == before
