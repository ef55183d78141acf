"""Finds predictions and features that are plainly broken: stuck, missing or far out of range. It needs no outcomes."""
