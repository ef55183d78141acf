"""Accumulators by hour and by day, which outlast the pairs."""
