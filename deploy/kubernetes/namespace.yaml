apiVersion: v1
kind: Namespace
metadata:
  name: millrace
  labels:
    # The stricter levels forbid the collector's hostPath volumes.
    pod-security.kubernetes.io/enforce: privileged
