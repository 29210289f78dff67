"""Set aside impossible values and stuck sensors. No reading is judged by a later one, except for scoring."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ozonelab.data.observations import Observations
from ozonelab.data.variables import GROUPS
from ozonelab.spec.quality import Quality
from ozonelab.standards.units import ozone_factor

COUNT_COLUMNS = ["station", "variable", "reason", "count"]

# Pollutants come in many units, so their range is wide. Small negative readings are an analyser's noise.
_POSSIBLE = {
    **dict.fromkeys(GROUPS["pollutants"], (-50, 9998)),
    "co": (-500, 99998),
    "temperature": (-90, 60),
    "dew_point": (-90, 60),
    "humidity": (0, 105),
    "pressure": (300, 1500),
    "rain": (0, 998),
    "wind_speed": (0, 98),
    "wind_direction": (0, 360),
    "solar_radiation": (-50, 2000),
}
# Without a stated unit these may be in kelvin, pascals, km/h or joules.
_POSSIBLE_IN_ANY_UNIT = {
    "temperature": (-90, 340),
    "dew_point": (-90, 340),
    "pressure": (1, 120_000),
    "wind_speed": (0, 400),
    "solar_radiation": (-50, np.inf),
}
# Ozone, in µg/m³: the lowest possible reading, the detection limit, and the jitter of a dead analyser.
_LOWEST, _DETECTION_LIMIT, _JITTER = -20, 10, 2
# How many times longer than ozone's a run must be: of other variables, and of ozone that is low or jitters.
_OTHERS, _FLAT = 3, 7
_SHORTEST_RUN = 6
# The readings between which a variable cannot stay constant for days. Fog, calm and clean air lie outside.
_VARYING = {
    **dict.fromkeys(("temperature", "dew_point", "pressure"), (-np.inf, np.inf)),
    **dict.fromkeys(("no", "no2", "nox", "co", "so2", "pm25", "pm10", "solar_radiation"), (10, np.inf)),
    "co": (500, np.inf),
    "humidity": (-np.inf, 95),
    "wind_speed": (0.5, np.inf),
    "wind_direction": (0, 360),
}


@dataclass(frozen=True)
class Checked:
    inputs: pd.DataFrame
    """The table without impossible values, and without a stuck run from the step at which it reaches the limit."""
    observed: pd.Series
    """Ozone for scoring, without any part of a stuck run."""
    counts: pd.DataFrame
    """`station`, `variable`, `reason`, `count`."""


def check(observations: Observations, quality: Quality) -> Checked:
    table = observations.table
    inputs, observed = table.copy(deep=False), table["o3"]
    if not quality.enabled:
        return Checked(inputs, observed, pd.DataFrame(columns=COUNT_COLUMNS))
    stations, names = pd.factorize(table["station"])
    per_ug = ozone_factor("ug/m3", observations.unit or "ug/m3")
    possible = _POSSIBLE | {"o3": (_LOWEST * per_ug, quality.ozone_limit * per_ug)}
    possible |= {name: span for name, span in _POSSIBLE_IN_ANY_UNIT.items() if name not in observations.units}
    hours = observations.step / pd.Timedelta(hours=1)
    length = max(int(np.ceil(quality.stuck_hours / hours)), min(quality.stuck_hours, _SHORTEST_RUN))
    counts = []
    for variable in table.columns.intersection(list(possible)):
        values = table[variable].to_numpy()
        impossible = (values < possible[variable][0]) | (values > possible[variable][1])
        rows = np.flatnonzero(~impossible & ~np.isnan(values))
        known, whole = np.zeros((2, len(table)), dtype=bool)
        for span, steps, jitter in _stuck_rules(variable, length, per_ug, observations.unit is not None):
            ends = _run_ends(values[rows], stations[rows], steps, jitter)
            ends &= (span[0] < values[rows]) & (values[rows] < span[1])
            known[rows[ends]] = True
            if variable == "o3":
                whole[rows] |= pd.Series(ends[::-1]).rolling(steps, min_periods=1).max().to_numpy(dtype=bool)[::-1]
        if variable == "o3":
            observed = observed.mask(impossible | whole)
        if (impossible | known).any():
            inputs[variable] = table[variable].mask(impossible | known)
        for reason, chosen in (("impossible", impossible), ("stuck", known | whole)):
            tally = np.bincount(stations[chosen])
            counts += [(names[station], variable, reason, int(tally[station])) for station in np.flatnonzero(tally)]
    return Checked(inputs, observed, pd.DataFrame(sorted(counts), columns=COUNT_COLUMNS))


def _stuck_rules(
    variable: str, length: int, per_ug: float, has_unit: bool
) -> list[tuple[tuple[float, float], int, float]]:
    """Each rule gives the readings that it covers, the length of a stuck run, and how much that may vary."""
    if variable != "o3":
        return [(_VARYING[variable], _OTHERS * length, 0)] if variable in _VARYING else []
    jitter = _JITTER * per_ug if has_unit else 0  # Ozone without a unit may be in ppm, where 2 is no jitter.
    return [((_DETECTION_LIMIT * per_ug, np.inf), length, 0), ((-np.inf, np.inf), _FLAT * length, jitter)]


def _run_ends(values: np.ndarray, stations: np.ndarray, steps: int, jitter: float) -> np.ndarray:
    """Where a reading and those before it, `steps` in all at one station, lie within `jitter` of each other."""
    position = np.arange(len(values))
    breaks = (np.abs(np.diff(values, prepend=np.inf)) > jitter) | (np.diff(stations, prepend=-1) != 0)
    ends = position - np.maximum.accumulate(position * breaks) >= steps - 1
    if jitter and ends.any():
        window = pd.Series(values).rolling(steps)
        ends &= (window.max() - window.min()).to_numpy() <= jitter
    return ends
