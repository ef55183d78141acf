auth:
  token: ${MODEL_MONITOR_TOKEN}  # no `ingest_token`, since all events come through Kafka
models:
  eta:
    task: regression
    segments: [region]
    max_delay: 7d  # no longer than the topics keep their messages
    sources:
      - kafka:
          brokers: kafka:9092
          topics: [eta-predictions, eta-outcomes]
    alerts:
      - default
      - {name: EtaErrorHigh, metric: mae, window: 1h, above: 120}
