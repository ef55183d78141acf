"""Proposes a config from the data, and says why.

A reading is one way to understand the files: a prediction, an outcome and a task. Each reading earns points from its
columns' names (`names`) and from its values (`fits`, `weighing`). `readings` takes the best, or asks; `propose` adds
the other settings; and `trial` replays the files with them.
"""
