# A new version of a model gets a small, random share of the requests, and is compared with the old one.
models:
  eta:
    task: regression
    segments: [version]
    baseline: {segment: {version: v1}}
