"""Small tables that stand for many pairs. They merge, and are never subtracted."""

from monitor.windows.summaries.base import Summary, Table, Tables, merge_tables, summarise, weights

__all__ = ["Summary", "Table", "Tables", "merge_tables", "summarise", "weights"]
