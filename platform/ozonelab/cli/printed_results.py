"""A launch's results, as the terminal shows them."""

import math
import shlex
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ozonelab.cli.output import PROGRAM, facts, table, text_of, warn

if TYPE_CHECKING:
    import pandas as pd

    from ozonelab.api.finished import Finished

_LEADERS, _PROBLEMS, _CAVEATS = 10, 5, 10


def _units(cells: "pd.DataFrame") -> str:
    simulated = " The data is SIMULATED." if cells.attrs.get("simulated") else ""
    return f"Errors in {cells.attrs.get('unit') or 'the unit of the files'}.{simulated}"


def _percent(share: float) -> str:
    return "" if math.isnan(share) else f"{share:+6.1%}"


def _print_csv(frame: "pd.DataFrame") -> None:
    from ozonelab.data.export import to_csv_text

    print(to_csv_text(frame), end="")


def _errors(metric: str) -> list[str]:
    return list(dict.fromkeys([metric, "rmse", "mae", "r2"]))


def caveats(cells: "pd.DataFrame") -> None:
    notes = cells.attrs["caveats"]
    warn(notes[:_CAVEATS])
    if others := len(notes[_CAVEATS:]):
        warn([f"the report lists {others:,} more."])


def results(cells: "pd.DataFrame", csv: bool) -> None:
    if csv:
        _print_csv(cells)
        return
    metric = cells.attrs["metric"]
    scores = ["n", f"val_{metric}", *_errors(metric), "skill", "fit_seconds"]
    table(cells[["station", "model", "feature_set", "status", *scores, "reason"]], _units(cells))
    caveats(cells)


def breakdown(periods: "pd.DataFrame", cells: "pd.DataFrame", csv: bool) -> None:
    """Scores by period: every model's as CSV, and otherwise the winner's beside its baseline's."""
    if csv:
        _print_csv(periods)
        return
    from ozonelab.evaluation.profiles import hourly_metric

    by, error = periods.columns[0], hourly_metric(cells.attrs["metric"])
    best = periods[periods["best"]]
    model, feature_set, baseline = best[["model", "feature_set", "baseline"]].iloc[0]
    theirs = periods[(periods["feature_set"] == "baseline") & (periods["model"] == baseline)].set_index(by)[error]
    shown = best[[by, "n", *_errors(error), "bias", "coverage"]]
    shown = shown.assign(**{f"baseline_{error}": best[by].map(theirs)}, skill=best["skill"].map(_percent))
    title = f"Test scores of {model} with {feature_set}, the launch's winner, against {baseline}. {_units(cells)}"
    table(shown, text_of(title))
    print("Scores are means over stations. --csv gives every model's.")
    caveats(cells)


def leaderboard(board: "pd.DataFrame", cells: "pd.DataFrame", finding: Sequence[str] = ()) -> None:
    """The leading rows and their baselines, then the baselines that are not ranked, then the finding."""
    validation = [name for name in board if name.startswith("val_")]
    scores = [*validation, *_errors(cells.attrs["metric"])]
    unranked = board["rank"].isna()
    ranked = board[~unranked]
    rivals = (ranked["feature_set"] == "baseline") & ranked["model"].isin(ranked["baseline"].head(_LEADERS))
    shown = ranked[(ranked["rank"] <= _LEADERS) | ranked["best"] | rivals]
    shown = shown.assign(skill=shown["skill"].map(_percent), against=shown["baseline"].fillna(""))

    uneven, title = shown["stations"].nunique() > 1, ["Test scores"]
    if (stations := board["stations"].max()) > 1:
        title.append(f"means of up to {stations:,} stations" if uneven else f"means of {stations:,} stations")
    if validation:
        title.append("ranked on validation")
    names = ["rank", "model", "feature_set", *(["stations"] if uneven else [])]
    table(shown[[*names, *scores, "skill", "against", "verdict"]], f"{', '.join(title)}. {_units(cells)}")
    if uneven:
        print("The ranks allow for the stations that a model lacks; its means do not.\n")
    if unranked.any():
        table(board.loc[unranked, ["model", *scores]], "Not ranked, as these baselines know more than the models")
    if finding:
        print(*map(text_of, finding), sep="\n", end="\n\n")
    caveats(cells)


def finished(launch: "Finished") -> int:
    """Print the end of a launch, and return its exit status."""
    leaderboard(launch.leaderboard, launch.results, launch.finding)
    problems(launch.results)
    work = (
        f"Ran {launch.computed:,} trials and tests." if launch.computed else "Nothing was new, so nothing was trained."
    )
    print(work, f"This is launch {launch.launch}." if launch.is_new else f"Launch {launch.launch} holds all of this.")
    name = shlex.quote(launch.name)
    steps = {
        "Report": str(launch.report),
        "All scores": f"{PROGRAM} results {name}",
        "Browse the runs": f"{PROGRAM} ui {name}, then {launch.link}",
    }
    if launch.launch > 1:
        steps["What changed"] = f"{PROGRAM} compare {name}"
    if len(launch.leaderboard):
        steps["Use the winner"] = f"{PROGRAM} promote {name}"
    facts(steps, "\nNext")
    return 0 if launch.ok else 1


def problems(cells: "pd.DataFrame") -> None:
    """What did not go as planned, grouped by its cause."""
    from ozonelab.evaluation.launch import Status

    cells = cells.assign(reason=cells["reason"].fillna("").astype(str))
    for status in (Status.FAILED, Status.NOT_CONVERGED, Status.SKIPPED):
        for reason, group in list(cells[cells["status"] == status].groupby("reason"))[:_PROBLEMS]:
            first = group.iloc[0]
            example = f"{first['model']} with {first['feature_set']} at {first['station']}"
            print(
                text_of(f"{len(group):,} {status}, such as {example}{f': {reason}' if reason else ''}"), file=sys.stderr
            )
    if "failed_trials" in cells and (count := cells["failed_trials"].sum()):
        print(
            f"{count} tuning trials failed. Their runs in MLflow hold the tracebacks, "
            "and the next launch tries them again.",
            file=sys.stderr,
        )
