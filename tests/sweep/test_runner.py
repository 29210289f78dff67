"""The pool on a Ray with pretend GPUs, the private Ray's folder, and the private names of Ray that we rely on."""

import inspect
import os
import signal
import subprocess
import sys

import pytest

from ozonelab.errors import ClusterError
from ozonelab.sweep.job import Job
from ozonelab.sweep.runner import connection, internals
from ozonelab.sweep.runner.scratch import scratch_folder
from ozonelab.sweep.time_limit import restart_time_limit, time_limit


def test_ray_still_has_the_private_names_that_we_use():
    from ray._private import node, services, worker
    from ray.job_submission import JobSubmissionClient

    assert {"_upload_package_if_needed", "_package_exists"} <= set(dir(JobSubmissionClient))
    assert "ENABLE_RAY_CLUSTER" in inspect.getsource(services)
    for name in internals.SPARED_PROCESSES:
        assert f"self.{name}(" in inspect.getsource(node.Node)
    assert "target=listen_error_messages" in inspect.getsource(worker)
    assert isinstance(internals.node_runs_here(), bool)
    internals.forget_token()


def test_a_killed_drivers_folder_is_removed_and_a_live_ones_is_not(tmp_path):
    code = (
        "import pathlib, sys; from ozonelab.sweep.runner.scratch import scratch_folder\n"
        "with scratch_folder(pathlib.Path(sys.argv[1])) as folder: print(folder.name, flush=True); input()"
    )
    (tmp_path / "ozonelab-notes").mkdir()
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], stdin=-1, stdout=-1, text=True) as driver:
        theirs = tmp_path / driver.stdout.readline().strip()
        with scratch_folder(tmp_path):
            assert theirs.exists()
        driver.kill()
    with scratch_folder(tmp_path):
        assert not theirs.exists()
    assert [path.name for path in tmp_path.iterdir()] == ["ozonelab-notes"]


def test_each_step_of_a_job_has_the_whole_time_limit():
    with time_limit(1000):
        signal.setitimer(signal.ITIMER_REAL, 500)
        restart_time_limit()
        assert signal.getitimer(signal.ITIMER_REAL)[0] > 500
    restart_time_limit()
    assert signal.getitimer(signal.ITIMER_REAL)[0] == 0


@pytest.mark.slow
def test_reservations_hold_and_one_that_cannot_is_refused_or_named(monkeypatch):
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 2}')
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def job(gpus, cpus=1):
        return Job(
            lambda _: (os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"]), 0, (), print, int, cpus, 0.1, gpus, True
        )

    def results(pool):
        ended = []
        while len(pool):
            ended += pool.finished(1)
        return [outcome.value for _, outcome in ended]

    with connection.connected(None, 2) as can_grow:
        from ozonelab.sweep.runner.pool import Pool

        pool = Pool(lambda _: int, 60, can_grow)
        pool.submit(job(0))
        ((on_cpu, visible),) = results(pool)
        assert visible == ""
        for gpus in 1, None, 1:
            pool.submit(job(gpus))
        processes, devices = zip(*results(pool), strict=True)
        assert len({on_cpu, *processes}) == 4
        assert set(devices) <= {"0", "1"}
        with pytest.raises(ClusterError, match="asks for gpus: 3, and this machine has 2"):
            pool.check_gpus("lstm", 3)

        # Sent while no node had joined, so that it could not be cut to a node's size.
        with monkeypatch.context() as patch:
            patch.setattr(Pool, "nodes", [])
            pool.submit(job(0, cpus=64))
            assert pool.waiting_for == "a worker to join"
        assert results(pool)[0][1] == ""

        with Pool(lambda _: int, 60, can_grow=True) as growing:
            growing.check_gpus("lstm", 3)
            growing.submit(job(3))
            assert "gpus: 3" in growing.waiting_for
