import numpy as np
import pytest

from monitor.packed import Bundle, Packed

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


def test_bundled_tables_read_as_they_came():
    counts = np.arange(101.0)
    edges = {str(last): with_last(counts, last) for last in (65_535, 65_536, -1, 0.5, np.nan, np.inf, 1e300)}
    tables = {
        "small": {"group": np.arange(101, dtype=np.int32), "matrix": np.ones((101, 3)), **edges},
        "large": {"x": RANDOM.random(SIZE)},
        "lists": {"x": np.full(3, b"list", object)},
        "empty": {},
    }
    bundle = Bundle(tables)
    assert bundle.keys() == tables.keys()
    for name, table in tables.items():
        rows = bundle[name].rows()
        assert rows.keys() == table.keys()
        for key, values in table.items():
            np.testing.assert_array_equal(rows[key], values, strict=True)


@pytest.mark.parametrize("zeros", [0, 7, SIZE])
@pytest.mark.parametrize("others", [[1], [3, 4, 900], [5, 2**40]])
def test_zeros_are_counted_in_any_code(zeros, others):
    values = np.append(np.zeros(zeros, np.int64), np.sort(RANDOM.choice(others, SIZE - zeros)))
    assert Packed({"x": values}).shrink().count_zeros("x") == zeros
