"""Every command from a cold start, on simulated networks of growing size, and `run` through each interface."""

import sys
from pathlib import Path

from harness import OZONELAB, header, row, run_command, scratch

from ozonelab.data.export import write_table
from ozonelab.data.sources.demo import simulate

SIZES = {"1 station, 1 year": (1, 1), "10 stations, 10 years": (10, 10)}


def measure(stations, years):
    with scratch() as folder:
        data, file, out = folder / "network.parquet", folder / "bench.yaml", folder / "out.parquet"
        write_table(simulate(stations, years, seed=99).table, data)
        commands = {
            "--help": ["--help"],
            "list": ["list"],
            "data show": ["data", "show", data],
            "data export": ["data", "export", data, "--out", out],
            "init": ["init", "--data", data, "--out", file],
            "run --dry-run": ["run", file, "--dry-run"],
            "run": ["run", file, "--models", "ridge"],
            "run, again": ["run", file, "--models", "ridge"],
            "results": ["results", "bench"],
            "report": ["report", "bench", "--out", folder / "report.html"],
            "predictions": ["predictions", "bench", "--out", out],
            "score": ["score", out, "--unit", "ug/m3"],
            "promote": ["promote", "bench"],
            "forecast": ["forecast", "bench", "--data", data],
        }
        words = {f"`{name}`": [*OZONELAB, *options] for name, options in commands.items()}
        if stations == 1:
            words["`make experiment`, again"] = [
                "make",
                "-C",
                Path(__file__).parents[1],
                "experiment",
                f"NAME={file}",
                "ARGS=--models ridge",
            ]
            words["`ozonelab.run`, again"] = [
                sys.executable,
                "-c",
                f"import ozonelab; ozonelab.run({str(file)!r}, models='ridge')",
            ]
        return {name: run_command(command) for name, command in words.items()}


def main():
    columns = [measure(*size) for size in SIZES.values()]
    header("Command", *SIZES)
    for name in columns[0]:
        cells = [column.get(name) for column in columns]
        row(name, *("" if not cell else f"{cell[0]:.1f} s" + f", {cell[1]:.1f} GB" * (cell[1] > 1) for cell in cells))


if __name__ == "__main__":
    main()
