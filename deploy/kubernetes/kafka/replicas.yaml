# A name with an address for each replica.
apiVersion: v1
kind: Service
metadata:
  name: model-monitor-replicas
spec:
  clusterIP: None
  # So that the merger shows a broken replica as missing, instead of never hearing of it.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: model-monitor}
  ports:
    - {name: http, port: 10464, targetPort: model-monitor}
