"""Whether the data given to a promoted model is what it needs, and how far its forecasts can be trusted if not."""

from dataclasses import dataclass, field

import numpy as np

from ozonelab.data.variables import is_chemistry_forecast
from ozonelab.errors import DataError
from ozonelab.operations.fitted_model import FittedModel
from ozonelab.samples.columns import column_of
from ozonelab.samples.panel import Panel
from ozonelab.samples.timing import delay

_LATE_HOURS, _LOST_HOURS, _DEAD_HOURS = 3, 6, 48
"""An input's age above which a forecast is degraded, above which it gives no all-clear, and is not made at all."""
_ENOUGH_HISTORY = 0.5
_FAR_OUTSIDE = 0.25
"""Of the training range. A record seldom holds for a day by that much, but another unit does."""


@dataclass
class InputCheck:
    """The outcome at one station."""

    degraded: np.ndarray
    """By origin: something that matters to the model was late or missing."""
    unsafe: np.ndarray
    """Origins × leads: so much was missing that a low forecast is no all-clear."""
    problems: list[str] = field(default_factory=list)
    minor_gaps: list[str] = field(default_factory=list)
    """What was filled in without degrading the forecast."""

    def add(self, origins: np.ndarray, text: str, matters: np.ndarray | bool = True) -> None:
        """Mark those of the origins at which it `matters` as degraded. The text describes the worst of them."""
        if origins.any():
            self.degraded |= origins & matters
            share = f" ({origins.sum()} of {len(origins)} origins)" if len(origins) > 1 else ""
            sentences = self.problems if (origins & matters).any() else self.minor_gaps
            sentences.append(text + share)

    def add_each(self, origins: dict[str, np.ndarray], text: str, matters: np.ndarray | bool = True) -> None:
        """One sentence for all the variables that have a problem. Their names take the place of `{}`."""
        if names := dict.fromkeys(column_of(name) for name, marked in origins.items() if marked.any()):
            self.add(np.any(list(origins.values()), axis=0), text.format(", ".join(names)), matters)


def check_inputs(fitted: FittedModel, panel: Panel, station: str, origins: np.ndarray, live: bool) -> InputCheck:
    """Gaps are filled as in the sweep. Raises DataError where no forecast should be made."""
    checker = _Checker(fitted, panel, station, origins)
    checker.ozone(live)
    checker.past_inputs(live)
    checker.inputs_ahead()
    return checker.result


def _matters(missing: dict[str, np.ndarray]) -> np.ndarray:
    """Where a model has lost one of ozone's main drivers, or half of these inputs."""
    drivers = [lost for name, lost in missing.items() if name == "temperature" or is_chemistry_forecast(name)]
    return np.any([np.mean(list(missing.values()), axis=0) >= 0.5, *drivers], axis=0)


class _Checker:
    def __init__(self, fitted: FittedModel, panel: Panel, station: str, origins: np.ndarray) -> None:
        self.fitted, self.recipe, self.panel, self.station, self.origins = (
            fitted,
            fitted.recipe,
            panel,
            station,
            origins,
        )
        self.position, self.leads = panel.stations.index(station), np.array(fitted.recipe.task.leads)
        self.lacks = fitted.serves[station].lacks
        self.hours_per_step = 24 / panel.clock.per_day
        self._valid: dict[str, np.ndarray] = {}
        self.result = InputCheck(np.zeros(len(origins), bool), np.zeros((len(origins), len(self.leads)), bool))

    def ozone(self, live: bool) -> None:
        recipe, age = self.recipe, self._age("o3")
        if recipe.reads_ozone and np.isinf(age).all():
            raise DataError(f"the data holds no valid ozone at {self.station} up to the origin.")
        if live and recipe.task.horizon and _DEAD_HOURS < age[0] < np.inf:
            raise DataError(f"the last valid ozone at {self.station} is {_spell(age[0])} older than the origin.")
        if recipe.reads_ozone:
            self.result.add(age > 0, f"ozone is {_spell(age.max())} late, and was filled in")
            self.result.unsafe[age > _LOST_HOURS] = True
            days = max(recipe.features.same_hour, recipe.model.history_days)
            short, text = self._history("o3", max(recipe.features.ozone_lags, days * self.panel.clock.per_day))
            self.result.add(short & (age == 0), text)

    def past_inputs(self, live: bool) -> None:
        ages = {name: self._age(name) for name in self.recipe.columns.past[1:] if name not in self.lacks}
        if not ages:
            return
        absent = {name: np.isinf(age).all() for name, age in ages.items()}
        if _matters(absent):
            name = next(name for name in absent if absent[name])
            raise DataError(
                f"{self.fitted.model} needs {column_of(name)} at {self.station}, and the data holds none up to the "
                "origin."
            )
        if live and not self.recipe.task.horizon and min(age[0] for age in ages.values()) > _DEAD_HOURS:
            raise DataError(f"all inputs at {self.station} ended more than {_spell(_DEAD_HOURS)} before the origin.")
        histories = {name: self._history(name, self.recipe.features.input_lags) for name in ages}
        # A real network lacks some minor input on most mornings.
        matters = _matters({name: (age > _LATE_HOURS) | histories[name][0] for name, age in ages.items()})
        self.result.add_each({name: np.isinf(age) for name, age in ages.items()}, "there is no {}", matters)
        late = {name: (age > _LATE_HOURS) & ~np.isinf(age) for name, age in ages.items()}
        longest = max(age[late[name]].max(initial=0) for name, age in ages.items())
        self.result.add_each(late, f"the last {_spell(longest)} of {{}} had to be filled in", matters)
        for name, (short, text) in histories.items():
            self.result.add(short & (ages[name] <= _LATE_HOURS), text, matters)
        self.result.unsafe[_matters({name: age > _LOST_HOURS for name, age in ages.items()})] = True

    def inputs_ahead(self) -> None:
        columns, missing = self.recipe.columns, {}
        for name in [name for name in columns.ahead if name not in self.lacks]:
            if name in columns.issued and name not in self.panel.issued:
                values = np.full(self.result.unsafe.shape, np.nan)
            else:
                values = self.panel.ahead(name, self.origins[:, None], self.leads)[self.position]
            if name not in self.panel.issued and name not in columns.issued and np.isnan(values).all():
                raise DataError(
                    f"{self.fitted.model} needs {column_of(name)} at {self.station} for the times that it forecasts. "
                    "Add those future rows."
                )
            self._range(name, values[~np.isnan(values)])
            missing[name] = np.isnan(values) & (self.leads <= self.fitted.usual_reach.get(name, np.inf))
        if not missing:
            return
        self.result.unsafe |= _matters(missing)
        gaps = {name: leads.any(axis=1) for name, leads in missing.items()}
        share = max(leads.mean(axis=1).max() for leads in missing.values())
        self.result.add_each(gaps, f"the forecast of {{}} is missing for {share:.0%} of the leads")
        late = {name: self._issue_is_late(name) & ~gaps[name] for name in missing if name in self.panel.issued}
        self.result.add_each(late, "the newest forecast of {} is missing, so an older one was used")

    def _valid_rows(self, name: str) -> np.ndarray:
        """Up to the last origin."""
        if name not in self._valid:
            values = self.panel.values[name][self.position] if name in self.panel.values else np.empty(0)
            self._valid[name] = np.flatnonzero(~np.isnan(values[: self.origins.max() + 1]))
        return self._valid[name]

    def _age(self, name: str) -> np.ndarray:
        """By origin, how many hours older than it should be the newest valid value is. Infinite if there is none."""
        newest, valid = self.origins - delay(self.recipe.task, self.panel.clock, name), self._valid_rows(name)
        if not len(valid):
            return np.full(len(newest), np.inf)
        counts = np.searchsorted(valid, newest, side="right")
        return np.where(counts > 0, (newest - valid[counts - 1]) * self.hours_per_step, np.inf)

    def _history(self, name: str, lags: int) -> tuple[np.ndarray, str]:
        """The origins that lack too much of the history that the model reads, and a sentence that says so."""
        if len(valid := self._valid_rows(name)):
            self._range(name, self.panel.values[name][self.position, valid[-self.panel.clock.per_day :]])
        needed = max([lags, 1, *(size for variable, size in self.recipe.columns.rolling if variable == name)])
        newest = self.origins - delay(self.recipe.task, self.panel.clock, name)
        shares = (np.searchsorted(valid, newest, "right") - np.searchsorted(valid, newest - needed, "right")) / needed
        short = (shares < _ENOUGH_HISTORY) & (needed * self.hours_per_step > _LATE_HOURS)
        return short, (
            f"{column_of(name)} has {shares.min():.0%} of the {needed} newest values that {self.fitted.model} "
            "reads, and the rest was filled in"
        )

    def _issue_is_late(self, name: str) -> np.ndarray:
        """Whether, by each origin, more time has passed since the last issue than usually lies between two."""
        issues = np.unique(self.panel.issued[name][self.position].first_origins)
        issues = issues[issues <= self.origins.max()]
        if not len(issues):
            return np.zeros(len(self.origins), bool)
        interval = np.median(np.diff(issues)) if len(issues) > 3 else self.panel.clock.per_day
        newest = issues[np.maximum(np.searchsorted(issues, self.origins, side="right") - 1, 0)]
        return self.origins - newest >= interval

    def _range(self, name: str, values: np.ndarray) -> None:
        if name not in self.fitted.ranges or not len(values):
            return
        low, high = self.fitted.ranges[name]
        margin, typical = _FAR_OUTSIDE * (high - low), np.median(values)
        if not low - margin <= typical <= high + margin:
            self.result.unsafe[:] = True
            self.result.add(
                np.ones(len(self.origins), bool),
                f"{column_of(name)} is around {typical:.4g}, but {self.fitted.model} was trained on {low:.4g} to "
                f"{high:.4g}. If it is in another unit, give that with data.units",
            )


def _spell(hours: float) -> str:
    if np.isinf(hours):
        return "days"
    return f"{hours:.3g} h" if hours < _DEAD_HOURS else f"{hours / 24:,.0f} days"
