"""Keeps accumulators of the recent pairs, per window and segment."""
