"""Reads CSV, NDJSON and Parquet files as records, a chunk at a time."""

from monitor.decode.files.chunk import Chunk
from monitor.decode.files.reader import read_file

__all__ = ["Chunk", "read_file"]
