"""Where `status/history.py` still finds the join's gauges."""

from monitor.series import GAUGES

__all__ = ["GAUGES"]
