"""Runs what a plan still lacks."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Protocol

from ozonelab.sweep.cell import Cell
from ozonelab.sweep.keys import versions
from ozonelab.sweep.plan import Plan
from ozonelab.sweep.runner.connection import connected
from ozonelab.sweep.schedule import Steps, drive
from ozonelab.tracking.experiment_runs import ExperimentRuns

if TYPE_CHECKING:
    from ozonelab.sweep.runner.pool import Pool


class Progress(Protocol):
    def start(self, total: int) -> None: ...
    def advance(self, units: int, computed: bool) -> None: ...
    def tick(self, slots: int) -> None: ...


def sweep(plan: Plan, runs: ExperimentRuns, address: str | None, workers: int | None, progress: Progress) -> None:
    """Ray starts only if there is something to compute."""
    pending = [cell for cell in plan.cells if not runs.settle(cell.key, cell.stations, cell.search_key)]
    if not pending:
        return
    from ozonelab.sweep.cell_sweep import CellSweep

    def steps(cell: Cell) -> Steps:
        names = {"model": cell.model, "feature_set": cell.feature_set}
        facts = {
            "data_fingerprint": cell.data,
            "code_fingerprint": cell.code,
            "unit": plan.observations.unit or "unknown",
        }
        facts |= {
            "simulated": str(plan.observations.simulated).lower(),
            "split": cell.split.method,
            "seed": str(cell.seed),
        }
        facts["perfect_forecast"] = str(cell.perfect_forecast).lower()
        facts["versions"] = ", ".join(f"{name} {version}" for name, version in versions().items())
        return CellSweep(cell, runs.recorder(cell.key, cell.stations, names, facts), progress.advance).steps()

    with ExitStack() as stack:

        def open_pool() -> "Pool":
            stack.enter_context(connected(address, workers))
            from ozonelab.sweep.runner.pool import Pool

            return Pool(plan.panel, plan.experiment.timeout.total_seconds())

        progress.start(sum(cell.search.trials + 1 for cell in pending))
        drive(map(steps, pending), open_pool, progress.tick)
