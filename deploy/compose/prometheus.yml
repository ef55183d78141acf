global:
  # Short, because the demo's models degrade within minutes. 15s suits production.
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files: [rules.yml]
alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]
scrape_configs:
  - job_name: model-monitor
    static_configs:
      - targets: ["model-monitor:10464"]
