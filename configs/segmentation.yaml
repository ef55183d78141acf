# A model that marks roads and water in map tiles. Running it needs, in a clone: pip install '.[vision]'
#   {"id": "z1", "prediction": {"road": {"size": [4, 4], "counts": [4, 8, 4]}}}
#   {"id": "z1", "outcome": {"road": {"size": [4, 4], "counts": "448"}}}
models:
  tiles:
    task: segmentation
    windows: [500, 7d]
    alerts:
      - default
      - {name: TilesIouLow, metric: mean_iou, window: 500, below: 0.7, min_samples: 100}
