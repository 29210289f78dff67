"""Find the step of each series and of the network, and bring all series to one grid."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ozonelab.data.observations import spell_step
from ozonelab.data.reading.series import ReadingLog, StationSeries
from ozonelab.data.resample import resample
from ozonelab.errors import DataError

HOUR, _TICK = pd.Timedelta(hours=1), pd.Timedelta(microseconds=1)
_STEPS = [
    86400,
    *(3600 * hours for hours in (12, 8, 6, 4, 3, 2, 1)),
    *(60 * n for n in (30, 20, 15, 10, 6, 5, 3, 2, 1)),
]
_STEPS += [30, 20, 15, 10, 5, 2, 1]
_ENOUGH = 12  # stamps, to tell a series' step from chance gaps
_RUN = 20  # equal gaps in a row, to tell that the step has changed


def _seconds(times: pd.Series) -> np.ndarray:
    return times.to_numpy().astype("M8[ms]").astype(np.int64) / 1000


def _slack(step: float) -> float:
    """How far from the grid a logger's stamp may lie."""
    return 3600 if step >= 86400 else min(step / 10, 300)


def find_step(times: pd.Series, file: str) -> pd.Timedelta | None:
    """The longest usual step that nearly all gaps are multiples of."""
    gaps = np.diff(np.sort(_seconds(times)))
    gaps, counts = np.unique(gaps[gaps > 0], return_counts=True)
    if not gaps.size:
        return None
    for step in _STEPS:
        multiples = np.maximum((gaps / step).round(), 1)
        fits = np.abs(gaps - multiples * step) <= _slack(step)
        if counts[fits].sum() >= 0.9 * counts.sum() and (
            step >= 900 or counts[multiples == 1].sum() > counts.sum() / 10
        ):
            return pd.Timedelta(seconds=step)
    if counts.sum() < _ENOUGH:
        return None
    raise DataError(f"{file}: its times follow no regular step. Average the readings to hours or minutes first.")


def split_by_step(series: StationSeries) -> list[StationSeries]:
    """A series whose step changes, as from hours to quarters, as one series for each step."""
    times = series.frame["time"].to_numpy()
    usable = ~np.isnan(series.frame["o3"].to_numpy()) if series.has_ozone else slice(None)
    stamps = np.sort(times[usable])
    minutes = np.round(np.diff(stamps) / np.timedelta64(1, "m"))
    if series.is_archive or len(minutes) < 2 * _RUN or (minutes == minutes[0]).all():
        return [series]
    stamps, minutes = stamps[np.append(minutes > 0, True)], minutes[minutes > 0]
    starts = np.flatnonzero(np.diff(minutes, prepend=0))
    lengths, gaps = np.diff(starts, append=len(minutes)), minutes[starts]
    steady = (lengths >= _RUN) & (gaps <= 60)
    enough = min(7 * 24, len(minutes) / 10)
    steps = [step for step in np.unique(gaps[steady]) if lengths[steady & (gaps == step)].sum() >= enough]
    if len(steps) < 2:
        return [series]
    # A stamp has the step of the steady runs around it. Where those differ, the length of its own interval decides.
    runs = pd.Series(np.repeat(np.where(steady & np.isin(gaps, steps), gaps, np.nan), lengths))
    before, after = runs.ffill().bfill(), runs.bfill().ffill()
    own = np.where(minutes < np.maximum(before, after), np.minimum(before, after), np.maximum(before, after))
    own = np.append(own[0], own) if series.layout.stamp == "end" else np.append(own, own[-1])
    of_row = own[np.maximum(np.searchsorted(stamps, times, side="right") - 1, 0)]
    return [
        replace(series, frame=series.frame[rows], offsets={name: each[rows] for name, each in series.offsets.items()})
        for step in steps
        if (rows := of_row == step).any()
    ]


@dataclass(frozen=True)
class Steps:
    """What a series' times tell of its step. That they follow none is an error only once the step is asked for."""

    has_enough: bool
    """Whether `of_readings` rests on enough stamps to count."""
    of_readings: pd.Timedelta | DataError | None
    """The step of its ozone or, without any, of its rows."""
    of_rows: pd.Timedelta | DataError | None
    changes: bool
    """Whether it must be split by step."""

    @classmethod
    def of(cls, series: StationSeries) -> Self:
        times, readings = series.frame["time"], reading_times(series)
        has_enough = len(readings) >= _ENOUGH
        is_telling = times[: 2 * _ENOUGH].nunique() >= _ENOUGH or times.nunique() >= _ENOUGH
        of_readings = _step_or_error(readings, series.file) if has_enough else None
        if not is_telling:
            of_rows = None
        elif len(readings) == len(times):
            of_rows = of_readings
        else:
            of_rows = _step_or_error(times, series.file)
        return cls(has_enough, of_readings, of_rows, changes=split_by_step(series)[0] is not series)

    def own(self, common: pd.Timedelta) -> pd.Timedelta:
        return known_step(self.of_rows) or common


def reading_times(series: StationSeries) -> pd.Series:
    """The times of its ozone or, without any, of its rows."""
    return series.frame["time"][series.frame["o3"].notna()] if series.has_ozone else series.frame["time"]


def _step_or_error(times: pd.Series, file: str) -> pd.Timedelta | DataError | None:
    try:
        return find_step(times, file)
    except DataError as error:
        return DataError(str(error))  # without the traceback, which holds on to the rows


def known_step(found: pd.Timedelta | DataError | None) -> pd.Timedelta | None:
    if isinstance(found, DataError):
        raise found
    return found


def common_step(steps: Iterable[pd.Timedelta | None]) -> pd.Timedelta:
    """Where stations or files differ it is the longest, up to an hour."""
    known = [step for step in steps if step is not None] or [HOUR]
    short = [int(step.total_seconds()) for step in known if step <= HOUR]
    return pd.Timedelta(seconds=math.lcm(*short)) if short else min(known)


def find_phase(times: pd.Series, step: pd.Timedelta) -> pd.Timedelta:
    """How far past the round times most stamps lie, as with hours that start at half past."""
    length = step.total_seconds()
    phases, counts = np.unique((_seconds(times) / 60).round() * 60 % length, return_counts=True)
    phase = phases[counts.argmax()] if phases.size and length > 60 else 0
    return pd.Timedelta(seconds=0 if min(phase, length - phase) <= _slack(length) else phase).as_unit("us")


def snapped(series: StationSeries, log: ReadingLog) -> StationSeries:
    """The series on its own grid."""
    times, step = series.frame["time"], series.step
    phase = find_phase(times, step)
    if not ((times.to_numpy() - phase.to_timedelta64()).astype("M8[us]").astype(np.int64) % (step // _TICK)).any():
        return series
    nearest = (times - phase).dt.round(step) + phase
    near = (times - nearest).abs() <= pd.Timedelta(seconds=_slack(step.total_seconds()))
    frame = series.frame.assign(time=nearest)
    if not near.all():
        log.warn(
            f"{series.file}: left out {(~near).sum():,} rows between the steps of {spell_step(step)}, "
            f"such as {times[~near].iloc[0]}."
        )
        frame = frame[near]
    return replace(series, frame=frame)


def on_common_grid(series: StationSeries, common: pd.Timedelta, phase: pd.Timedelta, log: ReadingLog) -> StationSeries:
    """Average finer readings. Coarser or shifted ones count only from when they are complete, never earlier."""
    frame, step = series.frame, series.step
    if step < common and not common % step:
        log.warn(f"{series.file}: readings every {spell_step(step)} were averaged to {spell_step(common)}.")
        frame = frame.assign(station=series.station, time=frame["time"] - phase)
        means = resample(frame, step, common).drop(columns="station")
        if series.has_ozone and find_step(frame["time"][frame["o3"].notna()], series.file) == common:
            # The rows come more often than ozone is measured.
            means["o3"] = frame.groupby(frame["time"].dt.floor(common))["o3"].mean().to_numpy()
        return replace(series, frame=means.assign(time=means["time"] + phase))
    complete = (frame["time"] + (step - common) - phase).dt.ceil(common) + phase
    if step == common and (complete == frame["time"]).all():
        return series
    if series.has_ozone and step != common:
        log.warn(
            f"{series.file}: left out '{series.station}', whose step is {spell_step(step)}, not {spell_step(common)}."
        )
        return replace(series, frame=frame[:0])
    log.warn(
        f"{series.file}: {', '.join(series.units)} (every {spell_step(step)}) do not share the grid of the other "
        "readings. Each value counts from the step in which its own interval ends."
    )
    repeats = max(step // common, 1)
    if "rain" in frame:
        frame = frame.assign(rain=frame["rain"] / repeats)
    held = frame.assign(time=complete).take(np.repeat(np.arange(len(frame)), repeats))
    held["time"] += np.tile(np.arange(repeats), len(frame)) * common
    return replace(series, frame=held.drop_duplicates("time"))
