# A recommender. Clicks trickle in and merge; a list with none after 30 minutes had nothing relevant.
#   {"id": "v1", "surface": "home", "prediction": ["sku9", "sku4", "sku7"]}
#   {"id": "v1", "outcome": ["sku4"]}
#   {"id": "v1", "outcome": {"sku7": 3}}
models:
  recommendations:
    task: ranking
    settle: 30m
    default_outcome: []
    max_delay: 1d
    segments: [surface]
    metrics: [{map_at_k: {k: 10}}, {ndcg_at_k: {k: 10}}, {hit_rate_at_k: {k: 3}}, mrr]
    alerts:
      - default
      - {name: ClicksCollapsed, metric: {hit_rate_at_k: {k: 3}}, window: 1h, below: 0.05, min_samples: 500}
