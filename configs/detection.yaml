# An object detector, with an event for each image. Running it needs, in a clone: pip install '.[vision]'
#   {"id": "f1", "camera": "gate", "prediction": [{"bbox": [12, 30, 80, 42], "class": "car", "score": 0.91}]}
#   {"id": "f1", "outcome": [{"bbox": [10, 28, 82, 44], "class": "car"}]}
models:
  vehicles:
    task: detection
    classes: [bicycle, car, truck] # optional here; with it, any other class is rejected
    segments: [camera]
    windows: [1000, 7d]
    alerts:
      - default
      - {name: VehiclesMapLow, metric: map_50, window: 1000, below: 0.6, min_samples: 200}
