models:
  chick_weight:
    task: regression
    segments: [diet]
    windows: [1000, 1m]
    max_delay: 10m
    baseline: {first: 600}
    alerts:
      - {name: WeightWorse, metric: mae, window: 1000, worse_by: 20%, per_segment: true, for: 10s}
  phishing:
    task: binary
    classes: [genuine, phishing]
    segments: [address]
    windows: [1000, 1m]
    max_delay: 10m
    baseline: {first: 2000}
    alerts:
      - {name: PhishingWorse, metric: auc, window: 1000, worse_by: 0.02, for: 10s, severity: critical}
