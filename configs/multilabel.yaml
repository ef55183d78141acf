# A model that tags articles. A tag is chosen when its probability reaches the threshold.
#   {"id": "a1", "prediction": {"business": 0.8, "science": 0.45, "sport": 0.02}}
#   {"id": "a1", "outcome": ["business", "politics"]}
models:
  tags:
    task: multilabel
    classes: [business, culture, politics, science, sport]
    threshold: 0.4
    alerts:
      - default
      - {name: TagsF1Low, metric: micro_f1, window: 24h, below: 0.7}
