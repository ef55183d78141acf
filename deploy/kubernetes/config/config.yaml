auth:
  token: ${MODEL_MONITOR_TOKEN}
  ingest_token: ${MODEL_MONITOR_INGEST_TOKEN}  # for senders: it can only post events
models:
  eta:
    task: regression
    segments: [region]
    alerts:
      - default
      - {name: EtaErrorHigh, metric: mae, window: 1h, above: 120}
