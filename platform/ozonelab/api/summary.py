"""The end of a launch: its results, its report and its record."""

import hashlib
import math
import platform
import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pandas as pd
import pyarrow.parquet as pq

from ozonelab.api import own_code
from ozonelab.data.export import to_csv_text
from ozonelab.data.store import StationEntry
from ozonelab.errors import some
from ozonelab.evaluation.launch import CELL, Details, LaunchResults
from ozonelab.evaluation.leaderboard import run_ids_by_station, scored
from ozonelab.evaluation.losses import LOSSES
from ozonelab.spec.values import spell, spell_period
from ozonelab.spec.yaml_text import parse_yaml, to_yaml
from ozonelab.spread import Spread
from ozonelab.sweep.explaining import cells_to_explain, explanation_note
from ozonelab.sweep.keys import key, versions
from ozonelab.sweep.plan import Plan
from ozonelab.sweep.results import results_table, with_methods
from ozonelab.sweep.sweep import skipped_key
from ozonelab.threads import in_threads
from ozonelab.tracking.experiment_runs import ExperimentRuns
from ozonelab.tracking.launch_recorder import NewLaunch, launches_so_far, record_launch
from ozonelab.tracking.launches import StoredLaunch, cell_json, describe_source
from ozonelab.tracking.provenance import Provenance, dotted
from ozonelab.tracking.recorder import read_explanation
from ozonelab.tracking.store import FORMAT, Store

if TYPE_CHECKING:
    from ozonelab.evaluation.comparison import Comparison

_FEWEST_CELLS_FOR_TASKS = 100
_DESCRIBED_STATIONS = 100
_DETAILS_OF_EVERY_CELL = ("strategy", "transform", "pretrained", "inputs")
_PERIODS_NAMED = 8
_REPORTING_CODE = ["evaluation/**/*.py", "report/**/*.py", "report/assets/page.*", "pipeline/network.py"]
_REPORTING_CODE += ["sweep/results.py", "api/summary.py", "api/station_files.py"]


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


def summarise(plan: Plan, runs: ExperimentRuns, command: str, spread: Spread = map) -> tuple[StoredLaunch, bool]:
    """The launch that holds these results, and whether it is new. If the latest holds them, nothing is added."""
    experiment, observations = plan.experiment, plan.observations
    # Defaults may change between releases, so those that shape results are written out.
    spelled_out = experiment.model_dump(
        mode="json", include={"quality", "task", "split", "preprocessing", "tuning", "seed"}
    )
    settings = to_yaml(experiment.model_dump(mode="json", exclude_unset=True) | spelled_out)
    provenance = _provenance(plan, settings)
    cells = sorted((run.run_id, run.failed_trials) for run in runs.current.values())
    made_from = provenance.settings, provenance.data, cells, observations.warnings, caveats(plan)
    launch_key = key(made_from, _reporting_code())[:12]
    earlier = launches_so_far(runs, experiment.name)
    if earlier and earlier[-1].key == launch_key and not earlier[-1].deleted:
        return earlier[-1], False

    from ozonelab.report.finding import headlines

    results = results_table(plan, runs.current)
    contents = _contents(plan, runs.store, results, settings, command)
    with tempfile.TemporaryDirectory() as folder:
        daily = Path(folder, "daily.parquet")
        comparison = _compare(plan, runs.store, contents, daily, spread)
        files = _files(plan, contents, comparison) | ({"daily.parquet": daily} if daily.exists() else {})
        provenance = replace(provenance, finding=headlines(contents, comparison))
        cell_runs, board = _with_skipped_runs(plan, runs, results), comparison.leaderboard
        new = NewLaunch(launch_key, command, experiment.tuning.metric, provenance, cell_runs, board, files)
        return record_launch(runs, experiment.name, new), True


def _files(plan: Plan, contents: LaunchResults, comparison: "Comparison") -> dict[str, str | bytes | Path]:
    from ozonelab.report.page import render

    files: dict[str, str | bytes | Path] = {
        "experiment.yaml": contents.settings,
        "report.html": render(contents, comparison),
        "set_aside.csv": to_csv_text(contents.set_aside),
        "set_aside_periods.csv": to_csv_text(contents.set_aside_periods),
        own_code.FILE: own_code.dump_own_code(plan),
    }
    results = with_methods(contents.results, contents.details)
    # Parquet keeps these, and users find them on the table that `results` returns.
    results.attrs = {
        "unit": contents.unit,
        "simulated": contents.simulated,
        "metric": contents.metric,
        "caveats": caveats(plan),
    }
    for name, table in ("results", results), ("leaderboard", comparison.leaderboard):
        files |= {f"{name}.parquet": table.to_parquet(index=False), f"{name}.csv": to_csv_text(table)}
    return files


def _reporting_code() -> str:
    """A fingerprint of what makes a launch's files from its cells. Parsing it, as for a trial, would take a second."""
    root = Path(__file__).parents[1]
    files = sorted(file for pattern in _REPORTING_CODE for file in root.glob(pattern))
    return hashlib.sha256("".join(file.read_text(encoding="utf-8") for file in files).encode()).hexdigest()


def _with_skipped_runs(plan: Plan, runs: ExperimentRuns, results: pd.DataFrame) -> pd.DataFrame:
    """A cell that the plan skips has no run in the results, but it has one for the UI to show."""
    run_of = {skip[:3]: runs.current[skipped_key(skip), skip[0]].run_id for skip in plan.skipped}
    names = results[CELL].itertuples(index=False, name=None)
    return results.assign(run_id=[run_of.get(cell, run) for cell, run in zip(names, results["run_id"], strict=True)])


def _provenance(plan: Plan, settings: str) -> Provenance:
    observations = plan.observations
    entries = {station: observations.index[station] for station in sorted(plan.stations)}
    data = {
        station: f"{_span([entry])}, {entry.rows:,} rows, fingerprint {entry.fingerprint}"
        for station, entry in entries.items()
    }
    return Provenance(
        format=FORMAT,
        settings=dotted(parse_yaml(settings, "the experiment")),
        data=data,
        code={cell.model: cell.code[:8] for cell in plan.cells},
        versions={"Python": platform.python_version()} | versions(),
        source=f"{describe_source(plan.experiment.data.source, len(plan.stations))}, {_span(entries.values())}",
        unit=observations.unit,
        standard=plan.experiment.standard,
    )


def _span(entries: Collection[StationEntry]) -> str:
    return f"{min(entry.first for entry in entries):%Y-%m-%d} to {max(entry.last for entry in entries):%Y-%m-%d}"


def _set_aside(plan: Plan) -> pd.DataFrame:
    checked = plan.observations.counts
    rows = [*plan.observations.set_aside, *checked.itertuples(index=False, name=None)]
    table = pd.DataFrame(rows, columns=checked.columns)
    return table[table["station"].isin(plan.stations)].reset_index(drop=True)


def _set_aside_periods(plan: Plan) -> pd.DataFrame:
    periods = plan.observations.periods
    return periods[periods["station"].isin(plan.stations)]


def _compare(plan: Plan, store: Store, launch: LaunchResults, daily: Path, spread: Spread) -> "Comparison":
    """Also writes the daily table, if the cells have one."""
    from ozonelab.api.station_files import DAILY_SCHEMA, StationFiles, read_stations
    from ozonelab.evaluation.comparison import Comparer

    run_ids, comparer = run_ids_by_station(launch.results), Comparer(launch)
    in_tasks = sum(map(len, run_ids.values())) >= _FEWEST_CELLS_FOR_TASKS and spread is not map

    def read(station: str) -> StationFiles:
        predictions, days = (
            {pair: store.read(run_id, name) for pair, run_id in run_ids[station].items()}
            for name in ("predictions.parquet", "daily.parquet")
        )
        return StationFiles(station, plan.network.part([station]) if in_tasks else plan.network, predictions, days)

    files = in_threads(read, run_ids, store.threads)
    with pq.ParquetWriter(daily, DAILY_SCHEMA, compression="zstd", use_dictionary=[*CELL, "category"]) as writer:
        read_stations(files, comparer, plan.goal, writer.write_table, spread if in_tasks else map)
    if not pq.read_metadata(daily).num_rows:
        daily.unlink()
    return comparer.comparison()


def _details(store: Store, run_id: str, whole: bool) -> Details:
    wanted = Details.__annotations__ if whole else _DETAILS_OF_EVERY_CELL
    return cast(Details, {name: value for name, value in cell_json(store, run_id, "details").items() if name in wanted})


def _contents(plan: Plan, store: Store, results: pd.DataFrame, settings: str, command: str) -> LaunchResults:
    experiment, observations, cells = plan.experiment, plan.observations, scored(results)
    run_of = dict(zip(cells[CELL].itertuples(index=False, name=None), cells["run_id"], strict=True))
    stations = cells["station"].unique()
    sample = list(stations[:: math.ceil(len(stations) / _DESCRIBED_STATIONS) or 1])
    described = set(sample)
    trials = [
        dict(zip(CELL, names, strict=True))
        | {
            "status": one["status"],
            "value": one.get(f"val_{cell.search.metric}"),
            "params": {name: one["params"][name] for name in cell.search.space},
        }
        for cell in plan.cells
        if cell.search.space and not described.isdisjoint(cell.stations)
        if (names := (cell.stations[0], cell.model, cell.feature_set)) in run_of
        for one in cell_json(store, run_of[names], "trials")
    ]
    explained = [
        (station, cell.model, cell.feature_set) for cell in cells_to_explain(plan, results) for station in cell.stations
    ]
    explanations = {
        names: found for names in explained if names in run_of and (found := read_explanation(store, run_of[names]))
    }
    details = in_threads(lambda names: _details(store, run_of[names], names[0] in described), run_of, store.threads)
    return LaunchResults(
        name=experiment.name,
        description=experiment.description,
        command=command,
        settings=settings,
        results=results,
        step=pd.Timedelta(plan.network.step),
        unit=observations.unit,
        target=plan.task.target,
        metric=experiment.tuning.metric,
        standard=experiment.standard,
        simulated=observations.simulated,
        caveats=[*caveats(plan), *observations.warnings],
        method=_method(plan),
        trials=pd.DataFrame(trials),
        details=dict(zip(run_of, details, strict=True)),
        described=sample if len(sample) < len(stations) else None,
        set_aside=_set_aside(plan),
        set_aside_periods=_set_aside_periods(plan),
        intervals=experiment.intervals,
        explanations=explanations,
        explanation_note=explanation_note(plan, results) or "",
    )


def _method(plan: Plan) -> dict[str, str]:
    experiment, split = plan.experiment, plan.experiment.split
    refit = f"every {spell(split.refit_every)}" if split.refit_every else "once"
    folds = " or ".join(sorted({str(cell.split.folds) for cell in plan.cells}))
    return {
        "Split": f"{split.method}; test {spell_period(split.test)}; {folds} validation fold(s); fitted {refit}",
        "Training period": _periods({station: one.training for station, one in plan.periods.items()}),
        "Validation period": _periods({station: one.validation for station, one in plan.periods.items()}),
        "Test period": _periods({station: one.test for station, one in plan.periods.items()}),
        "Tuning": f"{experiment.tuning.sampler}, on validation {LOSSES[experiment.tuning.metric].title}",
        "Intervals": f"{experiment.intervals:.0%}, from validation errors, adjusted by the errors known at each origin",
        "Data": " ".join(plan.observations.credits or plan.observations.formats),
        "Data fingerprint": key(sorted({cell.data for cell in plan.cells})),
        "Code fingerprint": key(sorted({cell.code for cell in plan.cells})),
        "Versions": ", ".join(
            f"{name} {version}" for name, version in ({"Python": platform.python_version()} | versions()).items()
        ),
    }


def _periods(by_station: dict[str, tuple[str, str]]) -> str:
    """The dates, and where they differ, the stations that have them."""
    stations: dict[str, list[str]] = {}
    for station, (first, last) in by_station.items():
        stations.setdefault(f"{first} to {last}", []).append(station)
    if len(stations) == 1:
        return next(iter(stations))
    named = list(stations.items())
    if len(named) > _PERIODS_NAMED:
        named = sorted(named, key=lambda entry: -len(entry[1]))[:_PERIODS_NAMED]
    texts = [f"{period} at {some(names)}" for period, names in named]
    if others := len(by_station) - sum(len(names) for _, names in named):
        texts.append(f"other dates at {others:,} more")
    return "; ".join(texts)
