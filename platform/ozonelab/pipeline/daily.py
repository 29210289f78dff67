"""The daily table: each day's MDA8 and highest hour as distributions, with probabilities, a warning and a category."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ozonelab.evaluation.probability import BOUNDS, OBSERVED, PROBABILITIES, Table, warning_cases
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
    def fit(cls, estimates: Sequence[Table], goal: Goal, unaided_factor: float = 1.0) -> list["DailyCalibration"]:
        """One for each table. They share their threshold, as a station seldom has enough exceedances of its own."""
        errors = []
        for table in estimates:
            fitted = {measure: DayErrors.fit(_cases(table, measure), unaided_factor) for measure in Measure}
            errors.append({measure: one for measure, one in fitted.items() if one})
        if goal.warn_above:
            threshold = Threshold(goal.warn_above, Choice.USER)
        else:
            threshold = _best_threshold([cls(own) for own in errors], estimates, goal)
        return [cls(own, threshold) for own in errors]

    def columns(self, estimates: Table, goal: Goal) -> dict[str, Any]:
        """Those that the daily table adds to its estimates."""
        columns: dict[str, Any] = {}
        for measure in Measure:
            columns |= self._distribution(estimates, measure, goal)
        return columns | self._verdicts(columns, goal)

    def judged(self, days: pd.DataFrame, goal: Goal) -> pd.DataFrame:
        """With the warning and the category."""
        return days.assign(**self._verdicts(days, goal)).astype({"category": "str"})

    def _verdicts(self, days: Table, goal: Goal) -> dict[str, Any]:
        """Without a probability there is no warning, and no all-clear either."""
        chance = np.asarray(days["probability" if Measure.MDA8 in self.errors else "maximum_probability"])
        warning = pd.arrays.BooleanArray(chance > self.threshold.probability, np.isnan(chance))
        if not goal.standard:
            return {"warning": warning, "category": np.full(len(chance), "", object)}
        return {"warning": warning, "category": goal.standard.category(days["mda8"], days["maximum"])}

    def _distribution(self, estimates: Table, measure: Measure, goal: Goal) -> dict[str, np.ndarray]:
        cases = _cases(estimates, measure)
        names = [measure.value, *BOUNDS[measure], *PROBABILITIES[measure]]
        columns = dict.fromkeys(names, np.full(len(cases.point), np.nan)) | {measure.value: cases.point}
        if not (errors := self.errors.get(measure)):
            return columns
        reached = np.asarray(estimates[f"reached_{measure}"])
        reached = np.where(np.isnan(reached), 0, reached)
        levels = [0.5, *interval_levels(goal.coverage), *KNOTS]
        quantiles = errors.quantiles(cases.point, cases.horizon, errors.drift(cases), levels)
        columns |= dict(zip(names, np.maximum(quantiles[:, :3].T, reached), strict=False))
        for name, limit, margin in _limits(goal.standard, measure):
            chance = chance_above(quantiles[:, 3:], limit + margin)
            columns[name] = np.where(exceeds(reached, limit) & ~np.isnan(chance), 1.0, chance)
        return columns


def to_frame(columns: dict[str, Any]) -> pd.DataFrame:
    """The categories are text even where there is no row to tell by."""
    return pd.DataFrame(columns | {"category": pd.array(columns["category"], "str")})


def known_outcomes(estimates: Table) -> dict[str, np.ndarray]:
    """The observed columns as a forecaster knew them, since the final quality checks may have looked further ahead."""
    return {name: np.asarray(estimates[f"measured_{measure}"]) for measure, name in OBSERVED.items()}


def _best_threshold(calibrations: list[DailyCalibration], estimates: Sequence[Table], goal: Goal) -> Threshold:
    # The highest hour is warned of only where there is no MDA8.
    measure = Measure.MDA8 if any(Measure.MDA8 in one.errors for one in calibrations) else Measure.MAXIMUM
    tables = [
        {"day": np.asarray(table["day"]), "probability": np.full(len(table["day"]), np.nan)}
        | known_outcomes(table)
        | calibration._distribution(table, measure, goal)
        for calibration, table in zip(calibrations, estimates, strict=True)
    ]
    days = joined(tables)
    judged, probability, happened = warning_cases(days, goal.standard)
    return Threshold.choose(probability, happened, days["day"][judged])


def joined(tables: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The rows of tables that have the same columns."""
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _limits(standard: Standard | None, measure: Measure) -> list[tuple[str, float, float]]:
    """Each limit with its column, and how far above it the next value lies half way, where values are truncated."""
    if not standard:
        return []
    if measure == Measure.MDA8:
        return [("probability", standard.limit_8h, (standard.resolution or 0) / 2)]
    return [(name, limit, 0) for name, limit in zip(PROBABILITIES[measure], standard.limits_1h, strict=False)]


def _cases(estimates: Table, measure: Measure) -> Cases:
    return Cases(
        point=np.asarray(estimates[f"estimate_{measure}"]),
        measured=np.asarray(estimates[f"measured_{measure}"]),
        horizon=np.asarray(estimates["days_ahead"]),
        day=np.asarray(estimates["day"]).astype("datetime64[D]").astype(int),
        known_day=np.asarray(estimates["known_day"]),
        unaided=np.asarray(estimates["unaided"]),
        teaches=np.asarray(estimates["teaches"]),
    )
