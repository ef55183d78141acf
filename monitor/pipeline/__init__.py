"""Wires the stages together. `serve`, `replay` and `demo` are thin callers of this, and hand it their clock."""
