apiVersion: v1
kind: Service
metadata:
  name: model-server
spec:
  selector: {app.kubernetes.io/name: model-server}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# For whatever sends the outcomes, which keep coming while the model is not ready.
apiVersion: v1
kind: Service
metadata:
  name: model-monitor
spec:
  selector: {app.kubernetes.io/name: model-server}
  publishNotReadyAddresses: true
  ports:
    # A number, because not every version of Kubernetes finds a sidecar's port by its name.
    - {name: http, port: 10464, targetPort: 10464}
