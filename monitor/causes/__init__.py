"""Searches segments and features for the slice that explains a change. It is handed its rows, and reads no store."""
