"""A national network: simulated stations with 10 years of 15 variables, a CSV file each, through the command line.

    python benchmarks/national.py [--stations 1000] [--model ridge] [--data FOLDER]

The experiment is the one that `init` writes: two feature sets, 10 tuning trials each, and the baselines. A thousand
stations take 7 GB of disk, and minutes to simulate. `--data` keeps the files in that folder for the next time.
"""

import argparse
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import OZONELAB, header, row, run_command, scratch
from pyarrow import csv

from ozonelab.data.sources.demo import _UNITS, _Region, _with_gaps

YEARS, SEED = 10, 77


def write_stations(folder, count):
    """One at a time, since `simulate` holds a whole network."""
    times = pd.date_range("2011", str(2011 + YEARS), freq="h", inclusive="left", unit="s")
    region, stamps = _Region(times, np.random.default_rng([SEED, 0])), pa.array(times.strftime("%Y-%m-%d %H:%M"))
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"s{number:04}.csv" for number in range(count)]
    for number, file in enumerate(files):
        if not file.exists():
            random = np.random.default_rng([SEED, number + 1])
            readings = _with_gaps(region.station(random.uniform(0.2, 1), random), random)
            columns = {f"{name} ({_UNITS[name]})": pa.array(one, from_pandas=True) for name, one in readings.items()}
            csv.write_csv(pa.table({"time": stamps} | columns), file, csv.WriteOptions(quoting_style="none"))
    return files


def measure(name, *words):
    largest = 0

    def watch(process):
        nonlocal largest
        largest = max(largest, *(one.memory_info().rss for one in [process, *process.children(recursive=True)]))

    seconds, gigabytes = run_command([*OZONELAB, *words], watch)
    row(name, f"{seconds:.1f}", f"{gigabytes:.2f}", f"{largest / 1e9:.2f}")


def open_report(page):
    """From the browser's start until the page has loaded, less the same for an empty page."""

    def seconds(address):
        start = time.perf_counter()
        words = [browser, "--headless", "--no-sandbox", f"--screenshot={page.with_suffix('.png')}", address]
        subprocess.run(words, check=True, capture_output=True)
        return time.perf_counter() - start

    if browser := shutil.which("chromium"):
        empty = min(seconds("about:blank") for _ in range(2))
        row(f"The report of {page.stat().st_size / 1e6:.1f} MB opens", f"{seconds(page.as_uri()) - empty:.1f}", "", "")


def main(stations, model, data, commands):
    with scratch() as folder:
        files = write_stations(data or folder / "all", stations)
        for name, chosen in ("few", files[:2]), ("network", files):
            (folder / name).mkdir()
            for file in chosen:
                (folder / name / file.name).symlink_to(file.resolve())
        experiment, network = folder / "national.yaml", folder / "network"
        run_command([*OZONELAB, "init", "--data", folder / "few", "--out", experiment])
        header(f"{stations:,} stations, {model}", "Seconds", "GB in all", "GB in the largest process")
        for name in "`run`", "`run`, again":
            measure(name, "run", experiment, "--data", network, "--models", model)
        open_report(folder / "home/reports/national.html")
        if commands:
            measure("`data show`", "data", "show", network)
            measure("`results`", "results", "national")
            measure("`predictions`", "predictions", "national", "--out", folder / "out.parquet")
            measure("`promote`", "promote", "national")
            measure("`forecast`", "forecast", "national", "--data", network, "--bulletin", folder / "bulletin.html")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=1000)
    parser.add_argument("--model", default="ridge")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--no-commands", dest="commands", action="store_false", help="time only `run` and the report")
    main(**vars(parser.parse_args()))
