"""Cells' runs as the results table, with skill against the fair baseline."""

import json
from collections.abc import Mapping

import pandas as pd

from ozonelab.data.variables import is_chemistry_forecast
from ozonelab.evaluation.launch import CELL, SCORED, Details, Status
from ozonelab.evaluation.leaderboard import KNOWLEDGE, with_skill
from ozonelab.evaluation.metrics import METRICS
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.plan import Plan
from ozonelab.tracking.records import CellRun

_POINT_SCORES = ["n", *METRICS]
_DISTRIBUTION_SCORES = ["crps", "pinball", "brier", "threat_score", "mda8_rmse", "mda8_mae"]
_FIRST = [
    *CELL,
    "status",
    *_POINT_SCORES,
    *["coverage", "width", *_DISTRIBUTION_SCORES, "mda8_coverage", "warn_above", "warn_by_default"],
    *["baseline", "skill", "j2"],
    *(f"val_{name}" for name in (*_POINT_SCORES, *_DISTRIBUTION_SCORES)),
    *["fit_seconds", "predict_seconds"],
]
_METHODS = ["strategy", "transform"]
_LAST = ["unit", "simulated", "split", "perfect_forecast", *KNOWLEDGE, "ablation_of", "without"]
_LAST += ["params", "failed_trials", "reason", "run_id"]


def results_table(plan: Plan, runs: Mapping[tuple[str, str], CellRun]) -> pd.DataFrame:
    """`runs` holds each cell's run by the cell's key and the station."""
    rows: dict[str, list[dict]] = {station: [] for station in plan.stations}
    for cell in plan.cells:
        for station in cell.stations:
            rows[station].append(_row(cell, station, runs[cell.key, station]))
    for station, model, feature_set, reason in plan.skipped:
        names = dict(zip(CELL, (station, model, feature_set), strict=True))
        rows[station].append(names | {"status": Status.SKIPPED.value, "reason": reason, "perfect_forecast": False})
    order = {pair: position for position, pair in enumerate(plan.pairs())}
    table = pd.DataFrame(
        row for cells in rows.values() for row in sorted(cells, key=lambda row: order[row["model"], row["feature_set"]])
    )
    table = table.assign(
        unit=plan.observations.unit or "",
        simulated=plan.observations.simulated,
        split=plan.experiment.split.method,
        ablation_of=table["feature_set"].map({name: one.of for name, one in plan.ablations.items()}).astype("str"),
        without=table["feature_set"].map({name: one.without for name, one in plan.ablations.items()}).astype("str"),
    )
    table = table.reindex(columns=[*_FIRST, *sorted(set(table) - {*_FIRST, *_LAST}), *_LAST])
    kinds = {name: "str" for name, kind in table.dtypes.items() if kind == "object"}
    kinds |= dict.fromkeys(["n", "val_n", "failed_trials"], "Int64")
    kinds |= dict.fromkeys([*KNOWLEDGE, "warn_by_default"], "boolean")
    return with_skill(table.astype(kinds), plan.experiment.tuning.metric)


def with_methods(results: pd.DataFrame, details: Mapping[tuple[str, str, str], Details]) -> pd.DataFrame:
    """With the multi-step `strategy` and the target `transform` that each cell ran with, where it has one."""
    table = results.rename(columns={name: f"param_{name}" for name in _METHODS})  # where they were tuned
    own = [details.get(cell, {}) for cell in results[CELL].itertuples(index=False, name=None)]
    for name in _METHODS:
        table.insert(table.columns.get_loc("params"), name, pd.array([one.get(name) for one in own], dtype="str"))
    return table


def _row(cell: Cell, station: str, run: CellRun) -> dict[str, object]:
    row: dict[str, object] = {
        "station": station,
        "model": cell.model,
        "feature_set": cell.feature_set,
        "status": str(run.status),
        "reason": run.reason,
        "failed_trials": run.failed_trials,
        "run_id": run.run_id,
        "params": json.dumps(run.params, sort_keys=True),
        "perfect_forecast": cell.perfect_forecast,
        "reads_ozone": cell.recipe.reads_ozone,
        "reads_chemistry": any(map(is_chemistry_forecast, cell.recipe.columns.ahead)),
    }
    if run.status in SCORED and not run.metrics.get("n"):
        return row | {"status": Status.SKIPPED.value, "reason": "no ozone was measured in the test period"}
    row |= run.metrics
    for name in cell.search.space:
        if name in run.params:
            value = run.params[name]
            column = f"param_{name}" if name in _FIRST + _LAST else name
            row[column] = json.dumps(value) if isinstance(value, list | dict) else value
    return row
