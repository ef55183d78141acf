"""Metrics: pure functions of summaries. Each module here registers its own on import."""

from monitor.metrics import binary, regression

__all__ = ["binary", "regression"]
