import numpy as np
import pytest

from monitor.store.packing import pack, unpack, with_narrow_features


def test_equal_columns_of_times_are_stored_once():
    times = np.arange(1000.0)
    nearly = np.where(times == 500, np.nan, times)
    rows = {"arrival": times, "prediction_time": nearly, "outcome_time": times.copy()}
    packed = pack(rows)
    assert len(packed) < 2.1 * times.nbytes
    np.testing.assert_equal(unpack(packed), rows)


@pytest.mark.parametrize(
    ("some", "bytes_each"),
    [([0, 1, 255], 1), ([-1, 70_000, np.nan, np.float32(0.1)], 4), ([-0.0], 4), ([0.1], 8), ([1e39], 8)],
)
def test_features_are_stored_narrow_and_come_back_to_the_bit(some, bytes_each):
    values = np.array([1.0] * 1000 + some)
    packed = pack(with_narrow_features({"feature:x": values}))
    assert len(packed) // len(values) == bytes_each
    assert unpack(packed)["feature:x"].tobytes() == values.tobytes()
