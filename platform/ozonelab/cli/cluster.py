"""The commands that send an experiment to a cluster and follow it."""

import sys
from argparse import Namespace

import ozonelab
from ozonelab.cli import output
from ozonelab.cli.options import SELECTION, Commands, add, add_group, selection


def register(top: Commands) -> None:
    submit_parser = add(top, "submit", submit, "send an experiment to a Ray cluster as a job", *SELECTION)
    submit_parser.add_argument("--wait", action="store_true", help="follow the job's log until it ends")
    jobs = add_group(top, "job", "follow or stop a submitted job")
    status = add(jobs, "status", job_status, "show a job's state, or every job's")
    status.add_argument("job", nargs="?", metavar="JOB", help="the id that submit printed")
    logs = add(jobs, "logs", job_logs, "print a job's log")
    logs.add_argument("--follow", action="store_true", help="keep printing until the job ends")
    stop = add(jobs, "stop", stop_job, "stop a job; what it finished is kept")
    for child in logs, stop:
        child.add_argument("job", metavar="JOB", help="the id that submit printed")
    for child in submit_parser, status, logs, stop:
        child.add_argument(
            "--address", metavar="URL", help="the cluster's dashboard, such as http://head:8265 (default: RAY_ADDRESS)"
        )


def submit(options: Namespace) -> int:
    options.job = ozonelab.submit(options.name, **selection(options), address=options.address)
    print(options.job, flush=True)
    if options.wait:
        options.follow = True
        job_logs(options)
        return int(ozonelab.job_status(options.job, options.address)["status"].item() != "SUCCEEDED")
    print(f"Follow it with: {output.PROGRAM} job logs {options.job} --follow", file=sys.stderr)
    return 0


def job_status(options: Namespace) -> None:
    output.table(ozonelab.job_status(options.job, options.address))


def job_logs(options: Namespace) -> None:
    for text in ozonelab.job_logs(options.job, options.address, follow=options.follow):
        print(text, end="", flush=True)


def stop_job(options: Namespace) -> None:
    print("Stopped." if ozonelab.stop_job(options.job, options.address) else "The job had ended already.")
