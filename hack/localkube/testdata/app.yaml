apiVersion: v1
kind: Secret
metadata: {name: app}
data: {password: b2xk} # old
---
apiVersion: v1
kind: Service
metadata: {name: app}
spec:
  selector: {app: app}
  ports: [{port: 80, targetPort: http}]
---
apiVersion: v1
kind: Service
metadata: {name: app-nodes}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: app}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: app}
spec:
  serviceName: app-nodes
  podManagementPolicy: Parallel
  updateStrategy: {type: OnDelete}
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
        - name: app
          image: app:1
          command: [/app, --listen, ":8080"]
          args: ["--name=$(POD)", --data=/data, --secret=/etc/app/password]
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {port: http, path: /}}
          volumeMounts: [{name: data, mountPath: /data}, {name: secret, mountPath: /etc/app}]
      volumes: [{name: secret, secret: {secretName: app}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
