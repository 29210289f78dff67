"""Doing nothing clever: the four forecasts that every model is held against."""

from typing import Self

import numpy as np

from ozonelab.models.forecaster import Forecaster
from ozonelab.samples.gaps import carry_forward, month_and_hour, profile, running_profiles
from ozonelab.samples.rolling import RollingSamples
from ozonelab.samples.samples import Samples


class Climatology(Forecaster):
    """The training mean by month and hour."""

    def fit(self, samples: Samples) -> Self:
        slots = month_and_hour(samples.clock, np.arange(samples.truth.shape[1]))
        self.profile_ = np.mean([profile(series, slots) for series in samples.truth], axis=0)
        return self

    def predict(self, samples: Samples) -> np.ndarray:
        forecast = self.profile_[month_and_hour(samples.clock, samples.origins[:, None] + samples.leads)]
        return np.repeat(forecast[None], len(samples.known), axis=0)

    def forecast_refits(self, rolling: RollingSamples) -> np.ndarray:
        samples, origins = rolling.samples, np.concatenate(rolling.tests)
        slots = month_and_hour(samples.clock, np.arange(rolling.ends[-1]))
        profiles = running_profiles(samples.truth[0], slots, rolling.starts, rolling.ends)
        refits = np.repeat(np.arange(len(profiles)), [len(test) for test in rolling.tests])
        return profiles[refits[:, None], month_and_hour(samples.clock, origins[:, None] + samples.leads)][None]


class Persistence(Climatology):
    """The newest known value, or climatology before there is one."""

    def predict(self, samples: Samples) -> np.ndarray:
        newest = carry_forward(samples.measured[0])[samples.origins, None]
        return np.where(np.isnan(newest), super().predict(samples), newest)


class SameHour(Persistence):
    """The mean of the newest known values at the target's clock time, or persistence before there is one."""

    def __init__(self, days: int = 1) -> None:
        self.days = days

    def predict(self, samples: Samples) -> np.ndarray:
        per_day = samples.clock.per_day
        means = np.full(samples.measured.shape[1] + per_day, np.nan)  # the padding serves rows before the first
        for hour in range(per_day):
            series = samples.measured[0, hour::per_day]
            valid = np.flatnonzero(~np.isnan(series))
            if len(valid):
                totals = np.convolve(series[valid], np.ones(self.days))[: len(valid)]
                means[hour + valid * per_day] = totals / np.minimum(np.arange(1, len(valid) + 1), self.days)
            means[hour:-per_day:per_day] = carry_forward(means[hour:-per_day:per_day])
        forecast = means[samples.same_hour_rows(samples.origins[:, None], samples.leads)]
        return np.where(np.isnan(forecast), super().predict(samples), forecast)
