"""The end of a launch: its results, its report and its summary run."""

import platform
import re
from collections import Counter
from pathlib import Path

import pandas as pd

from ozonelab.data.export import to_csv_text
from ozonelab.evaluation.launch import CELL, Launch
from ozonelab.evaluation.leaderboard import scored
from ozonelab.home import home
from ozonelab.spec.values import spell, spell_period
from ozonelab.spec.yaml_text import to_yaml
from ozonelab.sweep.keys import key, module_key, versions
from ozonelab.sweep.plan import Plan
from ozonelab.sweep.results import results_table
from ozonelab.tracking.experiment_runs import ExperimentRuns
from ozonelab.tracking.launches import FILES, cell_json, cell_predictions, find_launch, mark_cells, record_launch
from ozonelab.tracking.store import Store, without_login


def caveats(plan: Plan) -> list[str]:
    split, notes = plan.experiment.split, sorted(plan.notes)
    if split.shuffles_test:
        return [
            "Rows were shuffled, so models trained on the neighbours in time of the rows that score them. "
            "That flatters them.",
            *notes,
        ]
    if split.method != "time":
        return [
            f"Validation is {split.method}, so its fits also saw later rows of the training period. "
            "The test follows time.",
            *notes,
        ]
    return notes


def summarise(plan: Plan, runs: ExperimentRuns, command: str) -> tuple[pd.DataFrame, pd.DataFrame, Path, str]:
    """The results and leaderboard, the report's file, and the link to its runs."""
    store, experiment = runs.store, plan.experiment
    results = results_table(plan, runs.current)
    results.attrs = {
        "unit": plan.observations.unit,
        "simulated": plan.observations.simulated,
        "metric": experiment.tuning.metric,
        "caveats": caveats(plan),
    }
    # Defaults may change between releases, so those that shape results are written out.
    spelled_out = experiment.model_dump(
        mode="json", include={"quality", "task", "split", "preprocessing", "tuning", "seed"}
    )
    settings = to_yaml(experiment.model_dump(mode="json", exclude_unset=True) | spelled_out)
    content = (
        results["run_id"].dropna().tolist(),
        [cell.search_key for cell in plan.cells],
        plan.skipped,
        plan.observations.warnings,
        results.attrs,
    )
    launch_key = key(settings, command, content, module_key(__name__))[:12]
    previous = find_launch(store, runs.experiment_id)
    files: dict[str, str | bytes]
    if previous and previous.key == launch_key and not results["failed_trials"].any():
        files, leaderboard = {name: previous.read(name) for name in FILES}, previous.table("leaderboard")
    else:
        from ozonelab.evaluation.comparison import compare
        from ozonelab.report.page import render

        mark_cells(store, results, launch_key)
        contents = _contents(plan, store, results, settings, command)
        comparison = compare(contents)
        leaderboard = comparison.leaderboard
        files = {"experiment.yaml": settings, "report.html": render(contents, comparison).encode()}
        for name, table in ("results", results), ("leaderboard", leaderboard):
            files |= {f"{name}.parquet": table.to_parquet(index=False), f"{name}.csv": to_csv_text(table)}
    set_aside = _set_aside(plan)
    files["set_aside.csv"] = to_csv_text(set_aside)
    counts = {"cells": len(results), "values_set_aside": float(set_aside["count"].sum())}
    tags = {
        "metric": experiment.tuning.metric,
        "command": command,
        "simulated": str(plan.observations.simulated).lower(),
    }
    launch = record_launch(runs, launch_key, tags, counts, files)

    report = home() / "reports" / (re.sub(r"[^\w-]", "_", experiment.name) + ".html")
    report.parent.mkdir(parents=True, exist_ok=True)
    report.write_bytes(launch.read("report.html"))
    root = without_login(store.uri).rstrip("/") if store.is_http else "http://127.0.0.1:5000"
    return results, leaderboard, report, f"{root}/{launch.link}"


def _set_aside(plan: Plan) -> pd.DataFrame:
    checked = plan.network.set_aside
    rows = [*plan.observations.set_aside, *checked.itertuples(index=False, name=None)]
    return pd.DataFrame([row for row in rows if row[0] in plan.stations], columns=checked.columns)


def _contents(plan: Plan, store: Store, results: pd.DataFrame, settings: str, command: str) -> Launch:
    experiment, observations, cells = plan.experiment, plan.observations, scored(results)
    run_of = dict(zip(cells[CELL].itertuples(index=False, name=None), cells["run_id"], strict=True))
    trials = [
        dict(zip(CELL, names, strict=True))
        | {
            "status": one["status"],
            "value": one[f"val_{cell.search.metric}"],
            "params": {name: one["params"][name] for name in cell.search.space},
        }
        for cell in plan.cells
        if cell.search.space and (names := (cell.stations[0], cell.model, cell.feature_set)) in run_of
        for one in cell_json(store, run_of[names], "trials")
    ]

    def predictions(station: str) -> pd.DataFrame:
        own = cells[cells["station"] == station]
        kinds = {name: pd.CategoricalDtype(own[name].unique()) for name in CELL}
        return pd.concat([table.astype(kinds) for table in cell_predictions(store, own)], ignore_index=True)

    return Launch(
        name=experiment.name,
        description=experiment.description,
        command=command,
        settings=settings,
        results=results,
        predictions=predictions,
        step=pd.Timedelta(plan.network.step),
        unit=observations.unit,
        target=experiment.task.target,
        metric=experiment.tuning.metric,
        standard=experiment.standard,
        simulated=observations.simulated,
        caveats=[*caveats(plan), *observations.warnings],
        method=_method(plan),
        trials=pd.DataFrame(trials),
        details={names: cell_json(store, run_id, "details") for names, run_id in run_of.items()},
        observations=plan.network.checked(plan.stations),
        set_aside=_set_aside(plan),
    )


def _method(plan: Plan) -> dict[str, str]:
    experiment, split = plan.experiment, plan.experiment.split
    periods = Counter(plan.test_periods.values())
    (first, last), _ = periods.most_common(1)[0]
    refit = f"every {spell(split.refit_every)}" if split.refit_every else "once"
    return {
        "Split": f"{split.method}; test {spell_period(split.test)}; {split.folds} validation fold(s); fitted {refit}",
        "Test period": f"{first} to {last}" + (", or another at some stations" if len(periods) > 1 else ""),
        "Tuning": f"{experiment.tuning.sampler}, on validation {experiment.tuning.metric.upper()}",
        "Intervals": f"{experiment.intervals:.0%}, conformal, calibrated on validation data",
        "Data": " ".join(plan.observations.credits or plan.observations.formats),
        "Data fingerprint": key(sorted({cell.data for cell in plan.cells})),
        "Code fingerprint": key(sorted({cell.code for cell in plan.cells})),
        "Versions": ", ".join(
            f"{name} {version}" for name, version in ({"Python": platform.python_version()} | versions()).items()
        ),
    }
