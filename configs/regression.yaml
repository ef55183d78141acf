# A model that predicts a trip's duration. The real duration is known when the trip ends.
models:
  eta:
    task: regression
    fields: {id: trip_id, prediction: eta_s, outcome: actual_s}
    segments: [region, [region, vehicle]]
    windows: [1000, 1h, 24h]
    max_delay: 1d
    max_silence: 30m
    alerts:
      - default
      - {name: EtaErrorHigh, metric: rmse, window: 1h, above: 120, min_samples: 100, for: 10m, severity: critical}
      - {name: EtaBiased, metric: mpe, window: 24h, outside: [-0.05, 0.05], per_segment: true}
