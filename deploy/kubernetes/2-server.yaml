# It starts once there is a token. Put an Ingress with TLS in front, or use:
#   kubectl -n infill port-forward service/infill 3000
apiVersion: v1
kind: Service
metadata:
  name: infill
  namespace: infill
spec:
  selector: { app: infill-server }
  ports:
    - { name: http, port: 3000 }
---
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
          image: infill:0.2.0
          args: [serve, --slots, "0", --listen, "0.0.0.0:3000", --log-format, json]
          env:
            - name: INFILL_STORE
              valueFrom:
                secretKeyRef: { name: infill-store, key: url }
          readinessProbe:
            httpGet: { path: /healthz/ready, port: 3000 }
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: 3000 }
            failureThreshold: 6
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
