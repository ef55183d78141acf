# The demo, watched by Prometheus, Alertmanager and Grafana. In this folder:
#   export MODEL_MONITOR_TOKEN=$(openssl rand -hex 16)
#   docker compose up --build
# Every port is published on loopback only.
name: model-monitor

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  model-monitor:
    <<: *confined
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    command: [demo, --listen, "0.0.0.0:10464", --keep-running]
    environment:
      MODEL_MONITOR_TOKEN: ${MODEL_MONITOR_TOKEN:?set it to a password of your choice}
    read_only: true
    ports: ["127.0.0.1:10464:10464"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./rules.yml:/etc/prometheus/rules.yml:ro
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    <<: *confined
    image: prom/alertmanager:v0.28.1
    command: [--config.file=/etc/alertmanager/alertmanager.yml, --storage.path=/alertmanager, --cluster.listen-address=]
    volumes:
      - ./alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_ADMIN_PASSWORD: ${MODEL_MONITOR_TOKEN}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/model-monitor.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/model-monitor.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/model-monitor.json:ro
    ports: ["127.0.0.1:3000:3000"]
