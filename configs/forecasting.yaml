# Quantile forecasts of daily demand, made 1, 7 and 14 days ahead. One outcome scores all three.
#   {"store": 12, "day": "2027-03-01", "horizon": 7, "prediction": {"0.05": 80, "0.5": 104, "0.95": 135}, "naive": 91, "naive_mae": 14}
#   {"store": 12, "day": "2027-03-01", "outcome": 98}
models:
  demand:
    task: regression
    fields: {id: [store, day], benchmark: naive, scale: naive_mae}
    variant: horizon
    segments: [store]
    max_delay: 21d # the longest horizon, and a week for late sales figures
    windows: [7d, 28d]
    metrics: [relative_mae, mase, wape, relative_bias, pinball, {coverage: {level: 0.9}}]
    alerts:
      - default
      - {name: DemandLosesToNaive, metric: relative_mae, window: 28d, above: 1, per_segment: horizon}
