apiVersion: apps/v1
kind: Deployment
metadata:
  name: infill-worker
  namespace: infill
spec:
  replicas: 2
  selector:
    matchLabels: { app: infill-worker }
  template:
    metadata:
      labels: { app: infill-worker }
    spec:
      serviceAccountName: infill-worker
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: infill
          # Build it from the Dockerfile, and put its address here.
          image: infill:0.2.0
          args: [worker, --slots, "50"]
          env:
            - name: INFILL_STORE
              valueFrom:
                secretKeyRef: { name: infill-store, key: url }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: project, mountPath: /project }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: project
          configMap: { name: infill-project }
        - name: tmp
          emptyDir: {}
