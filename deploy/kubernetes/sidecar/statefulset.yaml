apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: model-server
spec:
  # A prediction and its outcome must reach the same daemon. For more replicas, use the base `shared`.
  replicas: 1
  serviceName: model-server
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: model-server}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: model-server
        model-monitor: enabled
      annotations:
        kubectl.kubernetes.io/default-container: model-server
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10464
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The pod is ready only while this container runs. So it has no probe and no memory limit that could end it,
        # it starts without its Secret or config, and `keep-running` restarts the daemon inside it.
        - name: model-monitor
          image: model-monitor
          restartPolicy: Always
          command: [keep-running, model-monitor]
          args: [serve, /etc/model-monitor/config.yaml, --listen, "0.0.0.0:10464", --data-dir, /var/lib/model-monitor]
          env:
            - name: MODEL_MONITOR_TOKEN
              valueFrom:
                secretKeyRef: {name: model-monitor, key: token, optional: true}
            - name: MODEL_MONITOR_INGEST_TOKEN
              valueFrom:
                secretKeyRef: {name: model-monitor, key: ingest-token, optional: true}
            - {name: MEMORY_LIMIT_MIB, value: "2048"}
          ports:
            - {name: model-monitor, containerPort: 10464}
          resources:
            requests: {cpu: 100m, memory: 384Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: monitor-config, mountPath: /etc/model-monitor, readOnly: true}
            - {name: monitor-data, mountPath: /var/lib/model-monitor}
      containers:
        # Your model server. It sends its predictions to 127.0.0.1:10464.
        - name: model-server
          image: registry.example/model-server:1
          env:
            # The client sends whichever token this holds. The model gets the one that can only post events.
            - name: MODEL_MONITOR_TOKEN
              valueFrom:
                secretKeyRef: {name: model-monitor, key: ingest-token, optional: true}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            tcpSocket: {port: http}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: monitor-config
          configMap: {name: model-monitor, optional: true}
  volumeClaimTemplates:
    - metadata:
        name: monitor-data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
