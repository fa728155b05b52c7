# Whoever can create a Job can read its namespace's secrets, so runs have a namespace apart from the
# one that holds the store's password.
apiVersion: v1
kind: Namespace
metadata:
  name: infill
---
apiVersion: v1
kind: Namespace
metadata:
  name: infill-runs
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: infill-worker
  namespace: infill
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: infill-worker
  namespace: infill-runs
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: infill-worker
  namespace: infill-runs
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: infill-worker
subjects:
  - kind: ServiceAccount
    name: infill-worker
    namespace: infill
