"""One station's tables, reduced to what the comparison and the report need of them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ozonelab.evaluation import air_quality, profiles
from ozonelab.evaluation.by_station.measurements import Measurements, describe
from ozonelab.evaluation.by_station.selection import MOST_SHOWN
from ozonelab.evaluation.daily import ForecastDays, from_hours
from ozonelab.evaluation.forecasts import Columns, Forecasts
from ozonelab.evaluation.launch import Pair
from ozonelab.evaluation.losses import LOSSES, DaySums
from ozonelab.evaluation.profiles import Covered, Excerpt
from ozonelab.evaluation.sums import Sums
from ozonelab.standards.limits import Standard
from ozonelab.standards.units import ozone_factor

PEAK_UG = 180
SAMPLE_ROWS, EXCERPT_STEPS, COVERED_DAYS = 60_000, 80_000, 200_000  # shared among the stations


@dataclass(frozen=True, kw_only=True)
class Questions:
    """What is asked of every station. It follows from the results table alone."""

    labels: dict[Pair, str]
    featured: list[str]
    baselines: dict[str, str]  # by label
    leader: str  # the leading model, whose warnings are held against those of its `rivals`
    rivals: list[str]
    metric: str
    target: str
    step: pd.Timedelta
    unit: str | None
    rule: str
    standard: Standard | None
    stations: int  # with scores
    seed: int

    @property
    def peak_limit(self) -> float | None:
        return PEAK_UG * ozone_factor("ug/m3", self.unit, self.rule) if self.unit else None

    def labelled(self, cells: Mapping[Pair, Columns]) -> dict[str, Columns]:
        """The cells that are on the leaderboard, in its order."""
        return {label: cells[pair] for pair, label in self.labels.items() if pair in cells}


@dataclass
class StationTables:
    station: str
    predictions: Mapping[Pair, Columns]
    daily: Mapping[Pair, Columns] | None = None
    """Of the test period. Without it, daily values come from the hourly ones."""
    observations: pd.DataFrame | None = None


@dataclass
class Summary:
    """Of one station or, once merged, of many. The keys of the dicts are stations."""

    profiles: Sums = field(default_factory=Sums)
    autocorrelation: Sums = field(default_factory=Sums)
    peaks: Sums = field(default_factory=Sums)
    coverage: Sums = field(default_factory=Sums)
    mda8_errors: Sums = field(default_factory=Sums)
    warnings: Sums = field(default_factory=Sums)
    warning_contest: Sums = field(default_factory=Sums)
    reliability: Sums = field(default_factory=Sums)
    covered_days: list[Covered] = field(default_factory=list)
    """One station has too few days to cut into fifths, so their coverage by level waits for all stations."""
    diagnostics: list[dict] = field(default_factory=list)
    sample: list[dict[str, np.ndarray]] = field(default_factory=list)
    mqis: list[tuple[int, str, float]] = field(default_factory=list)
    excerpts: dict[str, Excerpt] = field(default_factory=dict)
    exceedance_days: dict[str, int] = field(default_factory=dict)
    measurements: dict[str, Measurements] = field(default_factory=dict)
    losses: dict[str, dict[str, DaySums]] = field(default_factory=lambda: defaultdict(dict))  # by metric first

    def merge(self, other: "Summary") -> None:
        for name, own in vars(self).items():
            if isinstance(own, Sums):
                own.merge(getattr(other, name))
        self.covered_days += other.covered_days
        self.diagnostics += other.diagnostics
        self.sample += other.sample
        self.mqis += other.mqis
        self.excerpts |= other.excerpts
        self.exceedance_days |= other.exceedance_days
        self.measurements |= other.measurements
        for metric, by_station in other.losses.items():
            self.losses[metric] |= by_station

    def coverage_table(self) -> pd.DataFrame:
        sums, parts = Sums(), defaultdict(list)
        sums.merge(self.coverage)
        for covered in self.covered_days:
            parts[covered.label, covered.measure].append(covered)
        for own in parts.values():
            profiles.add_coverage_by_level(sums, own)
        table = sums.table()
        return table[table["rows"] > 0] if len(table) else table


def summarise(tables: StationTables, asked: Questions) -> Summary:
    summary, station = Summary(), tables.station
    if tables.observations is not None and (described := describe(tables.observations, asked.stations)):
        summary.measurements[station] = described
    if not (cells := asked.labelled(tables.predictions)):
        return summary
    forecasts = Forecasts.of(cells, asked.step)
    if np.isnan(forecasts.observed).all():
        return summary
    with np.errstate(over="ignore", invalid="ignore"):  # a model that diverged scores as empty
        _add_steps(summary, station, forecasts, asked)
        if tables.daily is None:
            days = from_hours(forecasts, asked.target, asked.rule, asked.standard)
        else:
            days = ForecastDays.of(asked.labelled(tables.daily))
        if days:
            _add_days(summary, tables, days, asked)
            # An estimate of the present is no forecast.
            if asked.unit and not (forecasts.lead == 0).all():
                summary.mqis = air_quality.station_mqis(days, forecasts.step, ozone_factor(asked.unit, "ug/m3"))
    return summary


def summarise_network(daily: Mapping[Pair, Columns], asked: Questions) -> Summary:
    """From the daily table's rows for the whole network."""
    summary = Summary()
    if days := ForecastDays.of(asked.labelled(daily)):
        air_quality.add_mda8_errors(summary.mda8_errors, days, network=True)
        for judged in air_quality.judge(days, asked.standard) if asked.standard else ():
            air_quality.add_warnings(summary.warnings, days, judged, True, {}, asked.baselines)
            air_quality.add_reliability(summary.reliability, days, judged, network=True)
    return summary


def _add_steps(summary: Summary, station: str, forecasts: Forecasts, asked: Questions) -> None:
    featured, profiled = asked.featured, profiles.hourly_metric(asked.metric)
    for metric in {profiled, "rmse", "mae"}:
        summary.losses[metric][station] = profiles.day_sums(forecasts, metric)
    profiles.add_profiles(summary.profiles, forecasts, profiled)
    profiles.add_peaks(summary.peaks, forecasts, asked.peak_limit)
    for covered in profiles.covered_steps(forecasts, featured):
        profiles.add_coverage_by_season(summary.coverage, covered)
        profiles.add_coverage_by_level(summary.coverage, [covered])
    tests = profiles.diagnostics(summary.autocorrelation, forecasts, featured)
    summary.diagnostics = [row | {"station": station} for row in tests]
    summary.sample = list(profiles.sample(forecasts, featured, max(SAMPLE_ROWS // asked.stations, 1), asked.seed))
    steps = EXCERPT_STEPS // int(np.clip(asked.stations, 8, MOST_SHOWN))
    summary.excerpts[station] = profiles.excerpt(forecasts, featured, steps)


def _add_days(summary: Summary, tables: StationTables, days: ForecastDays, asked: Questions) -> None:
    station, loss = tables.station, LOSSES[asked.metric]
    if loss.daily:
        rows = {name: values.ravel() for name, values in days.columns.items()}
        losses = loss.of(rows, asked.standard).reshape(len(days.labels), -1)
        summary.losses[asked.metric][station] = DaySums.of(days.labels, losses, np.tile(days.days, len(days.ahead)))
    for covered in profiles.covered_days(days, asked.featured):
        profiles.add_coverage_by_season(summary.coverage, covered)
        summary.covered_days.append(covered.thinned(COVERED_DAYS // asked.stations))
    air_quality.add_mda8_errors(summary.mda8_errors, days, network=False)
    if asked.standard is None or not (limits := list(air_quality.judge(days, asked.standard))):
        return
    rates: air_quality.Rates = {}
    has_probabilities = not all(np.isnan(judged.probability).all() for judged in limits)
    if has_probabilities and tables.observations is not None and station in summary.measurements:
        times, ozone = tables.observations["time"].to_numpy(), tables.observations["o3"].to_numpy(dtype=float)
        before = times < days.days[0]
        step = summary.measurements[station].step
        rates = air_quality.usual_rates(times[before], ozone[before], step, asked.standard)
    for judged in limits:
        air_quality.add_warnings(summary.warnings, days, judged, False, rates, asked.baselines)
        air_quality.add_reliability(summary.reliability, days, judged, network=False)
    air_quality.add_warning_contest(summary.warning_contest, days, limits, asked.leader, asked.rivals)
    summary.exceedance_days[station] = int(limits[0].happened.any(axis=(0, 1)).sum())
