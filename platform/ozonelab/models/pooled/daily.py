"""Each day's MDA8 and 1-hour maximum, forecast as such. The peak of an hourly forecast is too low on high days."""

from collections import defaultdict
from dataclasses import dataclass

import lightgbm
import numpy as np

from ozonelab.models import threads
from ozonelab.models.forecast import Forecast
from ozonelab.models.pooled.daily_inputs import Tendencies, day_values, recent_days
from ozonelab.models.pooled.features import StationTables, learnable_ozone
from ozonelab.models.pooled.forecaster import PooledForecaster
from ozonelab.models.pooled.lightgbm import boosting_settings
from ozonelab.models.pooled.linear import TwoStepRidge
from ozonelab.models.pooled.network import NetworkPast
from ozonelab.models.pooled.table import stack
from ozonelab.models.tabular.scaled import sample_rows
from ozonelab.samples.samples import Samples
from ozonelab.standards.daily import Measure

_DAYTIME_HOURS = np.array([11, 14, 17])
"""A day is described by the mean of the hourly models' features at these hours. It needs leads that reach them all."""
_AT_ORIGIN = ("recent", "slow", "inputs")
_AT_LEADS = ("same_hour", "ahead", "chemistry", "issued", "timing", "carried")
_FEWEST_DAYS = 20
_MOST_ROWS = 30_000
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class _Rows:
    """A row for each station and origin, for one day ahead. A measure is `usual + scale * departure`."""

    kinds: dict[str, np.ndarray]
    usual: dict[Measure, np.ndarray]
    scale: np.ndarray
    station: np.ndarray

    def select(self, rows: np.ndarray | slice) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """These rows' features: by kind for the ridge regression, and as one table for the trees."""
        kinds = {kind: features[rows] for kind, features in self.kinds.items()}
        return kinds, np.hstack([self.station[rows, None], *kinds.values()], dtype="f4")


class PooledDaily(PooledForecaster):
    """The mean of a ridge regression and boosted trees, for each measure and day ahead.

    It is a part for a blend, and forecasts no hours. It serves one origin a day: the task's, or else the day's last
    step. It leaves NaN what it cannot forecast, and the blend then reads the value from its hourly curve.
    """

    def __init__(self, trees: int = 200, seed: int = 0) -> None:
        self.trees = trees
        self.seed = seed

    def _learn(self, network: NetworkPast) -> None:
        samples, per_day = network.samples, network.samples.clock.per_day
        self.origin_step_ = per_day - 1 if np.ptp(samples.origins % per_day) else int(samples.origins[0] % per_day)
        self.fits_: dict[str, tuple[TwoStepRidge, lightgbm.Booster]] = {}
        origins, days = samples.origins[self._served(samples)], self._days_ahead(samples)
        if not days or len(origins) < _FEWEST_DAYS:
            return
        self.tendencies_ = Tendencies(self.context_.ranks)
        origins = origins[sample_rows(len(origins), max(_MOST_ROWS // samples.shape[0], _FEWEST_DAYS), self.seed)]
        for day, rows in zip(days, self._rows(network, origins, training=True), strict=True):
            dates = origins // per_day + day
            ozone = learnable_ozone(network, dates[:, None] * per_day + np.arange(per_day))
            for measure, outcome in day_values(ozone).items():
                departure = (outcome.ravel() - rows.usual[measure]) / rows.scale
                if (~np.isnan(outcome)).any(axis=0).sum() >= _FEWEST_DAYS:
                    self.fits_[f"{measure} {day}"] = self._fit(rows, departure, np.tile(dates, len(ozone)))

    def predict_network(self, network: NetworkPast) -> Forecast:
        samples = network.samples
        served, days = self._served(samples), self._days_ahead(samples)
        daily = {measure: np.full((*samples.shape[:2], max(days, default=0) + 1), np.nan) for measure in Measure}
        if self.fits_ and served.any():
            for day, rows in zip(days, self._rows(network, samples.origins[served], training=False), strict=True):
                for measure in Measure:
                    if fits := self.fits_.get(f"{measure} {day}"):
                        values = rows.usual[measure] + rows.scale * _departures(*fits, rows)
                        daily[measure][:, served, day] = values.reshape(samples.shape[0], -1)
        return Forecast(np.full((*samples.shape[:2], 1), np.nan, "f4"), daily=daily)

    def _served(self, samples: Samples) -> np.ndarray:
        return samples.origins % samples.clock.per_day == self.origin_step_

    def _daytime_leads(self, samples: Samples, day: int) -> np.ndarray:
        return (24 * day + _DAYTIME_HOURS) * samples.clock.per_day // 24 - self.origin_step_

    def _days_ahead(self, samples: Samples) -> list[int]:
        if samples.clock.per_day % 24:
            return []
        days = range(samples.leads[-1] // samples.clock.per_day + 2)
        return [day for day in days if np.isin(self._daytime_leads(samples, day), samples.leads).all()]

    def _rows(self, network: NetworkPast, origins: np.ndarray, training: bool) -> list[_Rows]:
        """For each day ahead."""
        samples, trained = network.samples, network.context.trained
        per_day, days = samples.clock.per_day, self._days_ahead(samples)
        leads = np.tile(np.concatenate([self._daytime_leads(samples, day) for day in days]), (len(origins), 1))
        tables = StationTables(network, origins, leads, np.zeros(len(origins), bool) if training else None)
        tomorrow = per_day - self.origin_step_ + np.arange(per_day)
        newest_day = samples.same_hour_rows(origins[:, None], tomorrow).clip(0)

        by_station: dict[str, list[np.ndarray]] = defaultdict(list)
        inputs, ozone = np.zeros(network.ranks.shape), np.zeros(network.ranks.shape[1])
        for station in network.stations():
            table, (usual, recent) = tables.of(station), recent_days(station.ozone, newest_day)
            columns = {kind: table.of_kind(kind).copy() for kind in _AT_ORIGIN}
            for kind in _AT_LEADS:
                hours = table.of_kind(kind).reshape(len(origins), len(days), len(_DAYTIME_HOURS), table.widths[kind])
                columns[kind] = hours.mean(axis=2)
            columns |= {measure: usual[measure] * station.spread for measure in Measure}
            columns |= {"days": stack({"days": recent}, origins.shape), "scale": table.scale, "station": table.station}
            for name, values in columns.items():
                by_station[name].append(values)
            if station.number < trained:
                inputs += self.tendencies_.scaled(station.number, station.inputs)
                ozone += station.ozone.series[network.first_row :] / trained

        network_days = np.mean(by_station["days"][:trained], axis=0)
        stations = len(by_station["days"])
        joined = {name: np.concatenate(by_station.pop(name)) for name in list(by_station)}
        tendencies = self.tendencies_.columns(samples, origins - network.first_row, inputs, ozone)
        at_origin = {kind: joined[kind] for kind in _AT_ORIGIN}
        at_origin["days"] = np.hstack([joined["days"], np.tile(network_days, (stations, 1))])
        at_origin["tendencies"] = np.tile(stack({"tendencies": tendencies}, origins.shape), (stations, 1))
        return [
            _Rows(
                kinds=at_origin | {kind: joined[kind][:, position] for kind in _AT_LEADS},
                usual={measure: joined[measure] for measure in Measure},
                scale=joined["scale"][:, 0],
                station=joined["station"],
            )
            for position in range(len(days))
        ]

    def _fit(self, rows: _Rows, departure: np.ndarray, dates: np.ndarray) -> tuple[TwoStepRidge, lightgbm.Booster]:
        known = ~np.isnan(departure)
        # A spike is no lesson, and errors count in ozone's own unit, so that the high season weighs most.
        departure = departure[known].clip(*np.nanquantile(departure, [0.001, 0.999]))
        weights = (rows.scale / self.context_.spread[rows.station])[known] ** 2
        kinds, features = rows.select(known)
        ridge = TwoStepRidge(kinds, departure, weights, dates[known])
        settings = boosting_settings(self.seed) | {
            "num_leaves": 12,
            "learning_rate": 0.04,
            "min_data_in_leaf": int(np.clip(len(departure) // 50, 5, 80)),
            "feature_fraction": 0.15,
        }
        examples = lightgbm.Dataset(features, departure, weight=weights / weights.mean())
        return ridge, lightgbm.train(settings, examples, self.trees)


def _departures(ridge: TwoStepRidge, trees: lightgbm.Booster, rows: _Rows) -> np.ndarray:
    means = []
    for start in range(0, len(rows.station), _ROWS_AT_ONCE):
        kinds, features = rows.select(slice(start, start + _ROWS_AT_ONCE))
        means.append((ridge.predict(kinds) + trees.predict(features, num_threads=threads.count())) / 2)
    return np.concatenate(means)
