apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: millrace
resources:
  - namespace.yaml
  - collector.yaml
  - aggregator.yaml
# An edit gives the ConfigMap a new name, and so replaces the pods one by one.
configMapGenerator:
  - name: millrace-collector
    files: [flume.conf=collector.conf]
  - name: millrace-aggregator
    files: [flume.conf=aggregator.conf]
images:
  - name: millrace
    newName: registry.example.com/millrace
    newTag: 0.1.0
