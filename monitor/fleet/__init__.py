"""Fleet-wide values: each replica serves its summaries, and a merger pools them."""
