"""The default detection. It judges pairs and predictions one by one against the model's own healthy history.

What it finds depends on the rows and their order alone: not on how they were batched, nor on restarts.
"""
