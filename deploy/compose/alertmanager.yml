route:
  receiver: on-call
  # One notification for an alert, however many segments breach it.
  group_by: [model, alertname]
  group_wait: 10s
  group_interval: 1m
receivers:
  # Alerts show on Alertmanager's own page. To be told of them, add `slack_configs`, `pagerduty_configs` or
  # `webhook_configs` here.
  - name: on-call
inhibit_rules:
  # A monitor that cannot store takes in nothing, so its senders only seem to have stopped.
  - source_matchers: ['alertname="ModelMonitorCannotStore"']
    target_matchers: ['alertname=~"ModelPredictionsStopped|ModelOutcomesStopped"']
    equal: [model]
