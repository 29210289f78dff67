"""Runs the benchmarks, each in a process of its own, and prints their tables.

make bench ARGS="trees trials"

`peers` stands for the comparisons of models with other libraries, which take about 10 minutes.
"""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = [
    "trees",
    "classical",
    "series",
    "deep",
    "trials",
    "backtest",
    "reading",
    "commands",
    "office",
    "large_store",
    "families",
    "scaling",
    "national",
]

PEERS = ["trees", "classical", "series", "deep", "backtest"]

if __name__ == "__main__":
    names = [name for given in sys.argv[1:] for name in (PEERS if given == "peers" else [given])]
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"unknown benchmark {unknown.pop()}. Choose from: {', '.join(BENCHMARKS)}")
    statuses = []
    for name in names or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        statuses.append(subprocess.call([sys.executable, "-u", Path(__file__).with_name(f"{name}.py")]))
    sys.exit(any(statuses))
