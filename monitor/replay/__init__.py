"""Runs the pipeline over files, on their own clock."""
