"""Saved views and addresses in the MLflow UI.

MLflow documents neither, so this module alone knows them, and tests/cli/test_ui.py opens each in a browser.
"""

import json
import time
from collections.abc import Sequence
from urllib.parse import urlencode

# Without this the UI opens in a mode that hides runs.
_MODE = {"workflowType": "machine_learning"}
_COMPARED_RUNS = 50
_VIEW_TAG = "mlflow.sharedViewState."
START = f"#/experiments?{urlencode(_MODE)}"
LATEST, LAUNCHES = "leaderboard", "launches"
SUMMARY = "mlflow.source.name"
"""The UI falls back to its default columns after Back or a reload. Of those, only Source can hold a run's scores."""
_RUN_NAME = "attributes.`Run Name`"
_WIDE = 260
SavedView = dict[str, str]
"""The experiment's tag that holds it."""


def launch_tag(number: int) -> str:
    """Each cell of the launch has this tag, whose value is a remark on the cell."""
    return f"launch_{number}"


def view_tag(view: str) -> str:
    return _VIEW_TAG + view


def launch_view(number: int, metric: str, skill: str) -> SavedView:
    """A launch's cells, the best on validation first."""
    tag = launch_tag(number)
    columns = _cell_columns(metric, f"metrics.`{skill}`", f"tags.`{tag}`")
    return _view(tag, f"Launch {number}", f"tags.{tag} != ''", f"metrics.`val_{metric}`", True, columns)


def sweep_view(tag: str, run_id: str, metric: str) -> SavedView:
    """A running sweep's own run, which says how many cells are left, and under it the cells that have ended."""
    columns = _cell_columns(metric, "metrics.`cells_left`", "tags.`outcome`")
    return _view(LATEST, "Latest launch", f"tags.`{tag}` = '{run_id}'", "tags.`kind`", False, columns)


def as_latest(stored_view: str) -> SavedView:
    return {view_tag(LATEST): json.dumps(json.loads(stored_view) | {"name": "Latest launch"})}


def launches_view() -> SavedView:
    columns = {"params.`changed`": 2 * _WIDE, "params.`data`": 2 * _WIDE}
    return _view(LAUNCHES, "All launches", "tags.kind = 'launch'", "attributes.start_time", False, columns)


def view_link(experiment_id: str, view: str) -> str:
    return f"#/experiments/{experiment_id}/runs?{urlencode({'viewStateShareKey': view} | _MODE)}"


def comparison_link(experiment_id: str, run_ids: Sequence[str]) -> str:
    """The first runs in parallel coordinates."""
    query = {
        "runs": json.dumps(run_ids[:_COMPARED_RUNS], separators=(",", ":")),
        "experiments": json.dumps([experiment_id]),
    }
    return f"#/compare-runs?{urlencode(query | _MODE)}"


def report_link(experiment_id: str, run_id: str) -> str:
    return f"#/experiments/{experiment_id}/runs/{run_id}/artifacts/report.html?{urlencode(_MODE)}"


def summary(metric: str, validation: float | None, test: float | None) -> str:
    """The column is narrow, so the number that matters most comes first."""
    if test is None:
        return "" if validation is None else f"{validation:.4g} val_{metric}"
    return f"{test:.4g} {metric}" if validation is None else f"{test:.4g} {metric}, {validation:.4g} on validation"


def _cell_columns(metric: str, number: str, remark: str) -> dict[str, int]:
    return {
        f"metrics.`val_{metric}`": 110,
        f"metrics.`{metric}`": 90,
        number: 90,
        "metrics.`fit_seconds`": 100,
        remark: _WIDE,
        "tags.`unit`": 70,
        "tags.`simulated`": 90,
        **{f"params.`{name}`": 120 for name in ("model", "feature_set", "station")},
    }


def _view(view: str, title: str, condition: str, order: str, ascending: bool, columns: dict[str, int]) -> SavedView:
    """`columns` gives their order and their widths."""
    widths = {_RUN_NAME: _WIDE + 40} | columns
    state = {
        "searchFilter": condition,
        "orderByKey": order,
        "orderByAsc": ascending,
        "selectedColumns": list(columns),
        "columnOrder": list(widths),
        "columnWidths": widths,
    }
    saved = {"name": title, "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
    return {view_tag(view): json.dumps(saved)}
