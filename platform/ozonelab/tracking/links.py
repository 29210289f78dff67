"""Addresses inside the MLflow UI, from its root."""

import json
import time
from collections.abc import Sequence
from urllib.parse import urlencode

# Without this the UI opens in a mode that hides runs.
_MODE = {"workflowType": "machine_learning"}
_VIEW = "leaderboard"
_COMPARED_RUNS = 50
START = f"#/experiments?{urlencode(_MODE)}"


def leaderboard_view(launch_key: str, metric: str) -> tuple[str, str]:
    """The experiment's tag for a saved view: one launch's cells with their scores, the best on validation first."""
    scores = [f"metrics.`{name}`" for name in (f"val_{metric}", metric, "r2", "skill")]
    state = {
        "searchFilter": f"tags.launch = '{launch_key}'",
        "orderByKey": scores[0],
        "orderByAsc": True,
        "selectedColumns": [*scores, *(f"params.`{name}`" for name in ("model", "feature_set", "station"))],
    }
    view = {"name": "Leaderboard", "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
    return f"mlflow.sharedViewState.{_VIEW}", json.dumps(view)


def leaderboard_link(experiment_id: str) -> str:
    return f"#/experiments/{experiment_id}/runs?{urlencode({'viewStateShareKey': _VIEW} | _MODE)}"


def comparison_link(experiment_id: str, run_ids: Sequence[str]) -> str:
    """The first runs in parallel coordinates."""
    query = {
        "runs": json.dumps(run_ids[:_COMPARED_RUNS], separators=(",", ":")),
        "experiments": json.dumps([experiment_id]),
    }
    return f"#/compare-runs?{urlencode(query | _MODE)}"


def report_link(experiment_id: str, run_id: str) -> str:
    return f"#/experiments/{experiment_id}/runs/{run_id}/artifacts/report.html?{urlencode(_MODE)}"
