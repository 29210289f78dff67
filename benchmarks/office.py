"""An office's two daily commands for 12 stations, as the archive grows. A model's name may follow, such as `blend`."""

import sys
from dataclasses import replace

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


def copy_first_issue(days_back: range) -> None:
    archive = Archive(Store(), "outlook")
    run_id, label = next(iter(archive.labels().items()))
    hours, days = (archive.table([run_id], name).drop(columns="issue") for name in ("predictions", "daily"))
    for shift in (number * DAY for number in days_back):
        archive.add(
            Issue(
                replace(label, id=str(shift), origin=label.origin - shift),
                hours.assign(origin=hours["origin"] - shift, time=hours["time"] - shift),
                days.assign(origin=days["origin"] - shift, day=days["day"] - shift),
                [],
            )
        )


with scratch() as folder:
    model, data = (sys.argv[1:] or ["ridge"])[0], folder / "network.parquet"
    table = simulate(stations=12, years=3).table
    table = table[table["time"] < table["time"].max().normalize() + pd.Timedelta(hours=8)].ffill()
    table.to_parquet(data)
    ozonelab.run("outlook", data, models=model, settings={"quality.enabled": False}, quiet=True)
    ozonelab.promote("outlook", models=model)
    forecast = ["forecast", "outlook", "--data", data, "--bulletin", folder / "b.html", "--daily", folder / "d.csv"]
    verify = ["verify", "outlook", "--data", data]

    header(f"12 stations, 3 years of data, {model}", "Time")
    row("forecast with a bulletin, empty archive", best_time(*forecast))
    copy_first_issue(range(1, YEAR))
    row("verify, a year of issues", best_time(*verify))
    row("verify with its report", best_time(*verify, "--out", folder / "v.html"))
    copy_first_issue(range(YEAR, 10 * YEAR))
    row("forecast with a bulletin, ten years of issues", best_time(*forecast))
