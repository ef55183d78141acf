"""Keeps summaries of the recent pairs, per window and segment."""
