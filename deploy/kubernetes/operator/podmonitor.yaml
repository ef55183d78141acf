apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: model-monitor
spec:
  selector:
    matchLabels: {model-monitor: enabled}
  podMetricsEndpoints:
    - port: model-monitor
      path: /metrics
      interval: 15s
      relabelings:
        # By default this is the pod's address, so a new pod would end every series and start every alert afresh.
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance}
