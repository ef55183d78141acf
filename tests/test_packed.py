import numpy as np
import pytest

from monitor.packed import Packed

RANDOM = np.random.default_rng(0)
SIZE = 2000


def with_last(values, last):
    return np.append(values[1:], last)


@pytest.mark.parametrize(
    ("values", "bytes_a_row"),
    [
        (np.arange(SIZE) + 10**15, 2),
        (RANDOM.integers(-30_000, 30_000, SIZE).astype(np.int32), 2),
        (RANDOM.integers(-(2**31), 2**31, SIZE).astype(np.int32), 4),
        (RANDOM.choice([-(2**63), 2**63 - 1, 5], SIZE), 1),
        (RANDOM.integers(0, 2, SIZE).astype(float), 1),
        (RANDOM.normal(0, 20, SIZE).round(2), 2),
        (with_last(RANDOM.normal(0, 20, SIZE).round(2), 0.001), 8),
        (with_last(RANDOM.integers(0, 9, SIZE), np.nan), 1),
        (with_last(RANDOM.integers(0, 9, SIZE), np.inf), 1),
        (RANDOM.random(SIZE).astype(np.float32).astype(float), 4),
        (np.full(SIZE, 1e300), 1),
        (RANDOM.random(SIZE), 8),
        (RANDOM.random((SIZE, 2)), 8),
        (np.full(SIZE, b"list", object), 8),
    ],
)
def test_shrunk_rows_read_as_they_came(values, bytes_a_row):
    packed = Packed({"x": values}).shrink()
    assert packed._columns["x"].codes.itemsize == bytes_a_row
    for which in slice(None), slice(5, 9), np.arange(SIZE) % 3 == 1, np.array([SIZE - 1, 0]):
        np.testing.assert_array_equal(packed.rows(which)["x"], values[which], strict=True)


def test_repeated_rows_are_held_once():
    key = np.tile(np.arange(SIZE), 2)
    rows = {"key": key, "own": np.arange(2 * SIZE), "same": with_last(RANDOM.random(SIZE), np.nan)[key]}
    rows["list"] = np.array([b"item %d" % one for one in key], object)
    packed = Packed(rows)
    packed.shrink_repeats("key")
    np.testing.assert_equal(packed.rows(), rows)
    assert len(set(map(id, packed.column("list")))) == SIZE
