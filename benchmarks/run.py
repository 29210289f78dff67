"""Runs the benchmarks, each in a process of its own, and prints their tables.

make bench ARGS="trees trials"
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
    "families",
    "scaling",
]

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"unknown benchmark {unknown.pop()}. Choose from: {', '.join(BENCHMARKS)}")
    statuses = []
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        statuses.append(subprocess.call([sys.executable, "-u", Path(__file__).with_name(f"{name}.py")]))
    sys.exit(any(statuses))
