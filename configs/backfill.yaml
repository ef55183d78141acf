# A churn model whose last months of logs are loaded on the first day.
models:
  churn:
    task: binary
    fields: {id: offer_id, prediction: score, outcome: churned}
    segments: [plan]
    settle: 7d
    default_outcome: 0
    max_delay: 30d
    windows: [7d, 30d]
