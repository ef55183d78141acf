"""With nothing to go by but the values, `init` is mostly right, and otherwise asks."""

from collections import Counter

from tests.support.fitted import judge

TABLES = 60


def test_right_or_asks(tmp_path):
    verdicts = Counter(judge(seed, tmp_path)[0] for seed in range(TABLES))
    assert verdicts["right"] + verdicts["asks"] >= 0.98 * TABLES
    assert verdicts["right"] >= 0.8 * TABLES
