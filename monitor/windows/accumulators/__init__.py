"""Small tables that stand for many pairs. They merge, and are never subtracted."""

from monitor.windows.accumulators.base import Accumulator, Table, Tables, accumulate, merge_tables, weights

__all__ = ["Accumulator", "Table", "Tables", "accumulate", "merge_tables", "weights"]
