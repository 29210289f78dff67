"""The work on one cell: tune on validation, test the chosen setting once, and record both."""

from collections.abc import Callable, Generator
from functools import partial
from itertools import accumulate
from statistics import median
from typing import Any

from ozonelab.evaluation.launch import Status
from ozonelab.sweep import scoring, trial
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.cell_jobs import Rank, rank, test_and_score, try_settings
from ozonelab.sweep.grouping import refit_blocks, setting_groups
from ozonelab.sweep.job import Job, JobResult
from ozonelab.sweep.keys import key
from ozonelab.sweep.schedule import Steps
from ozonelab.sweep.search import Tuner
from ozonelab.tracking.recorder import CellRecorder
from ozonelab.tracking.records import CellRun, Setting, TrialRecord

_MANY_FORECASTS_A_DAY = 50_000
Work = tuple[Callable[..., Any], tuple[Any, ...]]
"""A job's function, and its arguments after the panel and the cell."""


class CellSweep:
    def __init__(self, cell: Cell, recorder: CellRecorder, advance: Callable[[int, bool], None]) -> None:
        """`advance` is told of units of work once they are stored, and whether they were computed now."""
        self.cell, self.recorder, self._advance = cell, recorder, advance
        self._units_left = cell.search.trials + 1
        self._trials: list[TrialRecord] = []
        self._known: dict[str, TrialRecord] = {}
        self._best: tuple[Rank, trial.Validation] | None = None
        self._problem: JobResult | None = None

    def steps(self, stored: Callable[[list[CellRun]], None]) -> Steps:
        """`stored` is given the cell's runs once they are in the store, which may be after the last step."""
        cell, computed = self.cell, 0
        chosen: Setting | None = cell.search.defaults
        if cell.search.space:
            yield from self._tune()
            self.recorder.end_tuning(self._trials)
            usable = [record for record in self._trials if record.status == Status.OK]
            chosen = min(usable, key=lambda one: rank(cell, one.params, one.metrics)).params if usable else None
        if chosen is not None and not self.recorder.reuse(cell.result_key(chosen)):
            yield from self._test(chosen)
            computed = 1 if cell.search.space else 2
        if not self.recorder.concluded:
            problem = self._problem or JobResult(error="no tuning trial gave a validation score")
            status = Status.SKIPPED if problem.skipped else Status.FAILED
            self.recorder.record_problem(status, problem.skipped or problem.error, problem.traceback)
        advance, not_computed = self._advance, self._units_left - computed

        def report(runs: list[CellRun]) -> None:
            stored(runs)
            advance(computed, True)
            advance(not_computed, False)

        self.recorder.close(cell.search_key, report)

    def _tune(self) -> Steps:
        cell = self.cell
        if self.recorder.reading:
            yield self.recorder.reading
        known = self._known = self.recorder.earlier_trials()
        tuner = Tuner(cell.search, cell.seed, cell.recipe.model.prunable)
        for settings in tuner:
            bar = None if cell.search.exhaustive else self._median_curve()
            keys = [cell.trial_key(setting, bar) for setting in settings]
            new = [setting for setting, name in zip(settings, keys, strict=True) if name not in known]
            self._units_left -= len(settings) - len(new)
            self._advance(len(settings) - len(new), False)
            alone: list[Setting] = []
            yield [self._trial_job(group, bar, alone) for group in setting_groups(cell, new)]
            yield [self._trial_job([setting], bar, alone) for setting in alone]
            if self._problem and self._problem.skipped and not known:
                return
            records = [known.pop(name, None) for name in keys]
            self._trials += filter(None, records)
            tuner.tell([record.metrics.get(f"val_{cell.search.metric}") if record else None for record in records])

    def _trial_job(self, settings: list[Setting], bar: list[float] | None, alone: list[Setting]) -> Job:
        """If several settings fail together, they are added to `alone`, since one of them may be to blame."""

        def done(outcome: JobResult) -> None:
            if outcome.value is None and len(settings) > 1:
                alone.extend(settings)
            else:
                self._record_trials(settings, bar, outcome)

        return Job.of(self.cell, try_settings, (settings, bar, self._best[0] if self._best else None), done)

    def _record_trials(self, settings: list[Setting], bar: list[float] | None, outcome: JobResult) -> None:
        cell = self.cell
        if outcome.value is None:
            self._problem = outcome
        if outcome.skipped:
            return
        for setting, result in zip(settings, outcome.value or [None], strict=True):
            record = TrialRecord(cell.trial_key(setting, bar), setting, Status.FAILED)
            curves = result.details.get("loss_curve", {}) if result else {}
            if result:
                record.status = Status.PRUNED if result.details.get("pruned") else Status.OK
                record.metrics, record.curve = result.scores, curves.get("validation", [])
            if result and result.validation:
                place = rank(cell, setting, result.scores)
                if self._best is None or place < self._best[0]:
                    self._best = place, result.validation
            self._known[record.key] = record
            self._units_left -= 1
            stored = partial(self._advance, 1, True)
            self.recorder.record_trial(record, list(cell.search.space), curves, outcome.host, outcome.traceback, stored)

    def _test(self, chosen: Setting) -> Steps:
        cell, blocks, validation = self.cell, refit_blocks(self.cell), self._validation_of(chosen)
        # Fits that take a while run side by side if there are several, unless their forecasts are too large to send.
        has_one_fit_left = validation is not None and cell.repeats == 1
        if len(blocks) == 1 and (cell.recipe.is_quick or has_one_fit_left or self._is_large()):
            (outcome,) = yield from self._run([(test_and_score, (chosen, validation))])
        else:
            outcome = yield from self._test_in_blocks(chosen, blocks, validation)
        self._problem = outcome if outcome.value is None else None
        result_key = cell.result_key(chosen)
        for one in outcome.value or ():
            self.recorder.record_result(
                one.station, result_key, chosen, one.metrics, one.details, one.files, outcome.host
            )

    def _test_in_blocks(
        self, chosen: Setting, blocks: list[range], validation: trial.Validation | None
    ) -> Generator[list[Job], None, JobResult]:
        """Gives the scores, or the first problem."""
        work: list[Work] = [] if validation else [(trial.validate, ([chosen], None))]
        work += [(trial.test, (chosen, repeat, block)) for repeat in range(self.cell.repeats) for block in blocks]
        outcomes = yield from self._run(work)
        if problem := next((outcome for outcome in outcomes if outcome.value is None), None):
            return problem
        validation = validation or outcomes.pop(0).value[0]
        tests = [outcome.value for outcome in outcomes]
        repeats = [tests[start : start + len(blocks)] for start in range(0, len(tests), len(blocks))]
        (scored,) = yield from self._run([(scoring.score, (validation, repeats))])
        scored.host = outcomes[0].host
        return scored

    def _run(self, work: list[Work]) -> Generator[list[Job], None, list[JobResult]]:
        outcomes: dict[int, JobResult] = {}
        yield [Job.of(self.cell, *job, partial(outcomes.__setitem__, position)) for position, job in enumerate(work)]
        return [outcomes[position] for position in range(len(work))]

    def _is_large(self) -> bool:
        cell, task = self.cell, self.cell.recipe.task
        origins = 24 if task.origin_hour is None and not task.daily else 1
        return cell.repeats == 1 and len(cell.stations) * task.horizon * origins > _MANY_FORECASTS_A_DAY

    def _validation_of(self, chosen: Setting) -> trial.Validation | None:
        """If tuning has left one that the test can use."""
        recipe = self.cell.recipe
        # A fit that several settings shared has not tried doing without the archives, as intervals need.
        if self._best is None or (recipe.model.staged and recipe.columns.issued):
            return None
        (_, setting_key), validation = self._best
        return validation if setting_key == key(chosen) else None

    def _median_curve(self) -> list[float] | None:
        """For each epoch, the median of the best losses that earlier batches' trials had reached by then."""
        curves = [
            list(accumulate(record.curve, min))
            for record in self._trials
            if record.curve and record.status == Status.OK
        ]
        epochs = range(max(map(len, curves), default=0))
        return [median(curve[min(epoch, len(curve) - 1)] for curve in curves) for epoch in epochs] or None
