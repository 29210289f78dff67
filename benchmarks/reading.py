"""Time and peak memory of reading observations, beside plain `pandas.read_csv`.

    python benchmarks/reading.py [--rows 10000000]

The memory is that of the command's own process. Past 200 MB of files, Ray's workers come on top.
With OZONELAB_TEST_DATA set to a folder that holds `beijing`, those files are timed too.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SHOW = """
import ozonelab
summary = ozonelab.show_data(sys.argv[1])
rows = summary.stations["o3_count"].sum()
"""
READERS = {
    "ozonelab": SHOW,
    "ozonelab again": SHOW,
    "pandas": """
import pathlib, pandas
rows = len(pandas.concat(map(pandas.read_csv, sorted(pathlib.Path(sys.argv[1]).glob("*.csv*")))))
""",
}
WRITER = """
from ozonelab.data.sources.demo import simulate
from ozonelab.data.export import write_table
rows = len(table := simulate(stations=int(sys.argv[2]), years=10).table[: int(sys.argv[3])])
write_table(table, f"{sys.argv[1]}/one/network.csv")
for station, own in table.groupby("station"):
    write_table(own.drop(columns="station"), f"{sys.argv[1]}/each/{station}.csv")
"""
REPORT = """
import resource
print(rows, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def measure(code: str, *arguments: object) -> tuple[int, float, float]:
    """Rows, seconds and peak gigabytes of the code in a fresh process, imports included."""
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", f"import sys{code}{REPORT}", *map(str, arguments)])
    rows, peak = map(int, output.split())
    return rows, time.perf_counter() - start, peak / 1e9


def main(rows: int = 10_000_000) -> None:
    print("| Data | Rows | `data show` | Peak memory | Again | Peak memory | `pandas.read_csv` alone | Peak memory |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OZONELAB_HOME"] = tempfile.mkdtemp(dir=folder)  # Small data is kept only in a home that exists.
        measure(WRITER, folder, math.ceil(rows / 87_600), rows)
        cases = {
            "Simulated network, one CSV file, 15 variables": Path(folder, "one"),
            "The same, a file for each station": Path(folder, "each"),
        }
        if real := os.environ.get("OZONELAB_TEST_DATA"):
            cases = {"Beijing, 12 files": Path(real, "beijing")} | cases
        for name, path in cases.items():
            results = [measure(code, path) for code in READERS.values()]
            cells = " | ".join(f"{seconds:.1f} s | {peak:.2f} GB" for _, seconds, peak in results)
            print(f"| {name} | {results[-1][0]:,} | {cells} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    main(parser.parse_args().rows)
