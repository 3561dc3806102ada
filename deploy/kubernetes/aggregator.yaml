apiVersion: v1
kind: Service
metadata:
  name: millrace-aggregator
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: millrace, app.kubernetes.io/component: aggregator}
  ports:
    - {name: avro, port: 41414, targetPort: avro}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: millrace-aggregator
spec:
  serviceName: millrace-aggregator
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: millrace, app.kubernetes.io/component: aggregator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: millrace, app.kubernetes.io/component: aggregator}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        # Otherwise each start would open the agent's private files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Above --stop-timeout, since a channel that is still saving is never abandoned.
      terminationGracePeriodSeconds: 30
      containers:
        - name: agent
          image: millrace
          args:
            - agent
            - --name=aggregator
            - --conf-file=/etc/millrace/flume.conf
            - --stop-timeout=25s
            - --log-format=json
            - -Dflume.monitoring.type=http
            - -Dflume.monitoring.port=34545
          ports:
            - {name: monitoring, containerPort: 34545}
            - {name: avro, containerPort: 41414}
          # /healthz fails while a destination is down, and a restart would not help.
          livenessProbe:
            httpGet: {path: /livez, port: monitoring}
            timeoutSeconds: 10
            periodSeconds: 20
          startupProbe:
            httpGet: {path: /livez, port: monitoring}
            timeoutSeconds: 10
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: monitoring}
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: conf, mountPath: /etc/millrace, readOnly: true}
            - {name: state, mountPath: /var/lib/millrace}
      volumes:
        - name: conf
          configMap: {name: millrace-aggregator}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: millrace-aggregator
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: millrace, app.kubernetes.io/component: aggregator}
