# Quantile forecasts of daily demand, made 1, 7 and 28 days ahead. One outcome scores all three.
#   {"store": 12, "day": "2027-03-01", "horizon": 7, "prediction": {"0.05": 80, "0.5": 104, "0.95": 135}}
#   {"store": 12, "day": "2027-03-01", "outcome": 98}
models:
  demand:
    task: regression
    fields: {id: [store, day]}
    variant: horizon
    max_delay: 35d
    windows: [7d, 28d]
    metrics: [mae, wape, bias, pinball, {coverage: {level: 0.9}}]
    alerts:
      - default
      - {name: DemandIntervalsTooNarrow, metric: {coverage: {level: 0.9}}, window: 7d, below: 0.8, per_segment: true}
