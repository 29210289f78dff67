"""Bring each piece's stamps to the starts of intervals, in standard time, on one grid."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from ozonelab.data.observations import spell_step
from ozonelab.data.reading.readings import Log, Piece
from ozonelab.data.resample import resample
from ozonelab.errors import DataError

HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)
_STEPS = [
    86400,
    *(3600 * hours for hours in (12, 8, 6, 4, 3, 2, 1)),
    *(60 * n for n in (30, 20, 15, 10, 6, 5, 3, 2, 1)),
]
_STEPS += [30, 20, 15, 10, 5, 2, 1]
_ENOUGH = 12  # stamps, to tell a piece's step from chance gaps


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


def common_step(pieces: list[Piece]) -> pd.Timedelta:
    """Ozone's step. Where stations or files differ it is the longest, up to an hour."""
    ozone = [(piece.frame["time"][piece.frame["o3"].notna()], piece) for piece in pieces if piece.has_ozone]
    ozone = ozone or [(piece.frame["time"], piece) for piece in pieces]
    telling = [times for times, _ in ozone if len(times) >= _ENOUGH]
    if telling:
        steps = {find_step(times, piece.file) for times, piece in ozone if len(times) >= _ENOUGH}
    else:
        steps = {find_step(pd.concat([piece.frame["time"] for _, piece in ozone]), ozone[0][1].file)}
    known = [step for step in steps if step is not None] or [HOUR]
    short = [int(step.total_seconds()) for step in known if step <= HOUR]
    return pd.Timedelta(seconds=math.lcm(*short)) if short else min(known)


def own_step(piece: Piece, common: pd.Timedelta) -> pd.Timedelta:
    times = piece.frame["time"]
    return (find_step(times, piece.file) if times.nunique() >= _ENOUGH else None) or common


def in_standard_time(piece: Piece, log: Log) -> Piece:
    """Times become starts of intervals. Where the zone is not known, the smallest offset counts as standard."""
    frame, layout, step = piece.frame.copy(deep=False), piece.layout, piece.step
    back = step if layout.stamp == "end" else pd.Timedelta(0)
    if step >= DAY and "issued" not in frame:
        return replace(piece, frame=frame.assign(time=(frame["time"] - back).dt.round("min").dt.floor("D")))
    standard = piece.offsets["time"].min() if "time" in piece.offsets else 0 if layout.clock == "utc" else None
    if layout.timezone:
        year = int(frame["time"].dt.year.median())
        seasons = (pd.Timestamp(year=year, month=month, day=15, hour=12, tz=layout.timezone) for month in (1, 7))
        standard = min(noon.utcoffset().total_seconds() for noon in seasons)
    for name in frame.columns.intersection(["time", "issued"]):
        wall, shift = frame[name], back if name == "time" else pd.Timedelta(0)
        if standard is not None and not np.isnan(standard):
            ahead = piece.offsets[name] if name in piece.offsets else pd.Series(np.nan, index=frame.index)
            if layout.timezone and layout.clock in (None, "local") and ahead.isna().any():
                ahead = ahead.fillna(_clock_offsets(wall, layout.timezone, shift, in_order="issued" not in frame))
            else:
                ahead = ahead.fillna(0 if layout.clock == "utc" else standard)
            frame[name] = wall + pd.to_timedelta(standard - ahead, unit="s").dt.as_unit("us")
        frame[name] -= shift
    if (lost := frame[frame.columns.intersection(["time", "issued"])].isna().any(axis=1)).any():
        if frame.loc[lost, list(piece.units)].notna().any(axis=None):
            cause = "have no readable issue time or " * ("issued" in frame) + "fall in the hour that clocks skip"
            log.warn(
                f"{piece.file}: left out {lost.sum():,} rows that {cause}, such as "
                f"{piece.frame['time'][lost].iloc[0]}. If clocks did not change, set data.clock to standard."
            )
        frame = frame[~lost]
    return replace(piece, frame=frame, standard=None if pd.isna(standard) else standard)


def _clock_offsets(wall: pd.Series, zone: str, back: pd.Timedelta, in_order: bool) -> pd.Series:
    """The offsets of clock times. Of a repeated hour the first is summer time, or the last if time runs backwards."""
    backwards = (wall.diff() < pd.Timedelta(0)).mean() > 0.5
    summer = ~wall.duplicated(keep="last" if backwards else "first").to_numpy() & in_order
    readings = []
    # The end of an interval is stamped by the clock that holds either at its start or at its end.
    for times in (wall - back, wall) if back else (wall,):
        utc = times.dt.tz_localize(zone, ambiguous=summer, nonexistent="NaT").dt.tz_convert(None)
        readings.append((utc.nunique(), (times - utc).dt.total_seconds()))
    return max(readings, key=lambda reading: reading[0])[1]


def find_phase(times: pd.Series, step: pd.Timedelta) -> pd.Timedelta:
    """How far past the round times most stamps lie, as with hours that start at half past."""
    length = step.total_seconds()
    phases, counts = np.unique((_seconds(times) / 60).round() * 60 % length, return_counts=True)
    phase = phases[counts.argmax()] if phases.size and length > 60 else 0
    return pd.Timedelta(seconds=0 if min(phase, length - phase) <= _slack(length) else phase).as_unit("us")


def snapped(piece: Piece, log: Log) -> Piece:
    """The piece on its own grid."""
    times, step = piece.frame["time"], piece.step
    phase = find_phase(times, step)
    nearest = (times - phase).dt.round(step) + phase
    near = (times - nearest).abs() <= pd.Timedelta(seconds=_slack(step.total_seconds()))
    frame = piece.frame.assign(time=nearest)
    if not near.all():
        log.warn(
            f"{piece.file}: left out {(~near).sum():,} rows between the steps of {spell_step(step)}, "
            f"such as {times[~near].iloc[0]}."
        )
        frame = frame[near]
    return replace(piece, frame=frame)


def on_common_grid(piece: Piece, common: pd.Timedelta, phase: pd.Timedelta, log: Log) -> Piece:
    """Average finer readings. Coarser or shifted ones count only from when they are complete, never earlier."""
    frame, step = piece.frame, piece.step
    if step < common and not common % step:
        log.warn(f"{piece.file}: readings every {spell_step(step)} were averaged to {spell_step(common)}.")
        frame = frame.assign(station=piece.station, time=frame["time"] - phase)
        means = resample(frame, step, common).drop(columns="station")
        if piece.has_ozone and find_step(frame["time"][frame["o3"].notna()], piece.file) == common:
            # The rows come more often than ozone is measured.
            means["o3"] = frame.groupby(frame["time"].dt.floor(common))["o3"].mean().to_numpy()
        return replace(piece, frame=means.assign(time=means["time"] + phase))
    complete = (frame["time"] + (step - common) - phase).dt.ceil(common) + phase
    if step == common and (complete == frame["time"]).all():
        return piece
    if piece.has_ozone and step != common:
        log.warn(
            f"{piece.file}: left out '{piece.station}', whose step is {spell_step(step)}, not {spell_step(common)}."
        )
        return replace(piece, frame=frame[:0])
    log.warn(
        f"{piece.file}: {', '.join(piece.units)} (every {spell_step(step)}) do not share the grid of the other "
        "readings. Each value counts from the step in which its own interval ends."
    )
    repeats = max(step // common, 1)
    if "rain" in frame:
        frame = frame.assign(rain=frame["rain"] / repeats)
    held = frame.assign(time=complete).take(np.repeat(np.arange(len(frame)), repeats))
    held["time"] += np.tile(np.arange(repeats), len(frame)) * common
    return replace(piece, frame=held.drop_duplicates("time"))
