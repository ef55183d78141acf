"""Decides whether the monitor is blind and whether a model is healthy, for the page, the rules and the dashboard."""
