"""Follows NDJSON log files.

- Renamed or deleted: the open file is read to its end. One renamed during downtime is found again in its folder.
- Truncated: it is read from the start. If a copy was made first (`copytruncate`), the rest is read from the copy.
- A half-written line waits for its end. If its file is given up first, it is rejected.
"""
