"""Gives a model's stored rows out again, in a form that `replay` and `send` read."""
