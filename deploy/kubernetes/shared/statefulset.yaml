apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: model-monitor
spec:
  # A prediction and its outcome must reach the same daemon. For more than one, go through Kafka.
  replicas: 1
  serviceName: model-monitor
  # The default policy waits for a broken pod to be ready before it rolls out the config that would mend it.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: model-monitor}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: model-monitor
        model-monitor: enabled
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10464
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: model-monitor
          image: model-monitor
          env:
            - name: MODEL_MONITOR_TOKEN
              valueFrom:
                secretKeyRef: {name: model-monitor, key: token}
            - name: MODEL_MONITOR_INGEST_TOKEN
              valueFrom:
                secretKeyRef: {name: model-monitor, key: ingest-token, optional: true}
          ports:
            - {name: model-monitor, containerPort: 10464}
          startupProbe:
            httpGet: {path: /-/healthy, port: model-monitor}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /-/ready, port: model-monitor}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /-/healthy, port: model-monitor}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 384Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/model-monitor, readOnly: true}
            - {name: data, mountPath: /var/lib/model-monitor}
      volumes:
        - name: config
          configMap: {name: model-monitor}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
