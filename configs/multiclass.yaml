# A model that sorts support tickets by urgency. The order of `classes` is the scale for qwk.
#   {"id": "t1", "channel": "email", "prediction": {"low": 0.1, "normal": 0.2, "high": 0.6, "urgent": 0.1}}
#   {"id": "t1", "outcome": "urgent"}
models:
  triage:
    task: multiclass
    classes: [low, normal, high, urgent]
    segments: [channel]
    metrics: [accuracy, macro_f1, qwk, log_loss, class_recall, confusion]
    alerts:
      - default
      - {name: UrgentTicketsMissed, metric: {class_recall: {class: urgent}}, window: 24h, below: 0.8}
