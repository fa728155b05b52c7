apiVersion: v1
kind: ConfigMap
metadata:
  name: infill-project
  namespace: infill
data:
  infill.toml: |
    [project]
    name = "example"

    [assets.hello]
    partitions = { every = "day", start = "2024-01-01" }
    kubernetes = { namespace = "infill-runs", image = "busybox:1.37", command = 'echo "hello, $INFILL_PARTITION"' }
