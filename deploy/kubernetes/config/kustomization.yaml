# The monitor's config, for both bases.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: model-monitor
    files: [config.yaml]
