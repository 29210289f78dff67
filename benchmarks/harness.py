"""What the benchmarks share. As a program, it times the command that follows it."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

TINY = bool(os.environ.get("OZONELAB_BENCH_TINY"))
"""Only check that the comparisons with peers run. Their times then mean nothing."""
DEGRADED = 3
"""The status of a forecast that was made with gaps in its inputs."""
OZONELAB = [sys.executable, "-m", "ozonelab"]


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder that also holds OZONELAB_HOME."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OZONELAB_HOME"] = f"{folder}/home"
        for name in "MLFLOW_TRACKING_URI", "RAY_ADDRESS":
            os.environ.pop(name, None)
        yield Path(folder)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def run_command(
    words: list[Any], watch: Callable[[psutil.Process], None] = lambda _: None, quiet: bool = True
) -> tuple[float, float]:
    """Seconds, and the peak gigabytes of all its processes together, with shared pages counted once."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(list(map(str, words)), **({"stdout": log, "stderr": log} if quiet else {}))
        while True:
            with suppress(psutil.TimeoutExpired):
                status = process.wait(1)
                break
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(one.memory_full_info().pss for one in [process, *process.children(recursive=True)])
                )
                watch(process)
        if status not in (0, DEGRADED):
            log.seek(0)
            sys.exit(f"{subprocess.list2cmdline(map(str, words))} failed:\n{log.read()}")
    return time.perf_counter() - start, peak / 1e9


def header(*columns: str) -> None:
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |")


if __name__ == "__main__":
    print("{:.1f} s, {:.2f} GB".format(*run_command(sys.argv[1:], quiet=False)))
