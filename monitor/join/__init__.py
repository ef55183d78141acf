"""Brings predictions and outcomes together by id."""
