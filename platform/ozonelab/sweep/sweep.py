"""Runs what a plan still lacks."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Protocol

from ozonelab.evaluation.launch import SCORED, Status
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.explaining import cells_to_explain, explain_cell
from ozonelab.sweep.job import Job, JobResult
from ozonelab.sweep.keys import key, versions
from ozonelab.sweep.plan import Plan
from ozonelab.sweep.results import results_table
from ozonelab.sweep.runner.workers import Workers
from ozonelab.sweep.schedule import Steps, drive
from ozonelab.tracking.experiment_runs import ExperimentRuns
from ozonelab.tracking.recorder import CellLabel

if TYPE_CHECKING:
    from ozonelab.sweep.runner.pool import Pool

Skip = tuple[str, str, str, str]
"""Station, model, feature set and reason."""


class Progress(Protocol):
    def start(self, total: int) -> None: ...
    def advance(self, units: int, computed: bool) -> None:
        """Any thread may call it."""

    def tick(self, waiting_for: str) -> None: ...
    def say(self, text: str) -> None: ...


def skipped_key(skip: Skip) -> str:
    return key("skipped", tuple(skip))


def sweep(plan: Plan, runs: ExperimentRuns, workers: Workers, progress: Progress) -> None:
    """Ray starts only if there is something to compute. When this returns, every result is stored."""
    runs.look_up([*(cell.key for cell in plan.cells), *map(skipped_key, plan.skipped)])
    pending = [cell for cell in plan.cells if not runs.take_finished(cell.key, cell.stations, cell.search_key)]
    skips = [skip for skip in plan.skipped if not runs.take_finished(skipped_key(skip), skip[:1], skipped_key(skip))]
    if pending or skips:
        cells = len(plan.skipped) + sum(len(cell.stations) for cell in plan.cells)
        runs.start_sweep(cells, plan.experiment.tuning.metric, [cell.key for cell in pending if cell.search.space])
    for skip in skips:
        _record_skip(plan, runs, skip)

    def tick(waiting_for: str) -> None:
        runs.check()
        progress.tick(waiting_for)

    with ExitStack() as stack:

        @cache
        def pool() -> "Pool":
            can_grow = workers.start()
            from ozonelab.sweep.runner.pool import Pool

            opened = stack.enter_context(Pool(plan.panel_source, plan.experiment.timeout.total_seconds(), can_grow))
            for cell in pending:
                opened.check_gpus(cell.model, cell.gpus)
            return opened

        def run(cells: list[Cell], steps_of: Callable[[Cell], Steps]) -> None:
            """A panel leaves the object store when its last cell has ended."""
            users = Counter(cell.stations for cell in cells)
            following = {own: after for own, after in pairwise(users) if len(after) == 1}

            def steps(cell: Cell) -> Steps:
                # The next station's panel is built ahead, or the workers would stand idle while it is.
                if (after := following.get(cell.stations)) and users[after] and pool.cache_info().currsize:
                    pool().build(after)
                yield from steps_of(cell)
                users[cell.stations] -= 1
                if not users[cell.stations] and pool.cache_info().currsize:
                    pool().release(cell.stations)

            drive(map(steps, cells), pool, tick)

        if pending:
            progress.start(sum(cell.search.trials + 1 for cell in pending))
            run(pending, lambda cell: _sweep_cell(plan, runs, cell, progress))
        runs.flush()
        to_explain = cells_to_explain(plan, results_table(plan, runs.current))
        cell_runs = [runs.current[cell.key, station] for cell in to_explain for station in cell.stations]
        unexplained = runs.unexplained([run for run in cell_runs if run.status in SCORED])
        run(to_explain, lambda cell: _explain(runs, cell, unexplained, progress.say))
        runs.flush()


def _sweep_cell(plan: Plan, runs: ExperimentRuns, cell: Cell, progress: Progress) -> Steps:
    from ozonelab.sweep.cell_sweep import CellSweep

    recorder = runs.recorder(_label(plan, cell.key, cell.stations, cell.model, cell.feature_set, _facts(cell)))
    return CellSweep(cell, recorder, progress.advance).steps(partial(runs.add, cell.key))


def _explain(runs: ExperimentRuns, cell: Cell, unexplained: set[str], say: Callable[[str], None]) -> Steps:
    """A failure is stored too, so that it neither fails the launch nor is tried on every rerun."""
    by_position = dict(enumerate(runs.current[cell.key, station] for station in cell.stations))
    missing = {position: run for position, run in by_position.items() if run.run_id in unexplained}

    def done(outcome: JobResult) -> None:
        problem = outcome.error or outcome.skipped
        if problem:
            say(f"Warning: {cell.model} with {cell.feature_set} at {cell.stations[0]} has no explanation: {problem}")
        for position, run in missing.items():
            explanation = None if problem else outcome.value[position]
            runs.record_explanation(run.run_id, explanation, outcome.traceback or problem)

    if missing:
        yield [Job.of(cell, explain_cell, (next(iter(missing.values())).params,), done)]


def _record_skip(plan: Plan, runs: ExperimentRuns, skip: Skip) -> None:
    station, model, feature_set, reason = skip
    recorder = runs.recorder(_label(plan, skipped_key(skip), [station], model, feature_set, {}))
    recorder.record_problem(Status.SKIPPED, reason)
    recorder.close(skipped_key(skip), partial(runs.add, skipped_key(skip)))


def _facts(cell: Cell) -> dict[str, str]:
    return {
        "data_fingerprint": cell.data,
        "code_fingerprint": cell.code,
        "split": cell.split.method,
        "seed": str(cell.seed),
        "perfect_forecast": str(cell.perfect_forecast).lower(),
        "versions": ", ".join(f"{name} {version}" for name, version in versions().items()),
    }


def _label(
    plan: Plan, cell_key: str, stations: Sequence[str], model: str, feature_set: str, facts: dict[str, str]
) -> CellLabel:
    unit, simulated = plan.observations.unit or "unknown", plan.observations.simulated
    data = f"{unit}, SIMULATED" if simulated else unit
    facts = facts | {"unit": unit, "simulated": str(simulated).lower()}
    return CellLabel(cell_key, stations, model, feature_set, plan.experiment.tuning.metric, facts, data)
