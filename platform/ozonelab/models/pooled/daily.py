"""Each day's MDA8 and 1-hour maximum, forecast as such. The peak of an hourly forecast is too low on high days."""

from dataclasses import dataclass
from typing import Self

import lightgbm
import numpy as np

from ozonelab.models import threads
from ozonelab.models.forecast import Forecast
from ozonelab.models.forecaster import Forecaster
from ozonelab.models.pooled.context import Context, stack
from ozonelab.models.pooled.daily_inputs import Tendencies, day_values, recent_days
from ozonelab.models.pooled.lightgbm import boosting_settings
from ozonelab.models.pooled.linear import TwoStepRidge
from ozonelab.models.tabular.scaled import sample_rows
from ozonelab.samples.panel import take
from ozonelab.samples.samples import Samples
from ozonelab.standards.daily import Measure

_DAYTIME_HOURS = np.array([11, 14, 17])
"""A day is described by the mean of the hourly models' features at these hours. It needs leads that reach them all."""
_FEWEST_DAYS = 20
_MOST_ROWS = 30_000


@dataclass(frozen=True)
class _Rows:
    """A row for each station and origin, for one day ahead. A measure is `usual + scale * departure`."""

    kinds: dict[str, np.ndarray]
    usual: dict[Measure, np.ndarray]
    scale: np.ndarray
    station: np.ndarray

    def features(self) -> np.ndarray:
        return np.hstack([self.station[:, None], *self.kinds.values()], dtype="f4")


class PooledDaily(Forecaster):
    """The mean of a ridge regression and boosted trees, for each measure and day ahead.

    It is a part for a blend, and forecasts no hours. It serves one origin a day: the task's, or else the day's last
    step. It leaves NaN what it cannot forecast, and the blend then reads the value from its hourly curve.
    """

    def __init__(self, trees: int = 200, seed: int = 0) -> None:
        self.trees = trees
        self.seed = seed

    def fit(self, samples: Samples) -> Self:
        per_day = samples.clock.per_day
        self.origin_step_ = per_day - 1 if np.ptp(samples.origins % per_day) else int(samples.origins[0] % per_day)
        self.fits_: dict[str, tuple[TwoStepRidge, lightgbm.Booster]] = {}
        origins, days = samples.origins[self._served(samples)], self._days_ahead(samples)
        if not days or len(origins) < _FEWEST_DAYS:
            return self
        self.context_ = Context().fit(samples)
        self.tendencies_ = Tendencies(self.context_.ranks)
        origins = origins[sample_rows(len(origins), max(_MOST_ROWS // len(samples.known), _FEWEST_DAYS), self.seed)]
        ozone = np.where(samples.scope, samples.truth, np.nan)
        for day, rows in zip(days, self._rows(samples, origins, training=True), strict=True):
            dates = origins // per_day + day
            for measure, outcome in day_values(take(ozone, dates[:, None] * per_day + np.arange(per_day))).items():
                departure = (outcome.ravel() - rows.usual[measure]) / rows.scale
                if (~np.isnan(outcome)).any(axis=0).sum() >= _FEWEST_DAYS:
                    self.fits_[f"{measure} {day}"] = self._fit(rows, departure, np.tile(dates, len(ozone)))
        return self

    def predict(self, samples: Samples) -> Forecast:
        served, days = self._served(samples), self._days_ahead(samples)
        daily = {measure: np.full((*samples.shape[:2], max(days, default=0) + 1), np.nan) for measure in Measure}
        if self.fits_ and served.any():
            for day, rows in zip(days, self._rows(samples, samples.origins[served], training=False), strict=True):
                for measure in Measure:
                    if fits := self.fits_.get(f"{measure} {day}"):
                        ridge, trees = fits
                        both = ridge.predict(rows.kinds) + trees.predict(rows.features(), num_threads=threads.count())
                        values = rows.usual[measure] + rows.scale * both / 2
                        daily[measure][:, served, day] = values.reshape(len(samples.known), -1)
        return Forecast(np.full(samples.shape, np.nan, "f4"), daily=daily)

    def _served(self, samples: Samples) -> np.ndarray:
        return samples.origins % samples.clock.per_day == self.origin_step_

    def _daytime_leads(self, samples: Samples, day: int) -> np.ndarray:
        return (24 * day + _DAYTIME_HOURS) * samples.clock.per_day // 24 - self.origin_step_

    def _days_ahead(self, samples: Samples) -> list[int]:
        if samples.clock.per_day % 24:
            return []
        days = range(samples.leads[-1] // samples.clock.per_day + 2)
        return [day for day in days if np.isin(self._daytime_leads(samples, day), samples.leads).all()]

    def _rows(self, samples: Samples, origins: np.ndarray, training: bool) -> list[_Rows]:
        """For each day ahead."""
        context, per_day, days = self.context_, samples.clock.per_day, self._days_ahead(samples)
        leads = np.tile(np.concatenate([self._daytime_leads(samples, day) for day in days]), (len(origins), 1))
        tables = list(context.tables(samples, origins, leads, np.zeros(len(origins), bool) if training else None))

        stations, spreads, trained = context.ozone(samples), context.spreads(samples), len(context.spread)
        tomorrow = per_day - self.origin_step_ + np.arange(per_day)
        newest_day = samples.same_hour_rows(origins[:, None], tomorrow).clip(0)
        usual, recent = zip(*(recent_days(ozone, newest_day) for ozone in stations), strict=True)
        own = np.array([stack({"days": one}, origins.shape) for one in recent])
        network = np.mean([one.profile + one.departure * one.scale for one in stations[:trained]], axis=0)
        tendencies = stack({"tendencies": self.tendencies_.columns(samples, origins, network)}, origins.shape)
        at_origin = {kind: np.vstack([one.of_kind(kind) for one in tables]) for kind in ("recent", "slow", "inputs")}
        at_origin["days"] = np.vstack([np.hstack([one, own[:trained].mean(axis=0)]) for one in own])
        at_origin["tendencies"] = np.tile(tendencies, (len(stations), 1))

        def daytime(kind: str, position: int) -> np.ndarray:
            hours = slice(position * len(_DAYTIME_HOURS), (position + 1) * len(_DAYTIME_HOURS))
            return np.vstack([table.of_kind(kind)[:, hours].mean(axis=1) for table in tables])

        at_leads = ("same_hour", "ahead", "chemistry", "issued", "timing", "carried")
        return [
            _Rows(
                kinds=at_origin | {kind: daytime(kind, position) for kind in at_leads},
                usual={measure: (np.array([one[measure] for one in usual]) * spreads).ravel() for measure in Measure},
                scale=np.concatenate([table.scale[:, 0] for table in tables]),
                station=np.concatenate([table.station for table in tables]),
            )
            for position in range(len(days))
        ]

    def _fit(self, rows: _Rows, departure: np.ndarray, dates: np.ndarray) -> tuple[TwoStepRidge, lightgbm.Booster]:
        known = ~np.isnan(departure)
        # A spike is no lesson, and errors count in ozone's own unit, so that the high season weighs most.
        departure = departure[known].clip(*np.nanquantile(departure, [0.001, 0.999]))
        weights = (rows.scale / self.context_.spread[rows.station])[known] ** 2
        ridge = TwoStepRidge({kind: one[known] for kind, one in rows.kinds.items()}, departure, weights, dates[known])
        settings = boosting_settings(self.seed) | {
            "num_leaves": 12,
            "learning_rate": 0.04,
            "min_data_in_leaf": int(np.clip(len(departure) // 50, 5, 80)),
            "feature_fraction": 0.15,
        }
        examples = lightgbm.Dataset(rows.features()[known], departure, weight=weights / weights.mean())
        return ridge, lightgbm.train(settings, examples, self.trees)
