apiVersion: apps/v1
kind: Deployment
metadata:
  name: warren-operator
  namespace: warren-system
  labels:
    app.kubernetes.io/name: warren-operator
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: warren-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: warren-operator
    spec:
      serviceAccountName: warren-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: warren
          command: [/warren-operator]
          args: [--leader-elect]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            # The heap is mostly the cache, which lasts, so there is little to gain by letting it double.
            - name: GOGC
              value: "40"
            - name: GOMEMLIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory}}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      terminationGracePeriodSeconds: 15
