# It has no Service, because the dashboard has no sign-in. Reach it with:
#   kubectl -n infill port-forward deployment/infill-server 3000
apiVersion: apps/v1
kind: Deployment
metadata:
  name: infill-server
  namespace: infill
spec:
  replicas: 1
  selector:
    matchLabels: { app: infill-server }
  template:
    metadata:
      labels: { app: infill-server }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: infill
          # Build it from the Dockerfile, and put its address here.
          image: infill:0.1.0
          args: [serve, --slots, "0"]
          env:
            - name: INFILL_STORE
              valueFrom:
                secretKeyRef: { name: infill-store, key: url }
          readinessProbe:
            exec:
              command: [curl, --fail, --silent, "http://127.0.0.1:3000/healthz"]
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
