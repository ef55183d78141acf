# Metrics of your own, beside the usual ones. `costs.late` is the function `late` in costs.py, next to this file.
#   {"prediction": 600, "outcome": 840}
models:
  eta:
    task: regression
    custom_metrics:
      late_cost: {function: costs.late, arguments: {grace: 120}, help: Refunds for each trip in euros.}
      river_smape: {river: SMAPE}
    alerts:
      - default
      - {name: RefundsHigh, metric: late_cost, window: 1h, above: 0.5}
