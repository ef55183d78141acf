# Scraping and alerts for either base, in a cluster that runs the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - podmonitor.yaml
  - prometheusrule.yaml
labels:
  # What your Prometheus selects. With kube-prometheus-stack, that is the name of its Helm release.
  - pairs: {release: kube-prometheus-stack}
