"""Proposes a config from a sample of the data, and says why."""
