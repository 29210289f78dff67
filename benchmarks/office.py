"""An office's two daily commands for 12 stations, as the archive grows. Names of models may follow: `ridge blend`."""

import io
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
from harness import OZONELAB, TINY, header, row, run_command, scratch

import ozonelab
from ozonelab.data.sources.demo import simulate
from ozonelab.operations.issues import Issue
from ozonelab.tracking.archive import Archive
from ozonelab.tracking.store import Store

YEAR, REPEATS = (10, 1) if TINY else (365, 3)
DAY = pd.Timedelta(days=1)


def best_time(*words: object) -> str:
    return f"{min(run_command([*OZONELAB, *words])[0] for _ in range(REPEATS)):.1f} s"


def launch(data: Path, models: list[str]) -> None:
    """Writes two years without gaps, which end on a morning. Half a year gives models of the usual size."""
    by_station = simulate(stations=12, years=2).table.set_index("time").groupby("station", observed=True)
    table = by_station.apply(lambda rows: rows.asfreq("h").interpolate()).reset_index()
    morning = table["time"].max().normalize() + pd.Timedelta(hours=7)
    table[table["time"] <= morning].to_parquet(data)
    settings = {"data.start": str(morning.date() - 180 * DAY), "data.unit": "ug/m3"}
    settings |= {"split.test": "50d", "split.validation": "30d"}
    settings["models.blend.params.pooled_mlp__steps"] = 100  # a shorter training, of networks that are no smaller
    ozonelab.run("outlook", data, models=models, settings=settings, quiet=True)


def copy_first_issue(days_back: range) -> None:
    archive = Archive(Store(), "outlook")
    run_id, label = next(iter(archive.labels().items()))
    hours, days = (
        pd.read_parquet(io.BytesIO(archive.store.read(run_id, f"{name}.parquet"))) for name in ("predictions", "daily")
    )
    for shift in (number * DAY for number in days_back):
        archive.add(
            Issue(
                replace(label, id=str(shift), origin=label.origin - shift),
                hours.assign(origin=hours["origin"] - shift, time=hours["time"] - shift),
                days.assign(origin=days["origin"] - shift, day=days["day"] - shift),
                [],
            )
        )


if __name__ == "__main__":
    with scratch() as folder:
        models, data = sys.argv[1:] or ["ridge", "blend"], folder / "network.parquet"
        launch(data, models)
        forecast = ["forecast", "outlook", "--data", data, "--bulletin", folder / "b.html", "--daily", folder / "d.csv"]
        verify = ["verify", "outlook", "--data", data]

        header("12 stations, 2 years of data", "Time")
        for model in models:
            # Like a champion that has served for a while, it has six weeks of errors to learn its intervals from.
            ozonelab.promote("outlook", models=model, training_only=True)
            row(f"forecast with a bulletin, {model}", best_time(*forecast))
        copy_first_issue(range(1, YEAR))
        row("verify, a year of issues", best_time(*verify))
        row("verify with its report", best_time(*verify, "--out", folder / "v.html"))
        copy_first_issue(range(YEAR, 10 * YEAR))
        row(f"forecast with a bulletin, {models[-1]}, ten years of issues", best_time(*forecast))
