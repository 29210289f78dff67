apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [postgres.yaml, mlflow.yaml, ray.yaml]
images:
  - name: ozonelab
    newName: registry.example.org/ozonelab # where you pushed the image
