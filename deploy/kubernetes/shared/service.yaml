apiVersion: v1
kind: Service
metadata:
  name: model-monitor
spec:
  selector: {app.kubernetes.io/name: model-monitor}
  ports:
    - {name: http, port: 10464, targetPort: model-monitor}
