"""Running an experiment."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ozonelab.api.finished import Finished, file_stem
from ozonelab.api.observations import Data, Settings, sources, store_for
from ozonelab.api.progress import Reporter
from ozonelab.data.export import write_page
from ozonelab.home import home
from ozonelab.spec.loading import load_experiment
from ozonelab.spec.yaml_text import to_inline_yaml
from ozonelab.spread import Spread
from ozonelab.standards.limits import standard
from ozonelab.sweep.plan import Plan, resolve_models
from ozonelab.sweep.runner.connection import cluster_address
from ozonelab.sweep.runner.workers import Workers

Names = Sequence[str] | str
ExperimentSource = str | Path | Mapping[str, Any]
"""A shipped experiment's name, a file, or what such a file holds."""
_MANY_STATIONS = 300
"""For the report of fewer, Ray is not worth starting."""


def dry_run(
    experiment: ExperimentSource,
    data: Data = None,
    *,
    stations: Names = (),
    models: Names = (),
    settings: Settings = None,
) -> pd.DataFrame:
    """The cells that `run` would run, with their numbers of trials."""
    with Workers() as pool:
        return prepare(experiment, data, stations, models, settings, pool.map).table()


def run(
    experiment: ExperimentSource,
    data: Data = None,
    *,
    stations: Names = (),
    models: Names = (),
    settings: Settings = None,
    address: str | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> Finished:
    """Run what the experiment still lacks, record it in MLflow and write its report.

    `settings` maps dotted keys of the experiment file to values. `address` joins a Ray cluster. Without one, a private
    Ray runs `workers` trials at a time, by default one per core.
    """
    with Workers(cluster_address(address), workers, quiet) as pool:
        plan = prepare(experiment, data, stations, models, settings, pool.map, keep=True)
        return launch(plan, launch_command(experiment, data, stations, models, settings), pool, quiet)


def launch(plan: Plan, command: str, workers: Workers, quiet: bool = False) -> Finished:
    # MLflow takes a while to import, which a mistake should not have to wait for.
    from ozonelab.api.summary import summarise
    from ozonelab.sweep.sweep import sweep
    from ozonelab.tracking.experiment_runs import open_experiment
    from ozonelab.tracking.store import Store, plain_errors, without_login

    name = plan.experiment.name
    with plain_errors(), Reporter(name, quiet) as reporter:
        for warning in plan.observations.warnings:
            reporter.say(f"Warning: {warning}")
        set_aside = plan.observations.counts
        counts = set_aside[set_aside["station"].isin(plan.stations)].groupby(["variable", "reason"])["count"].sum()
        if counts.sum():
            variable, reason = counts.idxmax()
            reporter.say(
                f"Quality checks set aside {counts.sum():,} values, {counts.max():,} of them {variable} ({reason}). "
                "`ozonelab data show` lists them."
            )
        store = Store(create=True)
        with open_experiment(store, name, plan.experiment.description, reporter.say) as runs:
            sweep(plan, runs, workers, reporter)
            reporter.stage("writing the report")
            in_tasks = workers.is_running or len(plan.stations) > _MANY_STATIONS
            stored, is_new = summarise(plan, runs, command, workers.map if in_tasks else map)
            page = stored.read("report.html")
            (home() / "reports").mkdir(exist_ok=True)
            report = write_page(page, home() / "reports" / f"{file_stem(name)}.html")
        root = without_login(store.uri).rstrip("/") if store.is_http else "http://127.0.0.1:5000"
        return Finished(
            name=name,
            results=stored.table("results"),
            leaderboard=stored.table("leaderboard"),
            report=report,
            link=f"{root}/{stored.link}",
            computed=reporter.computed,
            launch=stored.number,
            is_new=is_new,
            finding=stored.provenance.finding,
            page=page,
        )


def prepare(
    name: ExperimentSource,
    data: Data,
    stations: Names,
    models: Names,
    settings: Settings,
    spread: Spread = map,
    keep: bool = False,
) -> Plan:
    chosen = dict(settings or {})
    if stations:
        chosen["stations"] = stations
    if given := sources(data):
        # A DataFrame cannot be named, and part of the data must not pass for all of it.
        chosen["data.source"] = (
            [] if any(isinstance(one, pd.DataFrame) for one in given) else [str(one) for one in given]
        )
    experiment = load_experiment(name, chosen, models)
    standard(experiment.standard, "ppb")
    return Plan(experiment, resolve_models(experiment), store_for(experiment, data, spread, keep), spread)


def launch_command(name: ExperimentSource, data: Data, stations: Names, models: Names, settings: Settings) -> str:
    """The command that repeats the launch. Capitals stand for what only Python can give."""

    def each(names: Names) -> list[str]:
        given = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        return [one if isinstance(one, str) else "MODEL" for one in given]

    options = {
        "--data": ["DATAFRAME" if isinstance(source, pd.DataFrame) else str(source) for source in sources(data)],
        "--stations": each(stations),
        "--models": each(models),
        "--set": [f"{key}={to_inline_yaml(value)}" for key, value in (settings or {}).items()],
    }
    return shlex.join(
        [
            "ozonelab",
            "run",
            "EXPERIMENT.yaml" if isinstance(name, Mapping) else str(name),
            *(word for option, values in options.items() for value in values for word in (option, value)),
        ]
    )
