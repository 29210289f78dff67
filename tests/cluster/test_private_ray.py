"""The Ray that `run` starts by itself, on a host where nothing has prepared the way for it."""

import re
import shutil
from pathlib import Path

import psutil
import pytest
from cluster.deployment import add_experiment, machine
from cluster.hosts import ended

pytestmark = pytest.mark.slow
TWO_RUNS = """
import ozonelab
for seed in 1, 2:
    assert ozonelab.run("sleepy.yaml", settings={"seed": seed, "trials": 2}, workers=1, quiet=True).ok
"""


def test_it_keeps_to_loopback_and_leaves_nothing_behind():
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    with machine() as switch_on:
        switch, host = switch_on("switch").make_switch(), switch_on("alone")
        host.plug_into(switch, "192.0.2.1")
        add_experiment(host)
        trace = "strace", "--follow-forks", "--seccomp-bpf", "--trace=bind,connect,sendto,execve", "--output=calls"
        assert ended(host.start(*trace, "python", "-c", TWO_RUNS)) == (0, "")

        calls = (host.disk / "calls").read_text()
        assert set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(?:::ffff:)?([^"]+)"', calls)) <= {
            "127.0.0.1",
            "::1",
        }
        folders = set(re.findall(r'sun_path="(/tmp/ozonelab-\w+)/', calls))
        assert len(folders) == 2 and not any(Path(folder).exists() for folder in folders)
        assert list((host.disk / "home").iterdir()) == []
        assert [process.name() for process in psutil.Process(host.pid).children(recursive=True)] == ["cat"]
