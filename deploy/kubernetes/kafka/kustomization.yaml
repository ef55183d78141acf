# Replicas that share Kafka partitions, and a merger that exports their fleet-wide values. See docs/kafka.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../shared
  - replicas.yaml
  - merger.yaml
configMapGenerator:
  - {name: model-monitor, behavior: replace, files: [config.yaml]}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: model-monitor}
      spec:
        replicas: 3
        serviceName: model-monitor-replicas
        template:
          metadata:
            # Prometheus scrapes only the merger. A replica's share would raise alerts of its own, and count twice.
            labels: {model-monitor: null}
  - patch: |
      apiVersion: v1
      kind: Service
      metadata: {name: model-monitor}
      spec:
        selector: {app.kubernetes.io/name: model-monitor-merger}
images:
  - {name: model-monitor, newTag: 0.2.0}
