"""A blend's parts as one forecast, with weights that are learned from validation forecasts."""

import numpy as np

from ozonelab.models.ensemble.weights import combine, hourly_parts, learn_weights
from ozonelab.models.forecast import Forecast, Weights
from ozonelab.pipeline.days import INSIDE_THE_DAY, Days
from ozonelab.standards.daily import Measure


def blended(forecast: Forecast, days: Days, weights: Weights) -> Forecast:
    """A forecast without parts is returned as it is."""
    if not forecast.parts:
        return forecast
    point = combine(hourly_parts(forecast.parts), weights.get("weights"))
    daily = {}
    for measure, candidates in _daily_candidates(forecast, point, days).items():
        daily[measure] = np.full((*point.shape[:2], days.ahead.max() + 1), np.nan)
        mean = combine(candidates, (weights.get("daily_weights") or {}).get(measure))
        daily[measure][:, days.positions[:, None], days.ahead] = mean
    return Forecast(point, daily=daily, parts=forecast.parts, weights=weights)


def without_mean(forecast: Forecast) -> Forecast:
    """A blend's parts alone, to be weighted later. Any other forecast is returned as it is."""
    if not forecast.parts:
        return forecast
    return Forecast(np.full((*forecast.point.shape[:2], 1), np.nan, "f4"), parts=forecast.parts)


def learn(forecast: Forecast, observed: np.ndarray, days: Days, ozone: np.ndarray) -> Weights:
    """`observed` holds the forecasts' targets, and `ozone` the series that the days' values are read from."""
    if not forecast.parts:
        return {}
    parts = hourly_parts(forecast.parts)
    weights, outcomes = learn_weights(parts, observed), days.of_series(ozone, INSIDE_THE_DAY)
    daily = {
        measure.value: learn_weights(candidates, np.where(np.isnan(candidates[0]), np.nan, outcomes[measure]))
        for measure, candidates in _daily_candidates(forecast, combine(parts, weights), days).items()
    }
    return {"weights": weights, "daily_weights": daily}


def _daily_candidates(forecast: Forecast, point: np.ndarray, days: Days) -> dict[Measure, list[np.ndarray]]:
    """The blended curve's value, then that of each part with a daily forecast. The curve's fills their gaps."""
    candidates = {}
    for measure, curve in days.of_curve(point).items() if len(days.origins) else ():
        own = [days.own(part, measure) for part in forecast.parts.values() if measure in part.daily]
        if own:
            candidates[measure] = [curve, *(np.where(np.isnan(one), curve, one) for one in own)]
    return candidates
