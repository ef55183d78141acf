apiVersion: 1
providers:
  - name: model-monitor
    type: file
    folder: Models
    options: {path: /etc/grafana/dashboards}
