import errno
import os
import tracemalloc

import numpy as np
import pytest

from monitor import scratch
from monitor.columns import concat, length, take
from monitor.errors import StoreError
from monitor.export.families import Families
from monitor.export.series import add_report
from monitor.frozen import Bundle, Frozen

RANDOM = np.random.default_rng(0)
SIZE = 2000

ROWS = {
    "whole": np.arange(SIZE) + 10**15,
    "narrow": RANDOM.integers(0, 99, SIZE).astype(np.uint16),
    **{f"counts and {last}": np.append(np.ones(SIZE - 1), last) for last in (255, 256, -1, 0.5, np.nan)},
    "flag": RANDOM.random(SIZE) < 0.5,
    "feature:odd": np.resize([np.nan, np.inf, -0.0, 1e-300], SIZE),
    "strided": RANDOM.random(2 * SIZE)[::2],
    "constant": np.broadcast_to(1.0, SIZE),
    "matrix": RANDOM.random((SIZE, 3)),
}
LISTS = {"list": np.full(SIZE, b"list", object), "no columns": np.zeros((SIZE, 0))}
TABLES = {
    "small": {name: values[:101] for name, values in ROWS.items()},
    "single": {"x": np.ones(1, bool)},
    "large": ROWS,
    "lists": {name: values[:3] for name, values in LISTS.items()},
    "empty": {},
}


@pytest.fixture(autouse=True)
def own_scratch_file(tmp_path):
    scratch.use_folder(tmp_path)


def assert_same(found, wanted):
    assert found.keys() == wanted.keys()
    for name, values in wanted.items():
        np.testing.assert_array_equal(found[name], values, strict=True)


def assert_bundled(tables):
    bundle = Bundle(tables)
    assert bundle.keys() == tables.keys()
    for name, table in tables.items():
        assert_same(bundle[name].rows(), table)


@pytest.mark.parametrize(
    "which",
    [
        slice(None),
        slice(5, 9),
        slice(9, 5),
        np.arange(SIZE) % 3 == 1,
        np.arange(SIZE) > 7,
        np.zeros(SIZE, bool),
        np.array([SIZE - 1, 3, 3]),
        np.array([6, 5, 4]),
        np.zeros(0, int),
    ],
)
def test_spilled_rows_read_as_they_came(which):
    rows = ROWS | LISTS
    assert_same(Frozen(rows).spill().rows(which), {name: values[which] for name, values in rows.items()})


def test_joined_rows_are_those_of_concat_and_come_back_in_slices(monkeypatch):
    monkeypatch.setattr("monitor.frozen.SLICE_BYTES", 10_000)
    parts = [ROWS, {"whole": np.arange(5), "matrix": np.ones((5, 4))}, {}, LISTS]
    chosen = [RANDOM.random(length(part)) < 0.7 for part in parts]
    joined = Frozen.joined((Frozen(part).spill(), some) for part, some in zip(parts, chosen, strict=True))
    slices = list(joined.in_slices())
    assert len(slices) > 10
    assert_same(concat(slices), concat(map(take, parts, chosen)))


def test_bundled_tables_read_as_they_came():
    assert_bundled(TABLES)


def test_spilled_rows_leave_memory_and_no_file_behind(tmp_path):
    tracemalloc.start()
    frozen = Frozen({"x": np.arange(1_000_000)}).spill()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1_000_000
    assert frozen.column("x")[-1] == 999_999
    assert not list(tmp_path.iterdir())


def test_room_is_used_again_only_once_it_is_free(tmp_path):
    file = scratch.ScratchFile(tmp_path)
    held = {}
    for number in range(300):
        values = np.full(RANDOM.integers(1, 1000), number)
        held[RANDOM.integers(5)] = file.write(values.data), values
        for extent, values in held.values():
            np.testing.assert_array_equal(extent.read(0, values.dtype, len(values)), values)
    assert os.fstat(file.descriptor).st_size < 6 * 2 * 8192


@pytest.mark.parametrize(("folder", "reserve"), [("missing", 0), (".", 1 << 60)])
def test_rows_stay_in_memory_where_the_file_cannot_be_written(tmp_path, folder, reserve):
    scratch.use_folder(tmp_path / folder, reserve)
    assert scratch.spill(memoryview(b"rows")) is None
    assert_same(Frozen(ROWS).spill().rows(), ROWS)
    assert_bundled(TABLES)


def spoil_scratch_file(monkeypatch):
    """Every read of the present file fails, as on a bad part of a disk."""
    file = scratch._file
    preadv = os.preadv

    def failing(descriptor, *rest):
        if descriptor == file.descriptor:
            raise OSError(errno.EIO, "Input/output error")
        return preadv(descriptor, *rest)

    monkeypatch.setattr(os, "preadv", failing)


def test_a_failed_read_names_the_file_and_later_rows_go_to_another(monkeypatch):
    frozen = Frozen(ROWS).spill()
    spoil_scratch_file(monkeypatch)
    with pytest.raises(StoreError, match=r"cannot read the scratch file: .*Input/output error"):
        frozen.rows()
    assert_same(Frozen(ROWS).spill().rows(), ROWS)


@pytest.mark.parametrize("met_by", ["a scrape", "the join"])
def test_a_model_reads_its_store_again_after_a_failed_read(rig, monkeypatch, met_by):
    pairs = (RANDOM.random(SIZE) < 0.5).tolist(), RANDOM.random(SIZE).tolist()
    settings = {"task": "binary", "windows": [SIZE, "1h"], "baseline": {"first": 1000}, "alerts": []}
    sound = rig(**settings)
    sound.send_pairs(*pairs)
    sound.scrape()
    spoiled = rig(**settings)
    spoiled.send_pairs(*pairs)
    spoiled.pipeline.refresh()
    if met_by == "the join":
        sound.send_pairs(*pairs)
        spoiled.send_pairs(*pairs)
    wanted = sound.scrape().values()

    spoil_scratch_file(monkeypatch)
    if met_by == "a scrape":
        with pytest.raises(StoreError):
            add_report(Families(), spoiled.model.report)
    else:
        spoiled.pipeline.refresh()
        assert "cannot read the scratch file" in spoiled.model.work_failure
    spoiled.pipeline.tick()
    assert spoiled.scrape().values() == pytest.approx(wanted)
