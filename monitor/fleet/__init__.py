"""Fleet-wide values: each replica serves its aggregates, and a merger pools them."""
