"""Tells a team within minutes that a production model has got worse."""
