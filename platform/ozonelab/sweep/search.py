"""Optuna, asked in fixed batches, so that neither workers nor interruptions can change what it proposes."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from ozonelab.spec.models import Range
from ozonelab.sweep.keys import key
from ozonelab.sweep.space import Search, grid_values, is_real, rounded

_RANDOM_TRIALS = 6
_MEMORY = 50
"""TPE's cost grows with its history, so a long search keeps this many of the best trials and of the newest."""
_GRID_BATCH = 1000
_ASKS_PER_SETTING = 1000
_INFORMED_ASKS = 3

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Tuner:
    """Yields batches of settings. Each must be answered with `tell` before the next."""

    def __init__(self, search: Search, seed: int, prunable: bool) -> None:
        self._search, self._seed = search, seed
        self._study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        self._values = {name: grid_values(values) for name, values in search.space.items() if isinstance(values, list)}
        self._distributions = {name: self._distribution(name) for name in search.space}
        self._tried: set[str] = set()
        self._open: list[optuna.Trial] = []
        # Settings that do not depend on results need not wait for them, unless they can be pruned by them.
        independent = _GRID_BATCH if search.exhaustive else max(_RANDOM_TRIALS, search.batch)
        self._first_size = search.batch if prunable else independent

    def __iter__(self) -> Iterator[list[dict[str, Any]]]:
        search, grid, number = self._search, self._search.grid(), 0
        if not search.exhaustive:
            self._enqueue({name: value for name, value in search.defaults.items() if self._holds(name, value)})
        while left := search.trials - len(self._tried):
            size = min(self._first_size if search.exhaustive or not number else search.batch, left)
            self._forget_old_trials()
            if search.exhaustive:
                for setting in islice(grid, size):
                    self._enqueue(setting)
            settings = [asked for position in range(size) if (asked := self._ask(number, position)) is not None]
            if not settings:
                return
            yield settings
            number += 1

    def tell(self, values: Sequence[float | None]) -> None:
        """The batch's validation scores, in its order. None stands for a trial that failed, which TPE then avoids."""
        for trial, value in zip(self._open, values, strict=True):
            self._study.tell(trial, math.inf if value is None else value)
        self._open = []

    def _ask(self, batch: int, position: int) -> dict[str, Any] | None:
        """A setting that was not tried yet. TPE repeats itself in small spaces, so chance takes over from it."""
        for attempt in range(_ASKS_PER_SETTING):
            if not self._search.exhaustive:
                seed = int(key(self._seed, batch, position, attempt)[:8], 16)
                self._study.sampler = (
                    optuna.samplers.TPESampler(seed=seed, n_startup_trials=2, constant_liar=True)
                    if batch and attempt < _INFORMED_ASKS
                    else optuna.samplers.RandomSampler(seed)
                )
            trial = self._study.ask(self._distributions)
            setting = self._search.defaults | {name: self._value(name, drawn) for name, drawn in trial.params.items()}
            if key(setting) not in self._tried:
                self._tried.add(key(setting))
                self._open.append(trial)
                return setting
            self._study.tell(trial, state=TrialState.FAIL)
        return None

    def _forget_old_trials(self) -> None:
        if len(self._study.get_trials(deepcopy=False)) > 3 * _MEMORY:
            done = (
                [] if self._search.exhaustive else self._study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
            )
            self._study = optuna.create_study(sampler=self._study.sampler)
            self._study.add_trials(sorted(done[:-_MEMORY], key=lambda trial: trial.values)[:_MEMORY] + done[-_MEMORY:])

    def _distribution(self, name: str) -> BaseDistribution:
        """Optuna sees positions in a list, which may then hold anything. Those of numbers keep their order."""
        values = self._search.space[name]
        if isinstance(values, Range):
            if is_real(values):
                return FloatDistribution(values.low, values.high, log=values.log)
            return IntDistribution(int(values.low), int(values.high), log=values.log)
        count = len(self._values[name])
        ordered = all(isinstance(value, int | float) for value in values)
        return IntDistribution(0, count - 1) if ordered else CategoricalDistribution(range(count))

    def _value(self, name: str, drawn: Any) -> Any:
        if name in self._values:
            return self._values[name][drawn]
        return rounded(drawn) if is_real(self._search.space[name]) else drawn

    def _holds(self, name: str, value: Any) -> bool:
        values = self._search.space.get(name, [])
        if isinstance(values, Range):
            return isinstance(value, int | float if is_real(values) else int) and values.low <= value <= values.high
        return value in values

    def _enqueue(self, setting: dict[str, Any]) -> None:
        self._study.enqueue_trial(
            {
                name: self._values[name].index(value) if name in self._values else value
                for name, value in setting.items()
            }
        )
