"""Simulated weather and chemistry forecasts for the demo network: the truth, with errors that grow with the lead."""

import numpy as np
import pandas as pd

CHEMISTRY = "chemistry_o3"
_ISSUE_HOUR, _HOURS = 7, 72
_ERROR_MEMORY = 0.96  # the correlation of an error with that of the hour before


def simulated_archive(
    truth: dict[str, dict[str, np.ndarray]], start: pd.Timestamp, random: np.random.Generator
) -> pd.DataFrame:
    """An issue each morning. `truth` has whole days of hourly values from `start`, by station and variable."""
    size = len(next(iter(truth.values()))["o3"])
    issues = np.arange(_ISSUE_HOUR, size, 24)[:, None]
    hours = issues + np.arange(_HOURS)
    # The last issues reach past the simulation, where the last day stands in.
    rows = np.where(hours < size, hours, size - 24 + hours % 24)
    summer = np.cos(2 * np.pi * (hours / 24 - 200) / 365.25)
    # One run serves all stations, so they share its errors.
    warmth, cloud, damp, wind, veer, chemistry = _errors(random, (6, len(issues)))
    hour, midnight = np.timedelta64(1, "h"), start.as_unit("us").to_datetime64()
    times = {"issued": midnight + issues.repeat(_HOURS) * hour, "time": midnight + hours.ravel() * hour}
    frames = []
    for station in sorted(truth):
        true = {name: values[rows] for name, values in truth[station].items()}
        # A grid cell is smoother than a station, and the model makes too much ozone at night and in summer.
        smooth = np.convolve(truth[station]["o3"], np.ones(5) / 5, "same")[rows]
        ozone = (14 + 0.85 * smooth) * np.exp(0.16 * summer + 0.1 * chemistry + 0.05 * warmth) + 4 * chemistry
        forecast = {
            "temperature": true["temperature"] + 0.8 * summer + 1.3 * warmth,
            "humidity": (true["humidity"] - 3 * summer + 5 * damp - 2 * warmth).clip(5, 100),
            "wind_speed": true["wind_speed"] * np.exp(0.1 - 0.05 * summer + 0.22 * wind),
            "wind_direction": (true["wind_direction"] + 22 * veer) % 360,
            "solar_radiation": (true["solar_radiation"] * np.exp(0.04 * summer - 0.16 * cloud)).clip(0, 1050),
            CHEMISTRY: ozone.clip(0),
        }
        values = {name: array.ravel().round(1) for name, array in forecast.items()}
        frames.append(pd.DataFrame({"station": station, **times, **values}))
    return pd.concat(frames, ignore_index=True)


def _errors(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Errors by lead along a last axis. Their spread grows from 0.6 in the first hour to 1.6 in the last."""
    errors = random.standard_normal((_HOURS, *shape))
    for lead in range(1, _HOURS):
        errors[lead] = _ERROR_MEMORY * errors[lead - 1] + np.sqrt(1 - _ERROR_MEMORY**2) * errors[lead]
    return np.moveaxis(errors, 0, -1) * np.linspace(0.6, 1.6, _HOURS)
