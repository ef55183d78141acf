auth:
  token: ${MODEL_MONITOR_TOKEN}
models:
  eta:
    task: regression
    segments: [region]
    alerts:
      - {name: EtaErrorHigh, metric: mae, window: 1h, above: 120}
