apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: millrace-collector
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: millrace, app.kubernetes.io/component: collector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: millrace, app.kubernetes.io/component: collector}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      securityContext:
        # Root owns the logs and a new hostPath directory, so as their owner it needs no capability.
        runAsUser: 0
        runAsGroup: 0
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
            - --name=collector
            - --conf-file=/etc/millrace/flume.conf
            - --stop-timeout=25s
            - --log-format=json
            - -Dflume.monitoring.type=http
            - -Dflume.monitoring.port=34545
          ports:
            - {name: monitoring, containerPort: 34545}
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
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: conf, mountPath: /etc/millrace, readOnly: true}
            - {name: state, mountPath: /var/lib/millrace}
            - {name: logs, mountPath: /var/log/pods, readOnly: true}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
      volumes:
        - name: conf
          configMap: {name: millrace-collector}
        - name: state
          hostPath: {path: /var/lib/millrace-collector, type: DirectoryOrCreate}
        - name: logs
          hostPath: {path: /var/log/pods, type: Directory}
