"""The daily table: each day's MDA8 and highest hour as distributions, with probabilities, a warning and a category."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ozonelab.evaluation.probability import warning_cases
from ozonelab.pipeline.errors import Cases, DayErrors
from ozonelab.pipeline.quantiles import KNOTS, chance_above, interval_levels
from ozonelab.pipeline.warnings import Choice, Threshold
from ozonelab.spec.experiment import Experiment
from ozonelab.standards.daily import Measure
from ozonelab.standards.limits import Standard, UnitNeeded, exceeds, standard

KEYS = ["station", "model", "feature_set", "origin", "day", "days_ahead"]
COLUMNS = [
    *KEYS,
    *["observed", "mda8", "lower", "upper", "probability", "warning", "category"],
    *["observed_maximum", "maximum", "maximum_lower", "maximum_upper", "maximum_probability", "alert_probability"],
]
"""What users get. Inside, the table also holds what a calibration learns from."""
OBSERVED = {Measure.MDA8: "observed", Measure.MAXIMUM: "observed_maximum"}
BOUNDS = {Measure.MDA8: ("lower", "upper"), Measure.MAXIMUM: ("maximum_lower", "maximum_upper")}
PROBABILITIES = {Measure.MDA8: ("probability",), Measure.MAXIMUM: ("maximum_probability", "alert_probability")}


@dataclass(frozen=True)
class Goal:
    """What distributions are made for."""

    coverage: float = 0.9
    standard: Standard | None = None
    """None where it needs a unit that is not known."""
    warn_above: float | None = None
    """The user's probability for a warning."""

    @classmethod
    def of(cls, experiment: Experiment, unit: str | None) -> "Goal":
        try:
            limits = standard(experiment.standard, unit)
        except UnitNeeded:
            if experiment.tuning.metric == "brier":
                raise
            limits = None
        return cls(experiment.intervals, limits, experiment.warn_above)


@dataclass(frozen=True)
class DailyCalibration:
    """Turns estimates into the daily table.

    A table of estimates has `KEYS`, `known_day`, `unaided`, `teaches` and, for each measure, its observed value and
    `estimate_`, `reached_` and `measured_` before its name. `measured_` is what a forecaster could know of the outcome.
    """

    errors: dict[Measure, DayErrors] = field(default_factory=dict)
    threshold: Threshold = field(default_factory=Threshold)

    @classmethod
    def fit(
        cls, estimates: Sequence[pd.DataFrame], goal: Goal, unaided_factor: float = 1.0
    ) -> list["DailyCalibration"]:
        """One for each table. They share their threshold, as a station seldom has enough exceedances of its own."""
        errors = []
        for table in estimates:
            fitted = {measure: DayErrors.fit(_cases(table, measure), unaided_factor) for measure in Measure}
            errors.append({measure: one for measure, one in fitted.items() if one})
        if goal.warn_above:
            threshold = Threshold(goal.warn_above, Choice.USER)
        else:
            days = pd.concat([cls(own).table(table, goal) for own, table in zip(errors, estimates, strict=True)])
            days = as_known(days)
            judged, probability, happened = warning_cases(days, goal.standard)
            threshold = Threshold.choose(probability, happened, days["day"].to_numpy()[judged])
        return [cls(own, threshold) for own in errors]

    def table(self, estimates: pd.DataFrame, goal: Goal) -> pd.DataFrame:
        columns: dict[str, np.ndarray] = {}
        for measure in Measure:
            columns |= self._distribution(_cases(estimates, measure), estimates, measure, goal)
        return self.judged(pd.concat([estimates, pd.DataFrame(columns, estimates.index)], axis=1), goal)

    def judged(self, days: pd.DataFrame, goal: Goal) -> pd.DataFrame:
        """With the warning and the category. Without a probability there is no warning, and no all-clear either."""
        chance = days["probability"].to_numpy()
        if Measure.MDA8 not in self.errors:
            chance = days["maximum_probability"].to_numpy()
        warning = pd.arrays.BooleanArray(chance > self.threshold.probability, np.isnan(chance))
        category = goal.standard.category(days["mda8"].to_numpy(), days["maximum"].to_numpy()) if goal.standard else ""
        return days.assign(warning=warning, category=pd.Series(category, days.index, "str"))

    def _distribution(
        self, cases: Cases, estimates: pd.DataFrame, measure: Measure, goal: Goal
    ) -> dict[str, np.ndarray]:
        names = [measure.value, *BOUNDS[measure], *PROBABILITIES[measure]]
        columns = dict.fromkeys(names, np.full(len(estimates), np.nan)) | {measure.value: cases.point}
        if not (errors := self.errors.get(measure)):
            return columns
        reached = estimates[f"reached_{measure}"].fillna(0).to_numpy()
        levels = [0.5, *interval_levels(goal.coverage), *KNOTS]
        quantiles = errors.quantiles(cases.point, cases.horizon, errors.drift(cases), levels)
        columns |= dict(zip(names, np.maximum(quantiles[:, :3].T, reached), strict=False))
        for name, limit, margin in _limits(goal.standard, measure):
            chance = chance_above(quantiles[:, 3:], limit + margin)
            columns[name] = np.where(exceeds(reached, limit) & ~np.isnan(chance), 1.0, chance)
        return columns


def as_known(days: pd.DataFrame) -> pd.DataFrame:
    """With the outcomes as a forecaster knew them, since the final quality checks may have looked further ahead."""
    return days.assign(**{name: days[f"measured_{measure}"] for measure, name in OBSERVED.items()})


def _limits(standard: Standard | None, measure: Measure) -> list[tuple[str, float, float]]:
    """Each limit with its column, and how far above it the next value lies half way, where values are truncated."""
    if not standard:
        return []
    if measure == Measure.MDA8:
        return [("probability", standard.limit_8h, (standard.resolution or 0) / 2)]
    return [(name, limit, 0) for name, limit in zip(PROBABILITIES[measure], standard.limits_1h, strict=False)]


def _cases(estimates: pd.DataFrame, measure: Measure) -> Cases:
    return Cases(
        point=estimates[f"estimate_{measure}"].to_numpy(),
        measured=estimates[f"measured_{measure}"].to_numpy(),
        horizon=estimates["days_ahead"].to_numpy(),
        day=estimates["day"].to_numpy().astype("datetime64[D]").astype(int),
        known_day=estimates["known_day"].to_numpy(),
        unaided=estimates["unaided"].to_numpy(),
        teaches=estimates["teaches"].to_numpy(),
    )
