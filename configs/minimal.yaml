# All that a config needs. Everything else has a default.
models:
  eta:
    task: regression
