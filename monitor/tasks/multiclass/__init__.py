"""Models that choose one of several classes."""
