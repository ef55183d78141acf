"""Only the join still imports from here."""
