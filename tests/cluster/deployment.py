"""A cluster, started with the script that users start theirs with."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from cluster.hosts import UNSHARE, Host, wait_for

import ozonelab

HERE, PACKAGE = Path(__file__).parent, Path(ozonelab.__file__).parent
NODE = HERE.parents[1] / "infra" / "ozonelab-node"
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
REQUEST = """
import os, sys, json, requests
login = os.environ["MLFLOW_TRACKING_USERNAME"], os.environ["MLFLOW_TRACKING_PASSWORD"]
def ask(path, **body):
    return requests.post(os.environ["MLFLOW_TRACKING_URI"] + "/api/2.0/mlflow/" + path, json=body, auth=login).json()
found = ask("experiments/search", filter=f"name = '{sys.argv[1]}'", max_results=1).get("experiments", [])
print(json.dumps(ask("runs/search", experiment_ids=[one["experiment_id"] for one in found]).get("runs", [])))
"""


@contextmanager
def machine():
    """Gives a function that switches on a host."""
    tools = all(map(shutil.which, ["ip", "ss", "unshare", "nsenter"]))
    if not tools or os.geteuid() or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("needs root, namespaces and iproute2")
    with ExitStack() as stack:
        # Ray's sockets need a short path.
        mount = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="oz", dir="/tmp")))

        def switch_on(name, hidden=()):
            host = Host(name, mount, hidden)
            stack.callback(host.switch_off)
            return host

        yield switch_on


def add_experiment(host):
    for name in ("sleepy.py", "sleepy.yaml"):
        shutil.copy(HERE / name, host.disk)
    table = ozonelab.read_data("demo").table
    table = table[table["station"] == table["station"].iloc[0]].tail(24 * 400)
    table[["station", "time", "o3", "temperature", "wind_speed"]].rename(columns={"o3": "o3 (ug/m3)"}).to_csv(
        host.disk / "measurements.csv", index=False
    )


class Cluster:
    """A head, workers, a server and a laptop. Only the user's commands find ozonelab: Ray's processes do not."""

    def __init__(self, switch_on):
        self._switch_on, self.hosts = switch_on, []
        self.token, self.password, self.database_password = (secrets.token_hex(16) for _ in range(3))
        self.switch = switch_on("switch").make_switch()
        self.head, self.server, self.laptop = map(self._add_host, ["head", "server", "laptop"])
        self.address, self.dashboard = f"{self.head.ip}:6379", f"http://{self.head.ip}:8265"
        self.user = {
            "PYTHONPATH": f"{self.head.mount}/checkout",
            "RAY_AUTH_TOKEN": self.token,
            "MLFLOW_TRACKING_URI": f"http://{self.server.ip}:5000",
            "MLFLOW_TRACKING_USERNAME": "admin",
            "MLFLOW_TRACKING_PASSWORD": self.password,
        }
        shutil.copytree(PACKAGE, self.head.disk / "checkout/ozonelab")
        shutil.copytree(self.head.disk / "checkout", self.laptop.disk / "checkout")
        add_experiment(self.head)
        add_experiment(self.laptop)
        self._start_postgres()
        self.start_mlflow()
        self._start_ray(self.head, "head", "--num-cpus=0")
        self.workers = [self.add_worker(), self.add_worker()]
        self.wait_for_mlflow()

    def _add_host(self, name):
        host = self._switch_on(name, hidden=[PACKAGE])
        self.hosts.append(host)
        host.plug_into(self.switch, f"192.0.2.{len(self.hosts)}")
        return host

    def _start_postgres(self):
        folder = self.server.disk / "postgres"
        folder.mkdir()
        shutil.chown(folder, "postgres")
        (folder / "password").write_text(self.database_password)
        unprivileged = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
        data = f"{self.server.mount}/postgres/data"
        login = ["--username=mlflow", "--auth=scram-sha-256", "--pwfile=postgres/password"]
        self.server.check(*unprivileged, POSTGRES, "--no-sync", "--encoding=UTF8", *login, data)
        (folder / "password").unlink()
        postgres = self.server.start(*unprivileged, POSTGRES.with_name("postgres"), "-F", "-D", data, "-k", "")
        self.server.wait_for_port(5432, postgres)

    def start_mlflow(self):
        self.mlflow = self.server.start(
            *(NODE, "mlflow", self.server.ip, "--workers=1"),
            MLFLOW_AUTH_ADMIN_PASSWORD=self.password,
            MLFLOW_BACKEND_STORE_URI="postgresql+psycopg://mlflow@127.0.0.1/postgres",
            PGPASSWORD=self.database_password,
        )

    def wait_for_mlflow(self):
        self.server.wait_for_port(5000, self.mlflow)

    def _start_ray(self, host, *arguments):
        options = f"--node-ip-address={host.ip}", "--object-store-memory=100000000"
        process = host.start(NODE, *arguments, *options, RAY_AUTH_TOKEN=self.token)

        def started():
            assert process.poll() is None, process.log.read_text()
            return "Ray runtime started" in process.log.read_text()

        wait_for(started, f"Ray on {host.name}")

    def add_worker(self):
        host = self._add_host(f"worker{len(self.hosts)}")
        self._start_ray(host, "worker", self.head.ip, "--num-cpus=1")
        return host

    def start(self, host, *arguments, **environment):
        return host.start("python", "-m", "ozonelab", *arguments, **self.user | environment)

    def check(self, host, *arguments, **environment):
        return host.check("python", "-m", "ozonelab", *arguments, **self.user | environment)

    def runs(self, experiment):
        """Each run's tags and status."""
        runs = json.loads(self.laptop.check("python", "-c", REQUEST, experiment, **self.user))
        return [{tag["key"]: tag["value"] for tag in run["data"]["tags"]} | run["info"] for run in runs]
