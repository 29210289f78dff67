"""The work on one cell: tune on validation, test the chosen setting once, and record both."""

import math
from collections.abc import Callable
from functools import partial
from itertools import accumulate, groupby
from statistics import median
from typing import Any

from ozonelab.evaluation.launch import Status
from ozonelab.sweep import scoring, trial
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.job import Job, JobResult
from ozonelab.sweep.keys import key
from ozonelab.sweep.schedule import Steps
from ozonelab.sweep.search import Tuner
from ozonelab.tracking.recorder import CellRecorder
from ozonelab.tracking.records import Setting, TrialRecord

_REFIT_JOBS = 32


class CellSweep:
    def __init__(self, cell: Cell, recorder: CellRecorder, advance: Callable[[int, bool], None]) -> None:
        """`advance` is told of finished units of work, and whether they were computed now."""
        self.cell, self.recorder, self._advance = cell, recorder, advance
        self._reported = 0
        self._trials: list[TrialRecord] = []
        self._best: tuple[float, str, trial.Validation] | None = None
        self._problem: JobResult | None = None

    def steps(self) -> Steps:
        cell = self.cell
        chosen: Setting | None = cell.search.defaults
        if cell.search.space:
            yield from self._tune()
            self.recorder.end_tuning(self._trials)
            usable = [record for record in self._trials if record.status == Status.OK]
            chosen = min(usable, key=self._rank).params if usable else None
        if chosen is not None and not self.recorder.reuse(cell.result_key(chosen)):
            yield from self._test(chosen)
        if not self.recorder.concluded:
            problem = self._problem or JobResult(error="no tuning trial gave a validation score")
            status = Status.SKIPPED if problem.skipped else Status.FAILED
            self.recorder.record_problem(status, problem.skipped or problem.error, problem.traceback)
        self._report(cell.search.trials + 1 - self._reported, computed=False)

    def _tune(self) -> Steps:
        cell, known = self.cell, self.recorder.earlier_trials()
        tuner = Tuner(cell.search, cell.seed, cell.recipe.model.prunable)
        for settings in tuner:
            bar = None if cell.search.exhaustive else self._median_curve()
            keys = [cell.trial_key(setting, bar) for setting in settings]
            new = [setting for setting, name in zip(settings, keys, strict=True) if name not in known]
            self._report(len(settings) - len(new), computed=False)
            yield [
                Job.of(cell, trial.validate, (group, bar), partial(self._record_trials, group, bar, known))
                for group in self._sharing_a_fit(new)
            ]
            if self._problem and self._problem.skipped and not known:
                return
            records = [known.pop(name, None) for name in keys]
            self._trials += filter(None, records)
            tuner.tell([record.metrics.get(f"val_{cell.search.metric}") if record else None for record in records])

    def _record_trials(
        self, settings: list[Setting], bar: list[float] | None, known: dict[str, TrialRecord], outcome: JobResult
    ) -> None:
        if outcome.value is None:
            self._problem = outcome
        if outcome.skipped:
            return
        for setting, result in zip(settings, outcome.value or [None] * len(settings), strict=True):
            record = TrialRecord(self.cell.trial_key(setting, bar), setting, Status.FAILED)
            curves = result.details.get("loss_curve", {}) if result else {}
            if result:
                record.status = Status.PRUNED if result.details.get("pruned") else Status.OK
                # MLflow stores no undefined score, and a resumed search must see what this one sees.
                record.metrics = {name: value for name, value in result.scores.items() if math.isfinite(value)}
                record.curve = curves.get("validation", [])
            if record.status == Status.OK and (self._best is None or self._rank(record) < self._best[:2]):
                self._best = (*self._rank(record), result)
            self.recorder.record_trial(record, list(self.cell.search.space), curves, outcome.host, outcome.traceback)
            known[record.key] = record
            self._report(1, computed=True)

    def _test(self, chosen: Setting) -> Steps:
        cell = self.cell
        size = math.ceil(cell.refits / _REFIT_JOBS)
        blocks = [range(cell.refits)[start : start + size] for start in range(0, cell.refits, size)]
        tests = [(repeat, block) for repeat in range(cell.repeats) for block in blocks]
        work: dict[Any, tuple[Callable[..., Any], tuple[Any, ...]]] = {
            name: (trial.test, (chosen, *name)) for name in tests
        }
        results: dict[Any, JobResult] = {}
        # A fit that several settings shared has not tried doing without the archives, as intervals need.
        is_whole = not (cell.recipe.model.staged and cell.recipe.columns.issued)
        if self._best and self._best[1] == key(chosen) and is_whole:
            results["validation"] = JobResult([self._best[2]])
        else:
            work["validation"] = trial.validate, ([chosen], None)
        yield [Job.of(cell, *job, partial(results.__setitem__, name)) for name, job in work.items()]
        if all(outcome.value is not None for outcome in results.values()):
            repeats = [[results[repeat, block].value for block in blocks] for repeat in range(cell.repeats)]
            yield [
                Job.of(
                    cell,
                    scoring.score,
                    (results["validation"].value[0], repeats),
                    partial(results.__setitem__, "score"),
                )
            ]
        self._problem = next((outcome for outcome in results.values() if outcome.value is None), None)
        if self._problem is None:
            for result in results["score"].value:
                self.recorder.record_result(
                    result.station,
                    cell.result_key(chosen),
                    chosen,
                    result.metrics,
                    result.details,
                    result.files,
                    results[tests[0]].host,
                )
        self._report(1 if cell.search.space else 2, computed=True)

    def _rank(self, record: TrialRecord) -> tuple[float, str]:
        """Ties go by the setting, not by which trial ended first."""
        return record.metrics.get(f"val_{self.cell.search.metric}", math.inf), key(record.params)

    def _sharing_a_fit(self, settings: list[Setting]) -> list[list[Setting]]:
        if not self.cell.recipe.model.staged:
            return [[setting] for setting in settings]

        def rest(setting: Setting) -> str:
            return key(setting | {"iterations": None})

        return [list(group) for _, group in groupby(sorted(settings, key=rest), rest)]

    def _median_curve(self) -> list[float] | None:
        """For each epoch, the median of the best losses that earlier batches' trials had reached by then."""
        curves = [
            list(accumulate(record.curve, min))
            for record in self._trials
            if record.curve and record.status == Status.OK
        ]
        epochs = range(max(map(len, curves), default=0))
        return [median(curve[min(epoch, len(curve) - 1)] for curve in curves) for epoch in epochs] or None

    def _report(self, units: int, computed: bool) -> None:
        self._reported += units
        self._advance(units, computed)
