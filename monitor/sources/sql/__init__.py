"""Fetches events from a database, by a query that runs on a schedule. It needs the extra `sql`."""
