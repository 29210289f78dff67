"""Addresses inside the MLflow UI, from its root."""

from urllib.parse import quote, urlencode

_MODE = {"workflowType": "machine_learning"}


def runs_link(experiment_id: str, condition: str, metric: str = "rmse") -> str:
    """The runs that meet a condition, the best on validation first."""
    columns = [f"metrics.`{name}`" for name in (f"val_{metric}", metric, "r2", "skill", "fit_seconds")]
    query = {
        "searchFilter": condition,
        "orderByKey": columns[0],
        "orderByAsc": "true",
        "selectedColumns": ",".join(columns),
    }
    return f"#/experiments/{experiment_id}/runs?{urlencode(query | _MODE, quote_via=quote)}"


def launch_link(experiment_id: str, launch_key: str, metric: str) -> str:
    return runs_link(experiment_id, f"tags.launch = '{launch_key}'", metric)


def report_link(experiment_id: str, run_id: str) -> str:
    return f"#/experiments/{experiment_id}/runs/{run_id}/artifacts/report.html?{urlencode(_MODE)}"
