"""Small tables that stand for many pairs. They merge. Only a correction subtracts from one."""

from monitor.windows.accumulators.base import Accumulator, Table, Tables, accumulate, merge_tables, weights

__all__ = ["Accumulator", "Table", "Tables", "accumulate", "merge_tables", "weights"]
