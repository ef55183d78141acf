"""Turns what users send into validated columns: bytes to records, records to a batch of events."""
