"""Metrics: pure functions of accumulators. Each module here registers its own on import."""

# In the order of the docs' table.
# isort: off
from monitor.metrics import regression, quantiles, binary, binary_scores, thresholds  # noqa: F401
from monitor.metrics import multiclass, multiclass_scores, multilabel, ranking, detection, segmentation  # noqa: F401
