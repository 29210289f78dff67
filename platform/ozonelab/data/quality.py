"""Set aside impossible values and failed instruments. No reading is judged by a later one, except for scoring."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ozonelab.data.conversions import conversion
from ozonelab.data.failures import Fault, NetworkCounts, Readings, Reason, failures, run_ends, whole_runs
from ozonelab.data.observations import Observations
from ozonelab.data.variables import GROUPS
from ozonelab.spec.quality import Quality
from ozonelab.standards.units import ozone_factor

COUNT_COLUMNS = ["station", "variable", "reason", "count"]
PERIOD_COLUMNS = ["station", "variable", "reason", "first", "last", "count", "highest"]
_NO_PERIODS = pd.DataFrame(columns=PERIOD_COLUMNS).astype({"count": int})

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
    """The table without impossible values, and without a fault from the step at which it could be told."""
    observed: pd.Series
    """Ozone for scoring, without any part of a fault."""
    periods: pd.DataFrame
    """Each stretch of readings that was set aside, with `PERIOD_COLUMNS`."""

    @property
    def counts(self) -> pd.DataFrame:
        """`station`, `variable`, `reason`, `count`."""
        return count_periods(self.periods)


def count_periods(periods: pd.DataFrame) -> pd.DataFrame:
    return periods.groupby(COUNT_COLUMNS[:3], as_index=False)[["count"]].sum()


def check(
    observations: Observations, quality: Quality, no_is_late: bool = False, network: NetworkCounts | None = None
) -> Checked:
    """Stations are evidence about each other. To check only some, give the `network`'s sum of `count_readings`.

    With `no_is_late`, NO reaches the forecaster after ozone does, so it is evidence for scoring only.
    """
    table = observations.table
    inputs, observed = table.copy(deep=False), table["o3"]
    stations = pd.factorize(table["station"])[0]
    periods = []
    for variable in table.columns.intersection(["o3", *_POSSIBLE]) if quality.enabled else ():
        faults = _impossible_and_stuck(observations, variable, stations, quality)
        if variable == "o3" and quality.failures:
            faults |= _failures(observations, stations, faults, no_is_late, network)
        known, whole = np.zeros((2, len(table)), dtype=bool)
        for reason, fault in faults.items():
            if (rows := np.flatnonzero(fault.whole & ~whole)).size:
                periods.append(_periods(observations, variable, reason, stations, rows))
            known |= fault.known
            whole |= fault.whole
        if known.any():
            inputs[variable] = table[variable].mask(known)
        if variable == "o3":
            observed = observed.mask(whole)
    return Checked(inputs, observed, joined_periods(periods))


def count_readings(observations: Observations, quality: Quality) -> NetworkCounts:
    """What these stations add to the evidence about others."""
    stations = pd.factorize(observations.table["station"])[0]
    usable = _usable(observations, _impossible_and_stuck(observations, "o3", stations, quality))
    return NetworkCounts.of(_readings(observations, stations, usable))


def joined_periods(parts: list[pd.DataFrame]) -> pd.DataFrame:
    if not (parts := [part for part in parts if len(part)]):
        return _NO_PERIODS.copy(deep=False)
    return pd.concat(parts).sort_values(["station", "first"], ignore_index=True)


def _per_ug(observations: Observations) -> float:
    """One µg/m³ of ozone in the data's unit."""
    return ozone_factor("ug/m3", observations.unit or "ug/m3")


def _impossible_and_stuck(
    observations: Observations, variable: str, stations: np.ndarray, quality: Quality
) -> dict[Reason, Fault]:
    values, per_ug = observations.table[variable].to_numpy(), _per_ug(observations)
    if variable == "o3":
        lowest, highest = _LOWEST * per_ug, quality.ozone_limit * per_ug
    elif variable in _POSSIBLE_IN_ANY_UNIT and variable not in observations.units:
        lowest, highest = _POSSIBLE_IN_ANY_UNIT[variable]
    else:
        lowest, highest = _POSSIBLE[variable]
    impossible = (values < lowest) | (values > highest)
    rows = np.flatnonzero(~impossible & ~np.isnan(values))
    hours = observations.step / pd.Timedelta(hours=1)
    length = max(int(np.ceil(quality.stuck_hours / hours)), min(quality.stuck_hours, _SHORTEST_RUN))
    known, whole = np.zeros((2, len(values)), dtype=bool)
    for span, steps, jitter in _stuck_rules(variable, length, per_ug, observations.unit is not None):
        ends = run_ends(values[rows], stations[rows], steps, jitter)
        if not ends.any():
            continue
        ends &= (span[0] < values[rows]) & (values[rows] < span[1])
        known[rows[ends]] = True
        # Only ozone is scored, so only its runs are also set aside with hindsight.
        whole[rows] |= whole_runs(ends, steps) if variable == "o3" else ends
    return {Reason.IMPOSSIBLE: Fault(impossible, impossible), Reason.STUCK: Fault(known, whole)}


def _stuck_rules(
    variable: str, length: int, per_ug: float, has_unit: bool
) -> list[tuple[tuple[float, float], int, float]]:
    """Each rule gives the readings that it covers, the length of a stuck run, and how much that may vary."""
    if variable != "o3":
        return [(_VARYING[variable], _OTHERS * length, 0)] if variable in _VARYING else []
    jitter = _JITTER * per_ug if has_unit else 0  # Ozone without a unit may be in ppm, where 2 is no jitter.
    return [((_DETECTION_LIMIT * per_ug, np.inf), length, 0), ((-np.inf, np.inf), _FLAT * length, jitter)]


def _usable(observations: Observations, faults: dict[Reason, Fault]) -> np.ndarray:
    """The rows whose ozone is not known to be wrong already."""
    return observations.table["o3"].notna().to_numpy() & ~np.any([fault.known for fault in faults.values()], axis=0)


def _readings(observations: Observations, stations: np.ndarray, usable: np.ndarray) -> Readings:
    table = observations.table
    return Readings(
        table["o3"].to_numpy()[usable] / _per_ug(observations),
        _no_in_ug(observations)[usable] if "no" in table else np.full(usable.sum(), np.nan),
        stations[usable],
        table["time"].to_numpy()[usable],
        observations.step.to_timedelta64(),
    )


def _failures(
    observations: Observations,
    stations: np.ndarray,
    earlier: dict[Reason, Fault],
    no_is_late: bool,
    network: NetworkCounts | None,
) -> dict[Reason, Fault]:
    """The failures of ozone analysers, among the readings that are not known to be wrong already."""
    table, usable = observations.table, _usable(observations, earlier)
    readings = _readings(observations, stations, usable)
    network = network or NetworkCounts.of(readings)
    with_hindsight = at_the_time = failures(readings, network)
    if no_is_late:
        at_the_time = failures(replace(readings, no=np.full(usable.sum(), np.nan)), network)
    faults = {}
    for reason, fault in with_hindsight.items():
        known, whole = np.zeros((2, len(table)), dtype=bool)
        known[usable], whole[usable] = at_the_time[reason].known, fault.whole
        faults[reason] = Fault(known, whole)
    return faults


def _no_in_ug(observations: Observations) -> np.ndarray:
    """NaN for impossible values. Without a unit NO is taken to be in µg/m³, which can only understate it."""
    values, unit = observations.table["no"].to_numpy(), observations.units.get("no")
    factor = conversion("no", unit, "ug/m3")[0] if unit in ("ppb", "ppm", "mg/m3") else 1
    return np.where(values <= _POSSIBLE["no"][1], values * factor, np.nan)


def _periods(
    observations: Observations, variable: str, reason: Reason, stations: np.ndarray, rows: np.ndarray
) -> pd.DataFrame:
    """These rows as stretches, each of which ends at a pause of over a day."""
    table, longest = observations.table, max(observations.step, pd.Timedelta(days=1))
    times = table["time"].to_numpy()[rows]
    breaks = np.flatnonzero((np.diff(times) > longest.to_timedelta64()) | (np.diff(stations[rows]) != 0)) + 1
    starts, stops = np.append(0, breaks), np.append(breaks, len(rows))
    highest = np.maximum.reduceat(table[variable].to_numpy()[rows], starts)
    names = table["station"].array[rows[starts]].astype("str")
    values = names, variable, reason.value, times[starts], times[stops - 1], stops - starts, highest
    return pd.DataFrame(dict(zip(PERIOD_COLUMNS, values, strict=True)))
