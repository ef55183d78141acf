route:
  receiver: on-call
  # One notification for a model in a deployment, however many alerts and segments one fault breaches.
  group_by: [model, namespace, job]
  group_wait: 10s
  group_interval: 1m
  routes:
    - matchers: ['severity="info"']
      receiver: nobody
receivers:
  # Alerts show on Alertmanager's own page. To be told of them, add `slack_configs`, `pagerduty_configs` or
  # `webhook_configs` here.
  - name: on-call
  - name: nobody
inhibit_rules:
  # A monitor that cannot store takes in nothing, so its senders only seem to have stopped.
  - source_matchers: ['alertname="ModelMonitorCannotStore"']
    target_matchers: ['alertname=~"ModelPredictionsStopped|ModelOutcomesStopped"']
    equal: [model, namespace, job]
