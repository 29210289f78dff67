# One image for every part of a cluster. From the repository's root:
#   docker build -f infra/Dockerfile -t ozonelab:0.2.0 .
#   docker build -f infra/Dockerfile -t ozonelab:0.2.0-cuda --build-arg TORCH=cu130 .
FROM python:3.11-slim-bookworm

# LightGBM needs OpenMP, and KubeRay's probes call wget. Debian drops old versions, so these cannot be pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 wget \
    && rm -rf /var/lib/apt/lists/*

ARG TORCH=cpu
WORKDIR /opt/ozonelab
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY platform platform
COPY experiments experiments
RUN pip install --no-cache-dir -c constraints.txt --extra-index-url "https://download.pytorch.org/whl/${TORCH}" ".[server]"
COPY infra/ozonelab-node /usr/local/bin/

# KubeRay starts Ray without the entry point, so the image itself stops Ray's metadata requests and usage reports.
RUN useradd --create-home --uid 1000 ozonelab \
    && echo '{}' >/home/ozonelab/ray_bootstrap_config.yaml \
    && install --directory --owner ozonelab --group ozonelab /data /artifacts
ENV HOME=/home/ozonelab \
    OZONELAB_NODE_DIR=/data \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/

USER 1000:1000
WORKDIR /home/ozonelab
ENTRYPOINT ["ozonelab-node"]
