"""Hosts on one machine. Each has its own network, processes and disk, and none has a route to anywhere else."""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import psutil

PATIENCE = 400
UNSHARE = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc"]


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(1)
    return found


class Host:
    """Sees its own `disk` at the path `mount`, and nothing in the `hidden` folders."""

    def __init__(self, name, mount, hidden=()):
        self.name, self.mount, self.disk, self.ip = name, mount, mount / name, "127.0.0.1"
        (self.disk / "home").mkdir(parents=True)
        self.environment = {name: value for name, value in os.environ.items() if name.startswith(("OPENBLAS", "OMP"))}
        self.environment |= {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": f"{mount}/home",
            "TMPDIR": str(mount),
        }
        self._started = []
        steps = [
            ["ip", "link", "set", "lo", "up"],
            ["hostname", name],
            *(["mount", "-t", "tmpfs", "none", str(folder)] for folder in hidden),
            ["mount", "--bind", str(self.disk), str(mount)],
            ["echo", "ready"],
            ["cat"],
        ]
        # The first process ends with its input, and takes all the host's processes with it, even if pytest is killed.
        self._power = subprocess.Popen(
            [*UNSHARE, "bash", "-c", " && ".join(map(shlex.join, steps)) + "; exit"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._power.stdout.readline() == b"ready\n"
        self.pid = psutil.Process(self._power.pid).children()[0].pid

    def make_switch(self):
        self.check("ip", "link", "add", "bridge0", "up", "type", "bridge")
        return self

    def plug_into(self, switch, ip):
        self.ip = ip
        switch.check("ip", "link", "add", self.name, "type", "veth", "peer", "eth0", "netns", self.pid, network=True)
        switch.check("ip", "link", "set", self.name, "master", "bridge0", "up")
        self.check("ip", "address", "add", f"{ip}/24", "dev", "eth0")
        self.check("ip", "link", "set", "eth0", "up")

    def start(self, *command, network=False, **environment):
        """Its output goes to the file `log`. With `network`, it enters only the host's network."""
        log = self.disk / f"{len(self._started)}.log"
        spaces = ["--net"] if network else ["--net", "--uts", "--pid", "--mount", "env", "-C", self.mount]
        with log.open("w") as output:
            process = subprocess.Popen(
                list(map(str, ["nsenter", "--target", self.pid, *spaces, *command])),
                env=self.environment | environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        process.log = log
        self._started.append(process)
        return process

    def run(self, *command, **options):
        return ended(self.start(*command, **options))

    def check(self, *command, **options):
        status, output = self.run(*command, **options)
        assert status == 0, output
        return output

    def wait_for_port(self, port, process):
        def listening():
            assert process.poll() is None, process.log.read_text()
            return self.check("ss", "-Hlnt", f"sport = {port}")

        wait_for(listening, f"port {port} of {self.name}")

    def switch_off(self):
        self._power.communicate()
        for process in self._started:
            process.wait()


def ended(process):
    return process.wait(PATIENCE), process.log.read_text()
