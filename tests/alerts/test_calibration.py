import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

from monitor.baseline.calibration import isotonic


@pytest.mark.parametrize(("size", "places", "slope"), [(1, 1, 1), (5000, 2, 1), (5000, 9, 1), (5000, 9, -1)])
def test_the_isotonic_curve_is_that_of_scikit_learn(size, places, slope):
    random = np.random.default_rng(size)
    scores = random.random(size).round(places)
    outcomes = (random.random(size) < 0.5 + slope * (scores - 0.5)).astype(float)
    weights = random.lognormal(size=size)
    oracle = IsotonicRegression(out_of_bounds="clip").fit(scores, outcomes, weights)
    grid = np.linspace(0, 1, 999)
    assert isotonic(scores, outcomes, weights)(grid) == pytest.approx(oracle.predict(grid))
