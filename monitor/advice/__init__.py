"""What to change in a binary model, worked out from its stored pairs and scored out of fold."""
