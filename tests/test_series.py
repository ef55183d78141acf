import re

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from monitor import series
from monitor.tasks import TASKS
from tests.support.outside import ROOT

BUILT_IN = {name for task in TASKS.values() for name in task.metrics}
WORDS = ["segment", "alert", "baseline", "lower", "samples", "prediction", "psi", "pairs", "total", "mae", "cost"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("prediction_psi", "model_prediction_psi is a built-in series"),
        ("feature_missing_ratio", "model_feature_missing_ratio is"),
        ("baseline_ready", "model_baseline_ready is"),
        ("samples", "model_samples is"),
        ("rmse", "model_rmse is"),
        ("rmse_lower", "model_rmse_lower is"),
        ("segment_mae", "model_segment_mae is"),
        ("pairs_total", "model_pairs_total is"),
        ("alert", "model_alert_baseline is"),
        ("segment", "`segment` is kept"),
        ("cost_total", "`_total` is kept"),
        ("monitor_cost", "`monitor_` is kept"),
    ],
)
def test_a_custom_metric_cannot_take_another_series(name, cause):
    assert cause in series.collision(name, BUILT_IN)


@pytest.mark.parametrize("name", ["cost", "late_fee", "baseline", "psi", "prediction_cost"])
def test_other_names_are_free(name):
    assert series.collision(name, BUILT_IN) is None


@given(st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=2).map("_".join), unique=True, min_size=20))
def test_custom_metrics_that_are_allowed_share_no_series(names):
    allowed = [name for name in names if not series.collision(name, BUILT_IN)]
    assume(allowed)
    exported = [one for name in allowed for one in series._names_of(name)]
    assert len(set(exported)) == len(exported)


def test_no_exporter_rule_or_panel_spells_a_series():
    pattern = re.compile("|".join(rf"\b{name}\b" for name in series._FIXED))
    paths = [path for folder in ("export", "service", "fleet") for path in (ROOT / "monitor" / folder).rglob("*.py")]
    assert paths and not [path for path in paths if pattern.search(path.read_text())]
