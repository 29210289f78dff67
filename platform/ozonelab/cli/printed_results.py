"""A launch's results, as the terminal shows them."""

import math
import shlex
import sys
from typing import TYPE_CHECKING

from ozonelab.cli.output import PROGRAM, facts, table, text_of, warn

if TYPE_CHECKING:
    import pandas as pd

    from ozonelab.api.launch import Finished

_LEADERS, _PROBLEMS = 10, 5


def _heading(results: "pd.DataFrame") -> str:
    simulated = " The data is SIMULATED." if results.attrs.get("simulated") else ""
    return f"Errors in {results.attrs.get('unit') or 'the unit of the files'}.{simulated}"


def results(cells: "pd.DataFrame", csv: bool) -> None:
    if csv:
        from ozonelab.data.export import to_csv_text

        print(to_csv_text(cells), end="")
        return
    wanted = [
        "station",
        "model",
        "feature_set",
        "status",
        "n",
        f"val_{cells.attrs['metric']}",
        "rmse",
        "mae",
        "r2",
        "skill",
        "fit_seconds",
        "reason",
    ]
    table(cells[wanted], _heading(cells))
    warn(cells.attrs["caveats"])


def leaderboard(board: "pd.DataFrame", cells: "pd.DataFrame") -> None:
    validation = [name for name in board if name.startswith("val_")]
    rivals = (board["feature_set"] == "baseline") & board["model"].isin(board["baseline"].head(_LEADERS))
    shown = board[(board["rank"] <= _LEADERS) | board["best"] | rivals]
    shown = shown.assign(skill=shown["skill"].map(lambda skill: "" if math.isnan(skill) else f"{skill:+6.1%}")).rename(
        columns={"baselines": "against"}
    )
    stations, uneven = board["stations"].max(), shown["stations"].nunique() > 1
    title = "Test scores" + f", means of {'up to ' * uneven}{stations} stations" * int(stations > 1)
    title += ", ranked on validation" * bool(validation) + f". {_heading(cells)}"
    scores = [*validation, "rmse", "mae", "r2", "skill"]
    table(shown[["rank", "model", "feature_set", *["stations"] * uneven, *scores, "against", "verdict"]], title)
    warn(["Means over different stations cannot be compared. The ranks allow for that."] * uneven)
    warn(cells.attrs["caveats"])


def finished(launch: "Finished") -> int:
    """Print the end of a launch, and return its exit status."""
    leaderboard(launch.leaderboard, launch.results)
    problems(launch.results)
    print(
        f"Ran {launch.computed:,} trials and tests." if launch.computed else "Nothing was new, so nothing was trained."
    )
    name = shlex.quote(launch.name)
    steps = {
        "Report": str(launch.report),
        "All scores": f"{PROGRAM} results {name}",
        "Browse the runs": f"{PROGRAM} ui {name}, then {launch.link}",
    }
    if len(launch.leaderboard):
        steps["Use the winner"] = f"{PROGRAM} promote {name}"
    facts(steps, "\nNext")
    return 0 if launch.ok else 1


def problems(cells: "pd.DataFrame") -> None:
    """What did not go as planned, grouped by its cause."""
    cells = cells.assign(reason=cells["reason"].fillna("").astype(str))
    for status in ("failed", "not converged", "skipped"):
        for reason, group in list(cells[cells["status"] == status].groupby("reason"))[:_PROBLEMS]:
            first = group.iloc[0]
            example = f"{first['model']} with {first['feature_set']} at {first['station']}"
            print(
                text_of(f"{len(group)} {status}, such as {example}{f': {reason}' if reason else ''}"), file=sys.stderr
            )
    if count := cells["failed_trials"].sum():
        print(
            f"{count} tuning trials failed. Their runs in MLflow hold the tracebacks, "
            "and the next launch tries them again.",
            file=sys.stderr,
        )
