from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitor.detect.loss.stretches import OVERLAP, Stretches, size_of
from monitor.store.detection import StretchState

ROWS = 300


@given(st.integers(0, 99), st.integers(1, 4), st.sets(st.integers(1, ROWS - 1), max_size=12))
def test_stretches_are_the_sums_of_each_groups_last_rows_in_any_batching(seed, groups, cuts):
    random = np.random.default_rng(seed)
    group, values = random.integers(groups, size=ROWS), random.integers(-9, 9, ROWS) * 1.0
    stretches, found = Stretches(StretchState()), set()
    for start, end in pairwise([0, *sorted(cuts), ROWS]):
        counts = np.bincount(group[start:end], minlength=groups)
        ended = stretches.add(group[start:end], counts, [values[start:end]], [], np.zeros(groups, int))
        found |= set(zip(start + ended.row, size_of(ended.level), (ended.end - ended.start)[:, 1], strict=True))

    expected = set()
    for row in range(ROWS):
        own = values[: row + 1][group[: row + 1] == group[row]]
        sizes = (size for size in 4 << np.arange(8) if size < len(own) and len(own) % (size // OVERLAP) == 0)
        expected |= {(row, size, own[-size:].sum()) for size in sizes}
    assert found == expected
