"""Which origins train, validate and test."""

import math
from calendar import monthrange
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from ozonelab.errors import NotApplicable
from ozonelab.samples.panel import Panel
from ozonelab.samples.timing import delay, in_scope, is_origin
from ozonelab.spec.task import Split, Task
from ozonelab.spec.values import spell

MIN_TRAINING_ROWS = 20
_WHOLE_SEASON = 0.5
"""A season is whole when the data spans it and holds this share of its ozone values."""
_VALIDATION_SHARE = 0.25
_YEAR = timedelta(days=365)
_SEASON_DAYS = 90
_LEAST_ARCHIVE_DAYS = 100
"""Validation keeps to the days that forecast archives cover, if there are so many: only there is their worth seen."""
_MOST_FOLDS = 3


@dataclass(frozen=True)
class Fold:
    """What one fit learns from, and the origins that it then forecasts from."""

    train: np.ndarray
    """The origins to learn from."""
    seen: np.ndarray
    """Whether a fit may learn from each row. Rows past its end are withheld from the fit altogether."""
    test: np.ndarray
    """The origins to forecast from."""


@dataclass(frozen=True)
class Refits:
    """A run of test folds, without an array of rows for each."""

    first: Fold
    starts: np.ndarray
    ends: np.ndarray
    """Each refit may learn from its start to the row before its end."""
    tests: list[np.ndarray]
    train: np.ndarray
    """The origins that any of them learns from."""


class Splits:
    """The folds of one panel. `split` is the one given, with its validation and folds filled in."""

    def __init__(self, panel: Panel, task: Task, split: Split, seed: int) -> None:
        self.task, self.split, self.clock = task, split, panel.clock
        self._archives_start = panel.archives_start()
        self.leads = np.array(task.leads)
        self.notes: list[str] = []
        self._delay = delay(task, panel.clock, "o3")
        rows = np.arange(len(panel))
        reported = panel.reported.max(axis=0)
        self.scope = in_scope(task, panel.clock, rows)
        if task.latest_season:
            self.scope &= self._latest_season(rows, reported)
        self._issuing = is_origin(task, panel.clock, rows)
        self.scored = self.scope & reported
        if self.scored.sum() < 2 * MIN_TRAINING_ROWS:
            raise NotApplicable(
                f"there are only {self.scored.sum()} ozone values{task.scope_text}, "
                f"and at least {2 * MIN_TRAINING_ROWS} are needed"
            )
        self._random = np.random.default_rng(seed)
        if split.validation is not None or split.method != "time":
            self._settle(split.validation or _VALIDATION_SHARE, 1)
        if split.shuffles_test:
            self._draw_test()
        else:
            self._follow_time()
        for fold in self.validation:
            if len(fold.train) < MIN_TRAINING_ROWS or not len(fold.test):
                raise NotApplicable(
                    f"too little ozone before the test period: it gives {len(fold.train)} forecasts to train on and "
                    f"{len(fold.test)} to validate, and needs {MIN_TRAINING_ROWS} and 1. Give more data, or see "
                    "split.test and task.origin_hour"
                )

    @property
    def refits(self) -> int:
        return len(self._refit_origins)

    def test_fold(self, refit: int) -> Fold:
        if self.split.shuffles_test:
            return self._drawn_fold(self._training, self.test_origins)
        return self._past_fold(self._refit_origins[refit])

    def test_folds(self, refits: range) -> Refits:
        tests = [self._refit_origins[refit] for refit in refits]
        ends = np.array([test[0] for test in tests]) - self._delay + 1
        starts = self._window_starts(ends)
        train = self._fold(np.arange(ends[-1]) >= starts.min(), tests[-1]).train
        return Refits(self.test_fold(refits[0]), starts, ends, tests, train)

    def whole_fold(self) -> Fold:
        """All the data, for a model that forecasts beyond its end."""
        return self._past_fold(np.array([len(self.scope) - 1 + self._delay]))

    def learnable_rows(self, fold: Fold) -> np.ndarray:
        """The rows with ozone that a fit may learn from."""
        return np.flatnonzero(fold.seen & self.scored[: len(fold.seen)])

    def lack_of_ozone(self, panel: Panel, position: int) -> str | None:
        """Why a station cannot be trained, validated or tested once its faulty readings are set aside, if so."""
        checked = self.scope & ~np.isnan(panel.values["o3"][position])
        measured = self.scope & ~np.isnan(panel.observed[position])
        *validation, test = (
            checked[: len(fold.seen)][fold.seen].sum() for fold in [*self.validation, self.test_fold(0)]
        )
        if test < MIN_TRAINING_ROWS or not all(validation):
            return "too little valid ozone in the training period"
        if not any(len(self._reaching(checked, fold.test)) for fold in self.validation):
            return "no valid ozone in the validation period"
        if not len(self._reaching(measured, self.test_origins)):
            return "no valid ozone in the test period"
        return None

    def _settle(self, validation: float | timedelta | datetime, folds: int) -> None:
        self.folds = self.split.folds or folds
        self.split = self.split.model_copy(update={"validation": validation, "folds": self.folds})

    def _cover_seasons(self, scored: np.ndarray) -> None:
        """Validate on the last year of training, or on as much of it as leaves a season to learn from.

        No fold forecasts for much longer than it has trained, as its errors would say little of the final fit's.
        """
        day_starts = scored[np.unique(scored // self.clock.per_day, return_index=True)[1]]
        if np.sum(day_starts >= self._archives_start) >= _LEAST_ARCHIVE_DAYS:
            day_starts = day_starts[day_starts >= self._archives_start]
        scored = scored[scored >= day_starts[0]]
        start = self._start_of(_VALIDATION_SHARE, scored)
        if len(day_starts) > _SEASON_DAYS:
            last_year = min(self._start_of(_YEAR, scored), day_starts[-_SEASON_DAYS])
            start = max(last_year, min(start, day_starts[_SEASON_DAYS]))
        validated_per_trained = np.sum(scored >= start) / max(np.sum(scored < start), 1)
        folds = math.ceil(validated_per_trained - 0.25)
        self._settle(self.clock.times(np.array(start)).item(), min(max(folds, 1), _MOST_FOLDS))

    def _follow_time(self) -> None:
        scored = np.flatnonzero(self.scored)
        start = self._start_of(self.split.test, scored)
        if isinstance(self.split.test, timedelta) and np.mean(scored < start) < 1 / 3:
            start = self._start_of(0.25, scored)
            self.notes.append(
                f"The data is too short to hold out {spell(self.split.test)}, so its last quarter is the test."
            )
        self.test_origins = self._origins(self.scope, start, scored[-1])
        if not len(self.test_origins):
            raise NotApplicable("the test period holds no forecast (see split.test and task.horizon)")
        every = self.clock.steps(self.split.refit_every) if self.split.refit_every else len(self.scope)
        changes = np.flatnonzero(np.diff((self.test_origins - self.test_origins[0]) // every)) + 1
        self._refit_origins = np.split(self.test_origins, changes)

        self.training_rows = max(int(self.test_origins[0]) - self._delay + 1, 0)
        last = min(self.training_rows, start) - 1
        scored = scored[scored <= last]
        if len(scored) < MIN_TRAINING_ROWS:
            raise NotApplicable("too little ozone before the test period to train on (see split.test)")
        if self.split.method == "shuffled":
            self._draw_validation(self._origins(self.scored, 0, last))
            return
        if self.split.method == "blocked" and self.folds > 1:
            blocks = np.array_split(self._origins(self.scored, scored[0], last), self.folds)
            self.validation = [self._blocked_fold(block, last) for block in blocks]
            return
        if self.split.validation is None:
            self._cover_seasons(scored)
        assert self.split.validation is not None
        start = self._start_of(self.split.validation, scored)
        if isinstance(self.split.validation, timedelta):
            start = max(start, self._start_of(0.5, scored))
        blocks = np.array_split(self._origins(self.scored, start, last), self.folds)
        self.validation = [self._past_fold(block) for block in blocks]

    def _draw_test(self) -> None:
        assert isinstance(self.split.test, float)
        self.training_rows = len(self.scope)
        drawn = self._random.permutation(self._origins(self.scored, 0, len(self.scope) - 1))
        test, rest = np.split(drawn, [max(round(len(drawn) * self.split.test), 1)])
        self.test_origins, self._training = np.sort(test), np.sort(rest)
        self._refit_origins = [self.test_origins]
        self._draw_validation(self._training)

    def _draw_validation(self, origins: np.ndarray) -> None:
        assert isinstance(self.split.validation, float)
        drawn = self._random.permutation(origins)
        hold_out = [drawn[: round(len(drawn) * self.split.validation)]]
        blocks = np.array_split(drawn, self.folds) if self.folds > 1 else hold_out
        self.validation = [self._drawn_fold(np.setdiff1d(origins, block), np.sort(block)) for block in blocks]

    def _start_of(self, period: float | timedelta | datetime, scored: np.ndarray) -> int:
        """The first row of a period at the end of the scored rows."""
        if isinstance(period, datetime):
            return self.clock.row(np.datetime64(period))
        if isinstance(period, timedelta):
            return int(scored[-1]) + 1 - self.clock.steps(period)
        return int(scored[min(round(len(scored) * (1 - period)), len(scored) - 1)])

    def _origins(self, wanted: np.ndarray, first: int, last: int) -> np.ndarray:
        """Origins whose leads all lie from `first` to `last`, and reach a wanted row."""
        origins = np.arange(max(first - self.leads[0], 0), max(last - self.leads[-1] + 1, 0))
        return self._reaching(wanted, origins)

    def _reaching(self, wanted: np.ndarray, origins: np.ndarray) -> np.ndarray:
        before = np.concatenate([[0], np.cumsum(wanted)])
        reached = before.take(origins + self.leads[-1] + 1, mode="clip") > before.take(
            origins + self.leads[0], mode="clip"
        )
        return origins[reached & self._issuing[origins]]

    def _fold(self, seen: np.ndarray, test: np.ndarray) -> Fold:
        return Fold(self._reaching(seen & self.scored[: len(seen)], np.arange(len(seen))), seen, test)

    def _past_fold(self, test: np.ndarray) -> Fold:
        seen = np.ones(max(test[0] - self._delay + 1, 0) if len(test) else 0, bool)
        seen[: self._window_starts(np.array([len(seen)]))[0]] = False
        return self._fold(seen, test)

    def _window_starts(self, ends: np.ndarray) -> np.ndarray:
        """The first row that a fit may learn from, for each of these ends of training."""
        if not self.split.window:
            return np.zeros_like(ends)
        window, scored = self.clock.steps(self.split.window), np.flatnonzero(self.scored)
        known = np.searchsorted(scored, ends)
        # A window that falls into an outage, or out of the season, ends with the ozone before it.
        is_empty = (known > 0) & (known - np.searchsorted(scored, ends - window) < MIN_TRAINING_ROWS)
        ends = np.where(is_empty, scored[np.maximum(known - MIN_TRAINING_ROWS, 0)] + 1, ends)
        return np.maximum(ends - window, 0)

    def _blocked_fold(self, test: np.ndarray, last: int) -> Fold:
        seen = np.ones(last + 1, bool)
        if len(test):
            seen[test[0] + self.leads[0] : test[-1] + self.leads[-1] + 1] = False
        return self._fold(seen, test)

    def _drawn_fold(self, train: np.ndarray, test: np.ndarray) -> Fold:
        seen = np.zeros(self.training_rows, bool)
        for lead in self.leads:
            seen[train + lead] = True
        return Fold(train, seen, test)

    def _latest_season(self, rows: np.ndarray, reported: np.ndarray) -> np.ndarray:
        months = set(self.task.months)
        first_month = min((month for month in months if (month - 2) % 12 + 1 not in months), default=1)
        season = (self.clock.times(rows).astype("datetime64[M]").astype(int) - (first_month - 1)) // 12
        days = sum(monthrange(2001, month)[1] for month in months)
        for candidate in np.unique(season)[::-1]:
            inside = (season == candidate) & self.scope
            spanned = np.unique(rows[inside] // self.clock.per_day).size
            if spanned >= days and reported[inside].mean() >= _WHOLE_SEASON:
                return inside
        raise NotApplicable(f"no whole season of months {sorted(months)} (see task.months and task.latest_season)")
