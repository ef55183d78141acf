# One daemon that all replicas of a model, and any number of models, send their events to.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../config
  - statefulset.yaml
  - service.yaml
images:
  - {name: model-monitor, newTag: 0.2.0}
