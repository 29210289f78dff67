"""A simulated network, so that everything can be tried without data."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ozonelab.data.observations import Observations
from ozonelab.data.sources.demo_forecasts import CHEMISTRY, simulated_archive

_FIRST_YEAR = 2021
_TRAFFIC = {"urban": 1.0, "suburban": 0.55, "rural": 0.2}
_PLACES = pd.DataFrame(
    [
        ("demo_rural", 42.21, 0.26, 620.0, "rural"),
        ("demo_suburban", 42.06, 0.09, 430.0, "suburban"),
        ("demo_urban", 42.0, 0.02, 380.0, "urban"),
    ],
    columns=["station", "latitude", "longitude", "altitude", "type"],
)
_UNITS = {
    "o3": "ug/m3",
    "temperature": "degC",
    "humidity": "%",
    "pressure": "hPa",
    "rain": "mm",
    "wind_speed": "m/s",
    "wind_direction": "deg",
    "solar_radiation": "W/m2",
    **dict.fromkeys(("no", "no2", "nox", "co", "so2", "pm25", "pm10"), "ug/m3"),
}


def demo() -> Observations:
    """The `demo` data set: three stations with their places, measurements and archived forecasts."""
    observations, truth = _simulated(stations=3, years=3, seed=0)
    forecasts = simulated_archive(truth, pd.Timestamp(str(_FIRST_YEAR)), np.random.default_rng([0, 0, 1]))
    units = observations.units | {CHEMISTRY: "ug/m3"}
    return replace(observations, units=units, forecasts=forecasts, stations=_PLACES.copy())


def simulate(stations: int = 3, years: int = 3, seed: int = 0) -> Observations:
    """Hourly ozone, weather and pollutants at stations that share one region's weather."""
    return _simulated(stations, years, seed)[0]


def _simulated(stations: int, years: int, seed: int) -> tuple[Observations, dict[str, dict[str, np.ndarray]]]:
    """The measurements, and by station and variable the true values, which have no gaps."""
    time = pd.date_range(str(_FIRST_YEAR), str(_FIRST_YEAR + years), freq="h", inclusive="left", unit="us")
    region = _Region(time, np.random.default_rng([seed, 0]))
    frames, truth = {}, {}
    for number in range(stations):
        copy, kind = divmod(number, len(_TRAFFIC))
        setting, traffic = list(_TRAFFIC.items())[kind]
        name = f"demo_{setting}_{copy + 1}" if copy else f"demo_{setting}"
        random = np.random.default_rng([seed, number + 1])
        truth[name] = region.station(traffic, random)
        frames[name] = pd.DataFrame({"station": name, "time": time, **_with_gaps(truth[name], random)})
    table = pd.concat([frames[name] for name in sorted(frames)], ignore_index=True)
    table.attrs = {"units": dict(_UNITS), "simulated": True}
    step = pd.Timedelta(hours=1)
    return Observations(
        table, step=step, unit="ug/m3", units=dict(_UNITS), simulated=True, formats=["simulated"]
    ), truth


def _lagged(values: np.ndarray, hours: float) -> np.ndarray:
    return pd.Series(values).ewm(alpha=1 / hours, adjust=False).mean().to_numpy()


def _wander(random: np.random.Generator, size: int, hours: float) -> np.ndarray:
    """Noise of unit variance that remembers about so many hours."""
    shocks = random.standard_normal(size)
    shocks[1:] *= np.sqrt(2 * hours - 1)
    return _lagged(shocks, hours)


class _Region:
    """The sun and the weather systems that all stations share."""

    def __init__(self, time: pd.DatetimeIndex, random: np.random.Generator) -> None:
        self.size = size = len(time)
        hour, day = time.hour.to_numpy() + 0.5, time.day_of_year.to_numpy()
        self.summer = np.cos(2 * np.pi * (day - 200) / 365.25)
        self.spring = np.cos(2 * np.pi * (day - 125) / 365.25)
        tilt, latitude = 0.409 * np.cos(2 * np.pi * (day - 172) / 365.25), np.radians(42)
        height = np.sin(latitude) * np.sin(tilt) - np.cos(latitude) * np.cos(tilt) * np.cos(np.pi * hour / 12)
        self.sun = height.clip(0)
        self.anticyclone = _lagged(_wander(random, size, 90), 8)
        self.cloud = 1 / (1 + np.exp(0.4 + 1.2 * self.anticyclone - _wander(random, size, 14)))
        self.warmth = 0.6 * _wander(random, size, 120) + 0.6 * _lagged(self.anticyclone, 24) * self.summer
        self.westerly, self.southerly = 0.5 + _wander(random, size, 40), _wander(random, size, 40)
        self.background = _wander(random, size, 60)
        rush = np.exp(-(((hour - 8) / 2) ** 2)) + 0.9 * np.exp(-(((hour - 18.5) / 2.6) ** 2))
        self.emissions = 0.35 + rush * np.where(time.day_of_week < 5, 1, 0.55)

    def station(self, traffic: float, random: np.random.Generator) -> dict[str, np.ndarray]:
        def noise(hours: float) -> np.ndarray:
            return _wander(random, self.size, hours)

        cloud = (self.cloud + 0.08 * noise(3)).clip(0, 1)
        light = self.sun * (1 - 0.75 * cloud**2)
        heating = _lagged(light, 4)
        temperature = 9.5 + 8 * self.summer + 3.5 * self.warmth + 14 * heating + 1.5 * traffic + 0.5 * noise(6)
        rain = (cloud - 0.8).clip(0) * 9 * noise(2).clip(0)
        east, north = self.westerly + 0.3 * noise(4), self.southerly + 0.3 * noise(4)
        wind = (0.4 + 1.7 * np.hypot(east, north)) * (0.8 + heating) * np.exp(-0.25 * self.anticyclone)
        mixing = 0.45 + 0.2 * wind + 2.2 * heating
        nox = (3 + 48 * traffic * _lagged(self.emissions / mixing, 2)) * np.exp(0.25 * noise(5) - 0.15 * self.summer)
        # Hot, still and sunny days build up oxidant, which lasts into the next days.
        production = light * np.exp(0.075 * (temperature - 20)) / (0.7 + 0.12 * wind)
        oxidant = 36 + 5 * self.spring + 3.5 * self.background + 24 * _lagged(production, 4)
        oxidant += 26 * _lagged(production, 40) + 0.1 * nox - 9 / mixing + 2.2 * noise(4)
        oxidant = oxidant.clip(2)
        # The balance of NO + O3 and NO2 + light, in ppb, decides how much of the oxidant is ozone.
        total = oxidant + nox + 2.5 + 22 * light
        no2 = (total - np.sqrt(total**2 - 4 * oxidant * nox)) / 2
        haze = _lagged(np.exp(0.4 * self.anticyclone) / mixing, 18) * np.exp(0.25 * noise(10) - 0.5 * rain)
        pm25 = (10 + 8 * traffic) * haze + 0.08 * nox
        return {
            "o3": (1.996 * (oxidant - no2) + 1.5 * noise(1)).clip(0.5),
            "temperature": temperature,
            "humidity": (72 + 22 * cloud - 62 * heating - 3 * self.warmth + 4 * noise(8)).clip(12, 100),
            "pressure": 1014 + 7 * self.anticyclone - 2 * self.summer + 0.3 * noise(6),
            "rain": rain,
            "wind_speed": wind,
            "wind_direction": np.degrees(np.arctan2(-east, -north)) % 360,
            "solar_radiation": 1000 * light,
            "no": 1.248 * (nox - no2),
            "no2": 1.913 * no2 * np.exp(0.05 * noise(1)),
            "nox": 1.913 * nox * np.exp(0.05 * noise(1)),
            "co": (140 + 6 * nox + 60 * haze) * np.exp(0.12 * noise(6)),
            "so2": (1.5 + 2.5 * haze) * np.exp(0.35 * noise(5)),
            "pm25": pm25,
            "pm10": (1.4 * pm25 + 1.2 * wind) * np.exp(0.15 * noise(4)),
        }


def _with_gaps(readings: dict[str, np.ndarray], random: np.random.Generator) -> dict[str, np.ndarray]:
    """Round as instruments do, and lose single hours and the odd day or two."""
    rounded = {name: values.round(1) for name, values in readings.items()}
    for values in rounded.values():
        values[random.random(len(values)) < 0.005] = np.nan
        for start in random.integers(len(values), size=len(values) // 2000):
            values[start : start + random.integers(3, 48)] = np.nan
    return rounded
