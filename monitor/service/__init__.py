"""The daemon: HTTP in front of the pipeline, and the threads that run it."""
