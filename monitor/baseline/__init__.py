"""What a model was like when it was healthy, and what that says about predictions that have no outcome yet."""
