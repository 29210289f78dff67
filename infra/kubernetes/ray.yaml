# Needs the KubeRay operator, 1.6 or newer.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ozonelab
spec:
  rayVersion: "2.61.0"
  # The operator makes a random token, and keeps it in a Secret with this cluster's name.
  authOptions:
    mode: token
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: 120
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
    template:
      spec:
        securityContext: {runAsNonRoot: true}
        containers:
          - name: head
            image: ozonelab:0.2.0
            env:
              - {name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000"}
              - {name: MLFLOW_TRACKING_USERNAME, value: admin}
              - name: MLFLOW_TRACKING_PASSWORD
                valueFrom:
                  secretKeyRef: {name: ozonelab-passwords, key: MLFLOW_TRACKING_PASSWORD}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
            resources:
              limits: {cpu: "2", memory: 8Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 32
      rayStartParams: {}
      template:
        spec:
          securityContext: {runAsNonRoot: true}
          containers:
            - name: worker
              image: ozonelab:0.2.0
              resources:
                limits: {cpu: "8", memory: 16Gi}
    # Optional: raise maxReplicas, and a model with `gpus: 1` starts these workers.
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 0
      rayStartParams: {}
      template:
        spec:
          securityContext: {runAsNonRoot: true}
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: worker
              image: ozonelab:0.2.0-cuda
              resources:
                limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
