"""Rows here have no ids, so one that is read twice counts twice. Each has its own error: the sum tells which."""

import gzip
import shutil

import duckdb
import pytest

from monitor.decode.files import reader
from monitor.sources.files import drops
from monitor.sources.files.drops import CUT_SHORT_SECONDS, STILL_SECONDS
from monitor.sources.files.known_files import KEPT_SECONDS
from monitor.store.checkpoints import DroppedFiles
from tests.sources.test_files import Logs
from tests.support.daemon import eventually
from tests.support.rig import DAY, HOUR


class Killed(BaseException):
    pass


class Folder(Logs):
    def content(self, name, count):
        first = self.written + 1
        self.written += count
        draft = self.folder.parent / "draft"
        form = "parquet" if ".parquet" in name else "csv"
        rows = f"SELECT 0 AS prediction, range AS outcome FROM range({first}, {first + count})"
        duckdb.sql(f"COPY ({rows}) TO '{draft}' (FORMAT {form})")
        return gzip.compress(draft.read_bytes()) if name.endswith(".gz") else draft.read_bytes()

    def drop(self, name, content=3):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.content(name, content) if isinstance(content, int) else content)
        return path

    def look_twice(self):
        self.poll()
        self.poll(after=STILL_SECONDS)

    def pairs(self):
        return self.rig.scrape().get("model_pairs_total") or 0

    def kill_after(self, commits):
        def count_down():
            left.pop()
            if not left:
                raise Killed

        left = [None] * commits
        self.source.host = type(self.source.host)(self.rig.pipeline, None, count_down, 10**6)
        with pytest.raises(Killed):
            self.look_twice()

    def assert_each_row_counts_once(self):
        self.look_twice()
        self.assert_each_line_counts_once()
        status = self.source.source_status()
        assert (status.error, status.lag, status.gaps, status.rebuilding) == (None, 0, 0, False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """`folder(pattern, **model)`. Files are read a few rows at a time."""
    monkeypatch.setattr(reader, "CSV_BLOCK", 40)
    monkeypatch.setattr(reader, "PARQUET_ROWS", 10)
    made = []

    def make(pattern="", **model):
        made.append(Folder(tmp_path / "a[1]", pattern, **model))
        return made[0]

    yield make
    made[0].close()


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_a_file_counts_once_across_kills_and_a_new_name(folder, monkeypatch, name):
    folder = folder()
    path = folder.drop(name, 50)
    folder.kill_after(2)
    taken = folder.pairs()
    assert 0 < taken < 50
    folder.crash()
    monkeypatch.setattr(reader, "CSV_BLOCK", 25)
    monkeypatch.setattr(reader, "PARQUET_ROWS", 7)
    folder.kill_after(1)
    assert taken < folder.pairs() < 50
    path = path.rename(folder.folder / f"renamed-{name}")
    folder.crash()
    folder.assert_each_row_counts_once()
    shutil.copy(path, folder.folder / f"copy-{name}")
    path.touch()
    folder.crash()
    folder.assert_each_row_counts_once()


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_a_half_written_file_waits_for_its_end(folder, name):
    folder = folder()
    content = folder.content(name, 120)
    folder.drop(name, content[:-2])  # in CSV, 120 has become 12
    folder.look_twice()
    assert folder.pairs() < (120 if name.endswith(".gz") else 1)
    folder.drop(name, content)
    folder.assert_each_row_counts_once()


def test_a_csv_file_that_grows_is_read_on_and_needs_no_last_line_end(folder):
    folder = folder()
    lines = folder.content("a.csv", 30).splitlines(keepends=True)
    folder.drop("a.csv", b"".join(lines[:10]))
    folder.look_twice()
    assert folder.pairs() == 9
    folder.drop("a.csv", b"".join(lines).rstrip())
    folder.look_twice()
    folder.poll(after=CUT_SHORT_SECONDS)
    folder.assert_each_row_counts_once()


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_writer_that_pauses_under_one_name_and_finishes_under_another(folder, name):
    folder = folder()
    content = folder.content(name, 300)
    draft = folder.drop(f"tmp-{name}", content[:-20] if name.endswith(".gz") else content[: content.index(b"0,20\n")])
    folder.look_twice()
    assert folder.pairs() < 300
    draft.write_bytes(content)
    draft.rename(folder.folder / name)
    folder.assert_each_row_counts_once()


def test_a_replaced_file_is_new_data_unless_it_is_the_same(folder):
    folder = folder("*.parquet")
    first = folder.drop("today.parquet").read_bytes()
    folder.assert_each_row_counts_once()
    folder.drop("today.parquet")
    folder.assert_each_row_counts_once()
    folder.drop("today.parquet", first)
    folder.assert_each_row_counts_once()


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet"])
def test_a_file_that_is_written_anew_with_further_rows_gives_only_those(folder, name):
    folder = folder()
    for rows in 13, 13, 27, 40:
        folder.written = 0
        folder.drop(name, rows)
        folder.assert_each_row_counts_once()
        folder.crash()


@pytest.mark.parametrize("further", [b"0,3,unknown\n", b"0,PT3S,7\n"])
def test_a_further_row_with_text_among_numbers_does_not_make_the_others_new(folder, further):
    folder = folder(features=["age"])
    rows = b"prediction,outcome,age\n0,1,30.50\n0,2,\n"
    folder.drop("a.csv.gz", gzip.compress(rows))
    folder.look_twice()
    folder.drop("a.csv.gz", gzip.compress(rows + further))
    folder.look_twice()
    assert folder.pairs() == 3


def test_a_further_row_without_its_unix_time_does_not_make_the_others_new(folder):
    folder = folder()
    rows = b"prediction,outcome,timestamp\n0,1,1700000000\n0,2,1700000001\n"
    folder.drop("a.csv.gz", gzip.compress(rows))
    folder.look_twice()
    folder.drop("a.csv.gz", gzip.compress(rows + b"0,3,\n"))
    folder.look_twice()
    assert folder.pairs() == 3


@pytest.mark.parametrize("pattern", ["", "**/*", "*.parquet"])
def test_sparks_output_with_its_partitions_and_temporary_names(folder, pattern):
    folder = folder(pattern, segments=["region"])
    content = folder.drop("out.parquet/region=eu/part-0.parquet", 1).read_bytes()
    unfinished = ["_temporary/0/part-1.parquet", ".part-0.parquet.crc", "_SUCCESS", "a.csv.tmp", "a.parquet.6eF5b5da"]
    for name in unfinished:
        folder.drop(f"out.parquet/{name}", b"prediction,outcome\n0,99\n")
    folder.assert_each_row_counts_once()
    folder.drop("out.parquet/region=us/part-0.parquet", content)
    folder.drop("out.parquet/region=asia/part-0.json", b'{"prediction": 0, "outcome": 1}\n')
    folder.look_twice()
    found = folder.rig.scrape().all("model_segment_samples", window="24h")
    assert {one.labels["segment"]: one.value for one in found} == {"eu": 1, "us": 1, "asia": 1}


def test_a_file_that_cannot_be_read_is_named_and_stops_no_other(folder):
    folder = folder()
    wrong = folder.drop("a.csv", b"score,label\n1,2\n")
    folder.drop("b.csv", folder.content("b.csv", 3) + b"0,abc\n")
    folder.look_twice()
    status = folder.source.source_status()
    assert f"{wrong}: has no column 'prediction'" in status.error and not status.rebuilding
    assert folder.pairs() == 3 and folder.rig.model.rejections.rows[0].examples[0].place.endswith("b.csv:5")
    folder.rig.reload(fields={"prediction": "score", "outcome": "label"})
    folder.poll()
    assert folder.pairs() == 4 and not folder.source.error


def test_a_file_that_goes_half_read_is_a_gap(folder):
    folder = folder()
    path = folder.drop("a.parquet", 50)
    folder.kill_after(1)
    path.unlink()
    folder.crash()
    folder.look_twice()
    status = folder.source.source_status()
    assert status.gaps == 1 and "a.parquet had from row 11 on" in status.recent_gap


def test_nothing_settles_while_a_file_is_half_written_or_half_read(folder):
    folder = folder(settle="1h", default_outcome=0, max_delay="1d")
    folder.drop("predictions.csv", b"id,prediction\n" + b"".join(b"%d,1\n" % id for id in range(30)))
    folder.look_twice()
    outcomes = b"id,outcome\n" + b"".join(b"%d,1\n" % id for id in range(29))
    folder.drop("outcomes.csv", outcomes[:-1])
    folder.poll(after=HOUR - 1)
    folder.poll(after=10)
    assert folder.pairs() == 0
    folder.drop("outcomes.csv", outcomes)
    folder.kill_after(1)
    folder.rig.wait(DAY)
    assert folder.pairs() == 0
    folder.crash()
    folder.poll()
    assert folder.pairs() == 0 and folder.source.source_status().rebuilding
    folder.poll(after=STILL_SECONDS)
    folder.rig.wait(HOUR)
    folder.poll()
    assert folder.pairs() == 30 and folder.rig.scrape().get("model_defaulted_outcomes_total") == 1


def test_old_files_are_not_opened_again_and_are_forgotten_long_after_they_have_gone(folder, monkeypatch):
    folder = folder()
    folder.written = 100
    paths = [folder.drop(f"{n}.csv", b"prediction,outcome\n0,%d\n" % n) for n in range(1, 101)]
    folder.assert_each_row_counts_once()
    folder.crash()
    monkeypatch.setattr(drops, "open", None, raising=False)
    folder.assert_each_row_counts_once()

    def remembered():
        return sum(len(shard.files) for shard in folder.rig.model.stream.inbox.checkpoints(DroppedFiles).values())

    for path in paths[1:]:
        path.unlink()
    folder.poll()
    assert remembered() == 100
    folder.poll(after=KEPT_SECONDS)
    assert remembered() == 1


def test_the_daemon_takes_a_dropped_file_once_and_exports_its_losses(daemon, tmp_path):
    (drop := tmp_path / "drop").mkdir()
    (drop / "a.csv").write_text("prediction,outcome\n1,2\n1,4\n")
    (drop / "events.ndjson").write_text('{"prediction": 1, "outcome": 3}\n')
    running = daemon({"m": {"task": "regression", "sources": [{"file": {"path": str(drop)}}]}})
    eventually(lambda: running.scrape().get("model_pairs_total") == 3)
    running.kill()
    (drop / "events.ndjson.1.gz").write_bytes(gzip.compress((drop / "events.ndjson").read_bytes() * 8))
    (drop / "events.ndjson").unlink()
    running.start()
    eventually(lambda: running.scrape().get("model_monitor_rebuilding") == 0)
    scrape = running.scrape()
    assert (scrape.get("model_pairs_total"), scrape.get("model_monitor_lost_lines_total")) == (3, 7)
    assert scrape.get("model_monitor_blind", alert="ModelSourceLostLines") == 1
    assert b"events.ndjson.1.gz, from line 2 on" in running.request("GET", "/").body
