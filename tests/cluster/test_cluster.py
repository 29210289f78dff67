"""Sweeps on a head and two workers, recorded by an MLflow server on PostgreSQL. The tests share the cluster."""

import io
import re
import time

import pandas as pd
import psutil
import pytest
from cluster.deployment import POSTGRES, Cluster, machine
from cluster.hosts import ended, wait_for

pytestmark = pytest.mark.slow
TRIALS = 12


@pytest.fixture(scope="module")
def cluster():
    if not POSTGRES:
        pytest.skip("needs PostgreSQL")
    with machine() as switch_on:
        yield Cluster(switch_on)


def results(cluster, name, **environment):
    table = pd.read_csv(io.StringIO(cluster.check(cluster.laptop, "results", name, "--csv", **environment)))
    return table.filter(regex="^(?!run_id$|.*_seconds$)")


@pytest.fixture(scope="module")
def local_results(cluster):
    cluster.check(cluster.laptop, "run", "sleepy.yaml", "--workers=2", MLFLOW_TRACKING_URI="")
    table = results(cluster, "sleepy", MLFLOW_TRACKING_URI="")
    assert len(table) == 5 and table["rmse"].notna().all()
    return table


def run_on_head(cluster, name):
    return cluster.start(cluster.head, "run", "sleepy.yaml", f"--set=name={name}", "--address", cluster.address)


def from_laptop(cluster, *arguments):
    return cluster.check(cluster.laptop, *arguments, "--address", cluster.dashboard)


def submit(cluster, name):
    return from_laptop(cluster, "submit", "sleepy.yaml", f"--set=name={name}").split()[0]


def hold(*workers):
    for worker in workers:
        (worker.disk / "held").unlink(missing_ok=True)
        (worker.disk / "hold").touch()


def wait_until_held(*workers):
    wait_for(lambda: all((worker.disk / "held").exists() for worker in workers), "trials to start")


def release(*workers):
    for worker in workers:
        (worker.disk / "hold").unlink()


def assert_succeeds(process):
    status, output = ended(process)
    assert status == 0 and not re.search("Traceback|raylet", output), output


def assert_undisturbed(cluster, name, local_results):
    """Returns the hosts on which the trials ran."""
    pd.testing.assert_frame_equal(results(cluster, name), local_results, check_exact=True)
    runs = cluster.runs(name)
    assert "RUNNING" not in {run["status"] for run in runs}
    assert sum(run["kind"] == "cell" and run["status"] == "FINISHED" for run in runs) == len(local_results)
    trials = [run for run in runs if run["kind"] == "trial"]
    assert len(trials) == len({trial["ozonelab.key"] for trial in trials}) == TRIALS
    return {trial["host"] for trial in trials}


def test_run_by_address_equals_a_local_run(cluster, local_results):
    assert all(worker.run("python", "-c", "import ozonelab.sweep")[0] for worker in cluster.workers)
    hold(*cluster.workers)
    driver = run_on_head(cluster, "joined")
    wait_until_held(*cluster.workers)
    release(*cluster.workers)
    assert_succeeds(driver)
    assert assert_undisturbed(cluster, "joined", local_results) == {worker.ip for worker in cluster.workers}


def test_a_submitted_job_can_be_stopped_and_goes_on_to_a_local_runs_results(cluster, local_results):
    hold(*cluster.workers)
    job = submit(cluster, "sent")
    wait_until_held(*cluster.workers)
    assert re.search(rf"{job}\W+sent\W+RUNNING", from_laptop(cluster, "job", "status"))
    assert from_laptop(cluster, "job", "stop", job) == "Stopped.\n"
    assert from_laptop(cluster, "job", "logs", job, "--follow").endswith("Stopped. What had finished is kept.\n")
    assert "RUNNING" not in {run["status"] for run in cluster.runs("sent")}

    hold(*cluster.workers)
    job = submit(cluster, "sent")
    wait_until_held(*cluster.workers)
    release(*cluster.workers)
    assert "trials and tests." in from_laptop(cluster, "job", "logs", job, "--follow")
    assert "SUCCEEDED" in from_laptop(cluster, "job", "status", job)
    assert assert_undisturbed(cluster, "sent", local_results) == {worker.ip for worker in cluster.workers}


SUBMIT_IN_PARTS = """
import sys, ozonelab
from ozonelab.data.keeping import load_store
from ozonelab.sweep import kept_survey
from ozonelab.sweep.runner import jobs
jobs._LARGEST_UPLOAD, load_store.LARGE_BYTES, kept_survey.LARGE_ROWS = 20_000, 0, 0
if sys.argv[1].startswith("http"):
    print(ozonelab.submit("sleepy.yaml", settings={"name": "parts", "data.end": "2099-01-01"}, address=sys.argv[1]))
else:
    ozonelab.run("sleepy.yaml", settings={"name": "spread", "data.end": "2099-01-01"}, address=sys.argv[1])
"""


def test_large_data_is_read_in_tasks_and_sent_in_parts(cluster, local_results):
    """With limits so low that the small file passes them."""
    cluster.head.check("python", "-c", SUBMIT_IN_PARTS, cluster.address, **cluster.user)
    assert_undisturbed(cluster, "spread", local_results)
    output = cluster.laptop.check("python", "-c", SUBMIT_IN_PARTS, cluster.dashboard, **cluster.user)
    assert "trials and tests." in from_laptop(
        cluster, "job", "logs", re.search(r"raysubmit_\w+", output)[0], "--follow"
    )
    assert_undisturbed(cluster, "parts", local_results)
    assert len({part.name for part in cluster.head.disk.rglob("*.part")}) > 2
    assert not [part for worker in cluster.workers for part in worker.disk.rglob("*.part")]


def test_a_node_is_lost_another_joins_and_mlflow_is_down_for_a_minute(cluster, local_results):
    """One sweep meets all three, so that their waits overlap."""
    lost, kept = cluster.workers
    hold(lost, kept)
    driver = run_on_head(cluster, "troubled")
    wait_until_held(lost, kept)
    # As in a power cut, nothing tells the other hosts.
    lost.check("ip", "link", "set", "eth0", "down")
    lost.switch_off()

    new = cluster.add_worker()
    cluster.workers = [kept, new]
    wait_for(lambda: ("trial", new.ip) in {(run["kind"], run.get("host")) for run in cluster.runs("troubled")}, "work")

    for process in psutil.Process(cluster.mlflow.pid).children(recursive=True):
        process.kill()
    release(kept)
    time.sleep(60)
    cluster.start_mlflow()
    cluster.wait_for_mlflow()

    assert_succeeds(driver)
    assert assert_undisturbed(cluster, "troubled", local_results) >= {kept.ip, new.ip}


def test_submit_warns_if_the_results_will_stay_on_the_head(cluster):
    output = cluster.check(
        cluster.laptop, "submit", "sleepy.yaml", "--address", cluster.dashboard, MLFLOW_TRACKING_URI=""
    )
    assert "the results stay on the head" in output
    from_laptop(cluster, "job", "stop", re.search(r"raysubmit_\w+", output)[0])


def test_promote_and_forecast_through_the_server(cluster):
    cluster.check(cluster.head, "run", "sleepy.yaml", "--set=name=joined", "--address", cluster.address)
    cluster.check(cluster.head, "promote", "joined", "--models=mine")
    cluster.check(cluster.laptop, "forecast", "joined", "--data=measurements.csv", "--out=forecast.csv")
    forecast = pd.read_csv(cluster.laptop.disk / "forecast.csv")
    assert list(forecast["model"]) == ["mine"] and forecast["predicted"].between(0, 400).all()


ADD_COLLEAGUE = """
import os, sys
from mlflow import MlflowClient
from mlflow.server.auth.client import AuthServiceClient
logins = AuthServiceClient(os.environ["MLFLOW_TRACKING_URI"])
if sys.argv[1] == "create":
    logins.create_user("ayse", sys.argv[2])
else:
    experiment = MlflowClient().get_experiment_by_name("team")
    logins.grant_user_permission("ayse", "experiment", experiment.experiment_id, "MANAGE")
    logins.grant_user_permission("ayse", "registered_model", "team", "MANAGE")
"""


def test_two_users_launch_compare_and_promote_at_once(cluster):
    colleague = {"MLFLOW_TRACKING_USERNAME": "ayse", "MLFLOW_TRACKING_PASSWORD": "only-for-this-test"}
    users = [(cluster.head, {}), (cluster.laptop, colleague)]
    run = "run", "sleepy.yaml", "--set=name=team", "--set=explain=none", "--workers=1"

    def at_once(*commands):
        started = [cluster.start(host, *words, **login) for (host, login), words in zip(users, commands, strict=True)]
        for process in started:
            assert_succeeds(process)

    def table(*words):
        return pd.read_csv(io.StringIO(cluster.check(cluster.laptop, *words, "--csv", **colleague)))

    cluster.check(cluster.head, *run, "--set=trials=2")
    cluster.check(cluster.head, "promote", "team", "--models=mine")
    cluster.laptop.check("python", "-c", ADD_COLLEAGUE, "create", "only-for-this-test", **cluster.user)
    first = table("results", "team")
    status, output = ended(cluster.start(cluster.laptop, *run, "--set=trials=3", **colleague))
    assert status == 2 and "no permission" in output, output
    cluster.laptop.check("python", "-c", ADD_COLLEAGUE, "grant", **cluster.user)

    # Both search the same cell, and neither can end before the other has begun.
    hold(cluster.head, cluster.laptop)
    drivers = [
        cluster.start(host, *run, f"--set=trials={trials}", **login)
        for (host, login), trials in zip(users, (4, 5), strict=True)
    ]
    wait_until_held(cluster.head, cluster.laptop)
    release(cluster.head, cluster.laptop)
    for driver in drivers:
        assert_succeeds(driver)
    launches = table("launches", "team")
    assert (launches["launch"].tolist(), sorted(launches["user"])) == ([1, 2, 3], ["admin", "admin", "ayse"])
    runs = cluster.runs("team")
    assert {run["status"] for run in runs} == {"FINISHED"}
    assert [sum(f"launch_{number}" in run for run in runs) for number in (1, 2, 3)] == [5, 5, 5]
    pd.testing.assert_frame_equal(table("results", "team", "--launch=1"), first)

    at_once(("compare", "team"), ("compare", "team", "--launch=1"))
    at_once(*[("promote", "team", "--models=mine", "--force", f"--launch={number}") for number in (2, 3)])
    assert sorted(table("versions", "team")["launch"]) == [1, 2, 3]

    cluster.check(cluster.head, *run, "--set=trials=2", "--set=seed=2")
    assert "Removed launch 4" in cluster.check(cluster.laptop, "remove", "team", "--launch=4", **colleague)
    assert table("storage", "team")["launch"].tolist() == [1, 2, 3]


def assert_refused(process, cause):
    status, output = ended(process)
    lines = [line for line in output.splitlines() if not re.match("refused: up to|Quality checks", line)]
    assert status == 2 and len(lines) == 1 and re.match(f"Error: .*{cause}", lines[0]), output


WRONG_TOKEN, WRONG_PASSWORD = {"RAY_AUTH_TOKEN": "not-the-token"}, {"MLFLOW_TRACKING_PASSWORD": "not-the-password"}


@pytest.mark.parametrize(
    ("host", "command", "port", "environment", "cause"),
    [
        ("head", "run", 6380, {}, "no Ray cluster answers"),
        ("head", "run", 8265, {}, "something else answers"),
        ("head", "run", 6379, WRONG_TOKEN, "token is missing or wrong"),
        ("head", "run", 6379, WRONG_PASSWORD, "(not authenticated|PASSWORD)"),
        ("laptop", "run", 6379, {}, "ozonelab submit"),
        ("laptop", "submit", 8266, {}, "no Ray cluster answers"),
        ("laptop", "submit", 8265, WRONG_TOKEN, "token is missing or wrong"),
        ("laptop", "submit", 8265, WRONG_PASSWORD, "(not authenticated|PASSWORD)"),
    ],
)
def test_a_mistake_is_named_in_one_line(cluster, host, command, port, environment, cause):
    address = f"{'http://' if command == 'submit' else ''}{cluster.head.ip}:{port}"
    arguments = command, "sleepy.yaml", "--set=name=refused", "--address", address
    assert_refused(cluster.start(getattr(cluster, host), *arguments, **environment), cause)


def test_other_versions_are_named(cluster):
    for host in cluster.head, cluster.laptop:
        (host.disk / "libraries/scipy-0.1.dist-info").mkdir(parents=True)
        (host.disk / "libraries/scipy-0.1.dist-info/METADATA").write_text("Name: scipy\nVersion: 0.1\n")
    arguments = "sleepy.yaml", "--set=name=refused", "--address"
    path = f"{cluster.user['PYTHONPATH']}:libraries"
    assert_refused(
        cluster.start(cluster.laptop, "submit", *arguments, cluster.dashboard, PYTHONPATH=path), "scipy .*0.1"
    )
    assert_refused(cluster.start(cluster.head, "run", *arguments, cluster.address, PYTHONPATH=path), "scipy .*0.1")

    old_ray = "import ray, runpy; ray.__version__ = '2.0.0'; runpy.run_module('ozonelab', run_name='__main__')"
    driver = cluster.head.start("python", "-c", old_ray, "run", *arguments, cluster.address, **cluster.user)
    assert_refused(driver, "Ray: 2.0.0")


def test_the_servers_ask_for_a_login(cluster):
    pages = f"{cluster.user['MLFLOW_TRACKING_URI']}/api/2.0/mlflow/experiments/search", f"{cluster.dashboard}/api/jobs/"
    ask = "import requests, sys; print(*(requests.get(page).status_code for page in sys.argv[1:]))"
    assert cluster.laptop.check("python", "-c", ask, *pages) == "401 401\n"


def test_no_secret_is_in_any_command_line_log_run_or_report(cluster):
    dump = "pg_dump", "--host=127.0.0.1", "--username=mlflow", "postgres"
    assert "ozonelab.key" in cluster.server.check(*dump, PGPASSWORD=cluster.database_password)
    files = [file for host in cluster.hosts for file in host.disk.rglob("*") if file.is_file()]
    assert {"report.html", "raylet.out", "parcel.pickle.gz"} <= {file.name for file in files}
    secrets = re.compile(f"{cluster.token}|{cluster.password}|{cluster.database_password}".encode())
    assert [file for file in files if secrets.search(file.read_bytes())] == []
    assert not secrets.search(str([process.info for process in psutil.process_iter(["cmdline"])]).encode())
