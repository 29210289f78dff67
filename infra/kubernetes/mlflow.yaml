apiVersion: v1
kind: Service
metadata:
  name: mlflow
spec:
  selector: {app: mlflow}
  ports:
    - port: 5000
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mlflow
spec:
  serviceName: mlflow
  selector:
    matchLabels: {app: mlflow}
  template:
    metadata:
      labels: {app: mlflow}
    spec:
      # Kubernetes would set MLFLOW_PORT to the Service's address, which MLflow takes for its own option.
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      containers:
        - name: mlflow
          image: ozonelab:0.2.0
          args: [mlflow, mlflow]
          env:
            - {name: MLFLOW_BACKEND_STORE_URI, value: "postgresql+psycopg://mlflow@postgres/mlflow"}
            - {name: MLFLOW_ARTIFACTS_DESTINATION, value: /artifacts}
            - name: MLFLOW_AUTH_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: ozonelab-passwords, key: MLFLOW_TRACKING_PASSWORD}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: ozonelab-passwords, key: POSTGRES_PASSWORD}
          readinessProbe:
            httpGet: {path: /health, port: 5000}
          resources:
            requests: {cpu: "1", memory: 3Gi}
          volumeMounts:
            - {name: artifacts, mountPath: /artifacts}
  volumeClaimTemplates:
    - metadata:
        name: artifacts
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
