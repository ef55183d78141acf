# The same customers, scored again every night. See docs/recipes/daily-batch.md.
models:
  orders_today:
    task: binary
    fields: {id: customer_id, prediction: score, outcome: ordered}
    segments: [plan]
    features: [days_since_order]
    windows: [1d, 7d]
    max_delay: 3d # each day's outcomes come the next morning
