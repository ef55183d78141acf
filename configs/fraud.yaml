# A model that blocks payments. Chargebacks come weeks later, and a payment without one was fine.
models:
  fraud:
    task: binary
    fields: {id: payment_id, prediction: score, outcome: chargeback, censored: blocked}
    threshold: 0.5
    segments: [country]
    settle: 30d # by then, most chargebacks have come
    default_outcome: 0
    max_delay: 90d # a later chargeback still corrects its pair
    max_silence: {predictions: 1h, outcomes: 8d}
    windows: [1d, 7d]
