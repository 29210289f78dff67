"""Tables and messages for a terminal."""

import math
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from ozonelab.api.forecasting import Forecast
    from ozonelab.api.launch import Finished

# After `make experiment` the program is not on the PATH, and what we suggest typing must work.
_CALLED_AS = sys.argv[0] if sys.argv[0].endswith("ozonelab") else "ozonelab"
PROGRAM = "ozonelab" if shutil.which("ozonelab") else shlex.quote(_CALLED_AS)
_LEADERS, _PROBLEMS = 10, 5
_BARS = "▁▂▃▄▅▆▇█"


def _text(value: Any, decimals: int = 0) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.{decimals or (3 if abs(value) < 1 else 2)}f}"
    text = f"{value:%Y-%m-%d %H:%M}" if hasattr(value, "minute") and value == value else str(value)
    return "" if text in ("<NA>", "NaT") else re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def facts(entries: Mapping[str, str], title: str = "") -> None:
    width = max(map(len, entries))
    print(
        "\n".join(
            [*filter(None, [title]), *(f"  {name:<{width}}  {_text(text)}" for name, text in entries.items()), ""]
        )
    )


def table(frame: "pd.DataFrame", title: str = "", decimals: int = 0) -> None:
    """Numbers to the right and words to the left, and no line is cut or wrapped."""
    if title:
        print(title)
    columns = []
    for name, values in frame.items():
        cells = [_text(name), *(_text(value, decimals) for value in values)]
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if values.dtype.kind in "iuf" else cell.ljust(width) for cell in cells])
    print(
        "\n".join("  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True)) if len(frame) else "  none",
        end="\n\n",
    )


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        print(f"Warning: {_text(message)}", file=sys.stderr)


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
            print(_text(f"{len(group)} {status}, such as {example}{f': {reason}' if reason else ''}"), file=sys.stderr)
    if count := cells["failed_trials"].sum():
        print(
            f"{count} tuning trials failed. Their runs in MLflow hold the tracebacks, "
            "and the next launch tries them again.",
            file=sys.stderr,
        )


def forecast(made: "Forecast") -> None:
    unit = made.unit or "the unit of the files"
    for (station, origin), rows in made.predictions.groupby(["station", "origin"], observed=True):
        print(_text(f"{station}: {rows['model'].iloc[0]}, from {origin:%Y-%m-%d %H:%M}, in {unit}"))
        low, high = rows["predicted"].min(), rows["predicted"].max()
        if len(rows) > 1:
            bars = "".join(
                _BARS[round((value - low) / (high - low or 1) * (len(_BARS) - 1))] for value in rows["predicted"]
            )
            print(f"  {low:.0f} {bars} {high:.0f}")
        every = max(len(rows) // 8, 1)
        shown = rows[["time", "predicted", "lower", "upper", "observed"]].dropna(axis=1, how="all")
        table(shown.iloc[every - 1 :: every], decimals=1)


def outlook(made: "Forecast") -> None:
    if len(made.outlook):
        title = f"Outlook, in {made.unit or 'the unit of the files'}" + f", against {made.limits}" * bool(made.limits)
        table(made.outlook.drop(columns="origin").dropna(axis=1, how="all"), title, decimals=1)
