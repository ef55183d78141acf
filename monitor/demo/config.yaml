models:
  chick_weight:
    task: regression
    segments: [diet]
    windows: [1000, 1m]
    max_delay: 10m
    alerts:
      - {name: WeightErrorHigh, metric: mae, window: 1000, above: 45, per_segment: true, for: 10s}
  phishing:
    task: binary
    classes: [genuine, phishing]
    segments: [address]
    windows: [1000, 1m]
    max_delay: 10m
    alerts:
      - {name: PhishingAucLow, metric: auc, window: 1000, below: 0.9, for: 10s, severity: critical}
