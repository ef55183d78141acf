apiVersion: apps/v1
kind: StatefulSet  # for a name that stays the same, which keeps Prometheus's series and alerts going
metadata:
  name: model-monitor-merger
spec:
  replicas: 1
  serviceName: model-monitor
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: model-monitor-merger}
  template:
    metadata:
      labels: {app.kubernetes.io/name: model-monitor-merger, model-monitor: enabled}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 10464, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: model-monitor
          image: model-monitor
          args:
            - merge
            - /etc/model-monitor/config.yaml
            - --dns=model-monitor-replicas:10464
            - --listen=0.0.0.0:10464
            - --data-dir=/var/lib/model-monitor
          env:
            - {name: MODEL_MONITOR_TOKEN, valueFrom: {secretKeyRef: {name: model-monitor, key: token}}}
          ports:
            - {name: model-monitor, containerPort: 10464}
          readinessProbe: {httpGet: {path: /-/ready, port: model-monitor}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /-/healthy, port: model-monitor}, timeoutSeconds: 5, failureThreshold: 6}
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/model-monitor, readOnly: true}
            - {name: data, mountPath: /var/lib/model-monitor}
      volumes:
        - {name: config, configMap: {name: model-monitor}}
  # It stores no event: only the charts, and the verdicts that must outlast a gap.
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
