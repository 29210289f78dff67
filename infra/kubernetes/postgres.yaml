apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  selector: {app: postgres}
  ports:
    - port: 5432
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999}
      containers:
        - name: postgres
          image: postgres:17
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/mlflow}
            - {name: POSTGRES_USER, value: mlflow}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: ozonelab-passwords, key: POSTGRES_PASSWORD}
          readinessProbe:
            tcpSocket: {port: 5432}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          volumeMounts:
            - {name: database, mountPath: /var/lib/postgresql/data}
  volumeClaimTemplates:
    - metadata:
        name: database
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
