# A model that predicts whether a customer leaves within a week. Only those who leave send an outcome.
models:
  churn:
    task: binary
    classes: [stay, leave] # negative, positive
    threshold: 0.5
    settle: 7d
    default_outcome: stay
    max_delay: 60d
    segments: [plan]
    windows: [10000, 24h, 7d]
    alerts:
      - default
      - {name: ChurnAucLow, metric: auc, window: 7d, below: 0.7, min_samples: 200}
