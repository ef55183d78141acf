# A model that predicts a trip's duration. The real duration is known when the trip ends.
models:
  eta:
    task: regression
    fields: {id: trip_id, prediction: eta_s, outcome: actual_s}
    segments: [region, vehicle]
    features: [distance_km]
    max_delay: 1d # an outcome comes within hours, or never
    max_silence: 30m
    alerts:
      - default
      - {name: EtaErrorHigh, metric: mae, window: 1h, above: 300, min_samples: 100, severity: critical}
