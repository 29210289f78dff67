# A cluster on one machine. docs/cluster.md shows how to start it.
name: ozonelab

x-node: &node
  image: ozonelab:0.2.0
  pull_policy: never
  init: true
  restart: unless-stopped

x-token: &token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it in infra/.env}

services:
  head:
    <<: *node
    build: {context: .., dockerfile: infra/Dockerfile}
    command: [head, --num-cpus=0]
    # A launch knows the runs that an earlier one left open by the host's name.
    hostname: head
    shm_size: 2gb
    environment:
      <<: *token
      MLFLOW_TRACKING_URI: http://mlflow:5000
      MLFLOW_TRACKING_USERNAME: admin
      MLFLOW_TRACKING_PASSWORD: ${MLFLOW_TRACKING_PASSWORD:?set it in infra/.env}
    ports: ["127.0.0.1:8265:8265"]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/8265"]
      interval: 5s
      start_period: 2m
    depends_on:
      mlflow: {condition: service_healthy}

  worker:
    <<: *node
    command: [worker, head, "--num-cpus=${WORKER_CPUS:-2}"]
    shm_size: 2gb
    environment: *token
    deploy:
      replicas: 2
      resources:
        limits: {cpus: "${WORKER_CPUS:-2}", memory: "${WORKER_MEMORY:-6g}"}
    depends_on:
      head: {condition: service_healthy}

  mlflow:
    <<: *node
    command: [mlflow, mlflow]
    environment:
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_TRACKING_PASSWORD:?set it in infra/.env}
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://mlflow@postgres/mlflow
      MLFLOW_ARTIFACTS_DESTINATION: /artifacts
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in infra/.env}
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["artifacts:/artifacts"]
    networks: [default, database]
    healthcheck:
      test: [CMD, wget, --quiet, --output-document=-, "http://127.0.0.1:5000/health"]
      interval: 5s
      start_period: 2m
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in infra/.env}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s
      start_period: 1m

networks:
  database: {internal: true}

volumes:
  artifacts:
  database:
