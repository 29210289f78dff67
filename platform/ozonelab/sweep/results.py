"""Cells' runs as the results table, with skill against the fair baseline."""

import json
from collections.abc import Iterable, Mapping

import pandas as pd

from ozonelab.evaluation.launch import BASELINE, CELL, SCORED
from ozonelab.evaluation.metrics import METRICS, skill
from ozonelab.sweep.plan import Plan
from ozonelab.tracking.recorder import CellRun

_SCORES = ["n", *METRICS, "coverage", "width"]
_COLUMNS = [
    *CELL,
    "status",
    *_SCORES,
    "baseline",
    "skill",
    "j2",
    *(f"val_{name}" for name in _SCORES),
    "fit_seconds",
    "predict_seconds",
]
_LAST = ["unit", "simulated", "split", "perfect_forecast", "params", "failed_trials", "reason", "run_id"]


def results_table(plan: Plan, runs: Mapping[tuple[str, str], CellRun]) -> pd.DataFrame:
    """`runs` holds each cell's run by the cell's key and the station."""
    metric = plan.experiment.tuning.metric
    rows: dict[str, list[dict]] = {station: [] for station in plan.stations}
    for cell in plan.cells:
        for station in cell.stations:
            run = runs[cell.key, station]
            tuned = {name: run.params[name] for name in cell.search.space if name in run.params}
            rows[station].append(
                dict(zip(CELL, (station, cell.model, cell.feature_set), strict=True))
                | {"status": run.status, "reason": run.reason, "failed_trials": run.failed_trials, "run_id": run.run_id}
                | {"params": json.dumps(run.params, sort_keys=True), "reads_ozone": cell.recipe.reads_ozone}
                | {"perfect_forecast": cell.perfect_forecast}
                | run.metrics
                | {
                    name if name not in _COLUMNS + _LAST else f"param_{name}": _plain(value)
                    for name, value in tuned.items()
                }
            )
    for station, model, feature_set, reason in plan.skipped:
        rows[station].append(
            dict(zip(CELL, (station, model, feature_set), strict=True))
            | {"status": "skipped", "reason": reason, "perfect_forecast": False}
        )
    for cells in rows.values():
        _add_skill([row for row in cells if row["status"] in SCORED], metric)
    order = {pair: position for position, pair in enumerate(plan.pairs())}
    table = pd.DataFrame(
        row for cells in rows.values() for row in sorted(cells, key=lambda row: order[row["model"], row["feature_set"]])
    )
    table = table.assign(
        unit=plan.observations.unit or "", simulated=plan.observations.simulated, split=plan.experiment.split.method
    )
    table = table.reindex(
        columns=list(dict.fromkeys([*_COLUMNS, *sorted(set(table) - {"reads_ozone", *_LAST}), *_LAST]))
    )
    mixed = [name for name, kind in table.dtypes.items() if kind == "object"]
    return table.astype(dict.fromkeys(["n", "val_n", "failed_trials"], "Int64") | dict.fromkeys(mixed, "str"))


def _plain(value: object) -> object:
    return json.dumps(value) if isinstance(value, list | dict) else value


def _add_skill(rows: Iterable[dict], metric: str) -> None:
    """Against the baseline that is best on validation, of those that use no more information than the model."""
    baselines = [row for row in rows if row["feature_set"] == BASELINE and f"val_{metric}" in row]
    for row in rows:
        if fair := [other for other in baselines if row["reads_ozone"] or not other["reads_ozone"]]:
            best = min(fair, key=lambda other: (other[f"val_{metric}"], other["model"]))
            row["baseline"] = best["model"]
            row["skill"] = skill(row.get(metric, float("nan")), best.get(metric, float("nan")))
