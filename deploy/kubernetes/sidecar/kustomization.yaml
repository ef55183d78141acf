# A model server with one replica, and the monitor beside it as a native sidecar (Kubernetes 1.29 or later).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../config
  - statefulset.yaml
  - services.yaml
images:
  - {name: model-monitor, newTag: 0.2.0}
configMapGenerator:
  # With a hash in its name, each change of the monitor's config would restart the model.
  - name: model-monitor
    behavior: merge
    options: {disableNameSuffixHash: true}
