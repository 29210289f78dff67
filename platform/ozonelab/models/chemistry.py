"""Baselines that start from a chemistry model's ozone: as issued, and with the corrections that agencies operate."""

from typing import Self

import numpy as np

from ozonelab.errors import NotApplicable
from ozonelab.models.baselines import Climatology, SameHour
from ozonelab.models.forecaster import Forecaster
from ozonelab.samples.columns import chemistry_forecasts
from ozonelab.samples.samples import Samples

_VARIANCE_RATIOS = (0.001, 0.003, 0.01, 0.03, 0.06, 0.15, 0.4)
"""Of the bias's daily change to the noise around it. Agencies' choices run from 0.06 to 0.4."""
_LEAST_ERRORS = 100
_ANALOG_WEATHER = ("temperature", "wind_speed", "solar_radiation", "boundary_layer_height", "humidity")
_ANALOG_WIND = ("wind_direction_sin", "wind_direction_cos")
_SEARCH_DAYS = 365


class RawForecast(Forecaster):
    """The chemistry model's ozone as issued, or the mean of several models. Without an issue, climatology."""

    def fit(self, samples: Samples) -> Self:
        if not chemistry_forecasts(samples.ahead_variables):
            raise NotApplicable("it needs a chemistry model's ozone forecast in known_ahead")
        self.without_issue_ = self._baseline_without_issue().fit(samples)
        return self

    def predict(self, samples: Samples) -> np.ndarray:
        forecast = self._with_issue(samples)
        return np.where(np.isnan(forecast), self.without_issue_.predict(samples), forecast)

    def _baseline_without_issue(self) -> Climatology:
        return Climatology()

    def _with_issue(self, samples: Samples) -> np.ndarray:
        return _chemistry(samples, samples.origins[:, None], samples.leads)


class Kalman(RawForecast):
    """The raw forecast less its bias, which a Kalman filter tracks from day to day for each clock time and lead.

    How fast the filter forgets is chosen on the training period. Without an issue, it gives the recent mean.
    """

    def fit(self, samples: Samples) -> Self:
        super().fit(samples)
        targets, self.ratio_ = samples.targets()[0], 0.06
        series = _DailySeries(samples)
        errors = [targets - self._corrected(samples, series, ratio) for ratio in _VARIANCE_RATIOS]
        if np.sum(~np.isnan(errors[0])) >= _LEAST_ERRORS:
            self.ratio_ = _VARIANCE_RATIOS[int(np.argmin([np.nanmean(error**2) for error in errors]))]
        return self

    def describe(self) -> dict[str, float]:
        return {"variance_ratio": self.ratio_}

    def _baseline_without_issue(self) -> Climatology:
        return SameHour(days=7)

    def _with_issue(self, samples: Samples) -> np.ndarray:
        return self._corrected(samples, _DailySeries(samples), self.ratio_)

    def _corrected(self, samples: Samples, series: "_DailySeries", ratio: float) -> np.ndarray:
        bias = series.known_at_origin(_tracked(series.forecast - series.measured, ratio))
        return np.maximum(series.forecast - bias, 0)[series.position(samples.origins)]


class Analog(Kalman):
    """The weighted mean of what was measured after the most similar forecasts of the past year.

    Forecasts are compared at the same clock time and lead, and a step either side, in ozone and in the weather that
    the archive holds. While there are too few past forecasts to choose from, it gives the Kalman forecast.
    """

    def __init__(self, analogs: int = 10, ozone_weight: float = 0.3) -> None:
        self.analogs, self.ozone_weight = analogs, ozone_weight

    def fit(self, samples: Samples) -> Self:
        super().fit(samples)
        self.weather_ = [name for name in (*_ANALOG_WEATHER, *_ANALOG_WIND) if name in samples.ahead_variables]
        predictors = self._predictors(samples, samples.origins[:, None], samples.leads)
        known = [values[~np.isnan(values)] for values in np.moveaxis(predictors, -1, 0)]
        spreads = np.array([values.std() if len(values) else 0.0 for values in known])
        weights = [self.ozone_weight, *((1 - self.ozone_weight) / len(self.weather_) for _ in self.weather_)]
        self.scales_ = np.divide(np.sqrt(weights), spreads, out=np.zeros(len(spreads)), where=spreads > 0)
        return self

    def _with_issue(self, samples: Samples) -> np.ndarray:
        series = _DailySeries(samples)
        forecast = self._corrected(samples, series, self.ratio_)
        days, phases = series.position(samples.origins)
        leads = np.arange(samples.leads[0] - 1, samples.leads[-1] + 2)
        for phase in np.unique(phases):
            queries = np.flatnonzero(phases == phase)
            predictors = self._predictors(samples, series.origins[:, phase, None], leads) * self.scales_
            for lead, days_back in enumerate(series.days_back):
                window = _with_neighbours(predictors[:, lead : lead + 3])
                found = self._mean_of_analogs(window, series.measured[:, phase, lead], days[queries], days_back)
                forecast[queries, lead] = np.where(np.isnan(found), forecast[queries, lead], found)
        return forecast

    def _predictors(self, samples: Samples, origins: np.ndarray, leads: np.ndarray) -> np.ndarray:
        weather = samples.issued_ahead.only(self.weather_)(origins, leads)[0]
        return np.concatenate([_chemistry(samples, origins, leads)[..., None], weather], axis=-1)

    def _mean_of_analogs(
        self, forecasts: np.ndarray, measured: np.ndarray, days: np.ndarray, days_back: int
    ) -> np.ndarray:
        """For each of `days`, from the rows of `forecasts` that lie at least `days_back` before it. NaN if too few."""
        from scipy.spatial.distance import cdist

        past = np.flatnonzero(~np.isnan(forecasts).any(axis=1) & ~np.isnan(measured))
        past = past[past >= days.min() - _SEARCH_DAYS]
        if len(past) < 2 * self.analogs:
            return np.full(len(days), np.nan)
        age = days[:, None] - past
        eligible = (age >= days_back) & (age <= _SEARCH_DAYS) & ~np.isnan(forecasts[days]).any(axis=1)[:, None]
        # Of equally similar forecasts, the newest come first.
        distances = np.where(eligible, cdist(forecasts[days], forecasts[past]) + 1e-9 * (1 + age), np.inf)
        nearest = np.argpartition(distances, self.analogs, axis=1)[:, : self.analogs]
        weights = 1 / np.take_along_axis(distances, nearest, axis=1)
        enough = eligible.sum(axis=1) >= 2 * self.analogs
        return (weights * measured[past[nearest]]).sum(axis=1) / np.where(enough, weights.sum(axis=1), np.nan)


class _DailySeries:
    """The forecasts of every day so far, from the clock times of the samples' origins, and what was then measured.

    Arrays are days × clock times × leads.
    """

    def __init__(self, samples: Samples) -> None:
        self.per_day = samples.clock.per_day
        self.phases = np.unique(samples.origins % self.per_day)
        last = samples.origins.max(initial=0)
        self.origins = np.arange(last // self.per_day + 1)[:, None] * self.per_day + self.phases
        self.forecast = _chemistry(samples, self.origins[..., None], samples.leads)
        self.measured = samples.measured_at(last, self.origins[..., None] + samples.leads)[0]
        self.days_back = np.ceil((samples.leads + samples.delay) / self.per_day).astype(int)
        """By lead, how many days it takes until a forecast's error is known."""

    def position(self, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return origins // self.per_day, np.searchsorted(self.phases, origins % self.per_day)

    def known_at_origin(self, values: np.ndarray) -> np.ndarray:
        """Values that depend on each day's measurements, moved to the first origin that has those. Before it, 0."""
        moved = np.zeros_like(values)
        for days in np.unique(self.days_back):
            leads = self.days_back == days
            moved[days:, :, leads] = values[:-days, :, leads]
        return moved


def _chemistry(samples: Samples, origins: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """The mean of the chemistry forecasts that were out, or NaN."""
    values = samples.issued_ahead.only(chemistry_forecasts(samples.ahead_variables))(origins, leads)[0]
    count = np.sum(~np.isnan(values), axis=-1)
    return np.nansum(values, axis=-1) / np.where(count > 0, count, np.nan)


def _tracked(errors: np.ndarray, ratio: float) -> np.ndarray:
    """A Kalman filter's estimate of a drifting bias after each day's error. Variances are in units of the noise's."""
    estimates = np.empty_like(errors)
    bias, variance = np.zeros(errors.shape[1:]), np.ones(errors.shape[1:])
    for day, error in enumerate(errors):
        # After a long gap the bias is as unknown as at the start, and no more so.
        variance = np.minimum(variance + ratio, 1)
        gain = np.where(np.isnan(error), 0, variance / (variance + 1))
        bias = bias + gain * np.nan_to_num(error - bias)
        variance = variance * (1 - gain)
        estimates[day] = bias
    return estimates


def _with_neighbours(window: np.ndarray) -> np.ndarray:
    """Days × 3 steps × predictors, as a row per day. The middle step stands in for one beyond the issue's end."""
    return np.where(np.isnan(window), window[:, 1:2], window).reshape(len(window), -1)
