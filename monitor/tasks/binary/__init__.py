"""Models that score one class against another."""
