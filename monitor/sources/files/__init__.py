"""Follows NDJSON log files, and takes in dropped CSV and Parquet files. What happens to a log that is:

- Renamed or deleted: the open file is read to its end. One renamed during downtime is found again in its folder.
- Truncated: it is read from the start. If a copy was made first (`copytruncate`), the rest is read from the copy.
- Half written: its last line waits for its end. If the file is given up first, that line is rejected.
"""
