import numpy as np

from monitor.store.packing import pack, unpack


def test_equal_columns_of_times_are_stored_once():
    times = np.arange(1000.0)
    nearly = np.where(times == 500, np.nan, times)
    rows = {"arrival": times, "prediction_time": nearly, "outcome_time": times.copy()}
    packed = pack(rows)
    assert len(packed) < 2.1 * times.nbytes
    np.testing.assert_equal(unpack(packed), rows)
