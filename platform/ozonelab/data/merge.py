"""Join the pieces of all files into one table."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from ozonelab.data import grid
from ozonelab.data.conversions import common_unit, conversion
from ozonelab.data.files import MAX_CELLS
from ozonelab.data.pieces import Log, Piece
from ozonelab.data.variables import GROUPS, VARIABLES, key
from ozonelab.errors import DataError

MAX_STEPS = 20_000_000
_PLAUSIBLE = (np.datetime64("1950"), np.datetime64("2100"))
# A stray stamp is one of at most so many that lie so far from all others.
_FEW, _FAR = 24, np.timedelta64(180, "D")


def merge(pieces: list[Piece], log: Log) -> tuple[pd.DataFrame, pd.DataFrame | None, pd.Timedelta, dict[str, str]]:
    """The observations, the forecasts, the step and the units."""
    units = _unify_units(pieces, log)
    step = grid.common_step(pieces)
    pieces.sort(key=lambda piece: not piece.has_ozone)
    steps = [grid.own_step(piece, step) for piece in pieces]
    timed = [grid.in_standard_time(piece, own, log) for piece, own in zip(pieces, steps, strict=True)]
    pieces.clear()
    shares = defaultdict(list)
    for piece, own, stations in zip(timed, steps, _stations(timed, log), strict=True):
        for station in stations:
            shares[station].append((replace(piece, station=station), own))
    del timed
    phase, tables, forecasts = None, {}, {}
    for station in list(shares):
        own_pieces, steps = map(list, zip(*shares.pop(station), strict=True))
        measured, issued = [], []
        for piece, own in zip(_on_one_clock(own_pieces, log), steps, strict=True):
            if "issued" in piece.frame:
                issued.append(replace(piece, frame=_without_duplicates(piece, piece.frame, log)))
                continue
            piece = replace(piece, frame=_without_duplicates(piece, grid.snapped(piece, own, log), log))
            if phase is None:
                phase = grid.find_phase(piece.frame["time"], step) if own == step else pd.Timedelta(0)
            measured.append(replace(piece, frame=grid.on_common_grid(piece, own, step, phase, log)))
        if measured:
            tables[station] = _without_strays(_combine(measured, ["time"], log), station, step, log)
        if issued:
            forecasts[station] = _combine(issued, ["issued", "time"], log)
    return _stacked(tables, ["time"]), _stacked(forecasts, ["issued", "time"]) if forecasts else None, step, units


def _unify_units(pieces: list[Piece], log: Log) -> dict[str, str]:
    holders = defaultdict(list)
    for piece in pieces:
        for variable in piece.units:
            if piece.frame[variable].notna().any():
                holders[variable].append(piece)
    units = {}
    for variable, holding in holders.items():
        files = {piece.units[variable]: piece.file for piece in holding}
        stated = [unit for unit in files if unit]
        if not stated:
            continue
        if None in files:
            problem = f"{files[None]} states no unit for {variable}, while {files[stated[0]]} has it in {stated[0]}"
            if variable == "o3":
                raise DataError(f"{problem}. Set data.unit to ug/m3, ppb or ppm.")
            log.warn(f"{problem}. They were taken to agree; if not, set data.units for that file under data.files.")
        units[variable] = target = common_unit(variable, stated)
        for piece in holding:
            if (source := piece.units[variable] or stated[0]) != target:
                factor, offset = conversion(variable, source, target)
                values = (piece.frame[variable] * factor + offset).round(9)
                # Sector 0 is a calm.
                piece.frame[variable] = values.mask(piece.frame[variable] == 0) if source == "sector" else values
                log.explain(f"{variable} in {source}", f"converted to {target}")
    return units


def _stations(pieces: list[Piece], log: Log) -> list[list[str]]:
    """The stations that each piece serves. A file without ozone or a station's name is weather for others."""
    with_ozone = list(dict.fromkeys(piece.station for piece in pieces if piece.has_ozone))
    alike = pd.Series(with_ozone).str.lower().duplicated(keep=False)
    if alike.any():
        log.warn(f"these stations differ only in letter case, and were kept apart: {np.array(with_ozone)[alike]}.")
    result = []
    for piece in pieces:
        measures_air = "issued" not in piece.frame and piece.units.keys() & {"o3", *GROUPS["pollutants"]}
        if piece.named or piece.has_ozone or (measures_air and ("o3" in piece.units or len(with_ozone) > 1)):
            served = [piece.station]
        else:
            served = with_ozone
        if not piece.named and not piece.has_ozone and "o3" not in piece.units:
            words = f" {' '.join(map(key, piece.station.replace('_', ' ').replace('-', ' ').split()))} "
            mentioned = [
                name for name in with_ozone if f" {' '.join(map(key, name.replace('_', ' ').split()))} " in words
            ]
            served = [max(mentioned, key=len)] if mentioned else served
            if served != [piece.station]:
                log.explain(piece.file, f"joined by time to {served[0] if len(served) == 1 else 'all stations'}")
        result.append(served)
    return result


def _on_one_clock(pieces: list[Piece], log: Log) -> list[Piece]:
    """Shift a station's pieces to one standard time. UTC counts as that only where nothing else is known."""
    local = [each.standard for each in pieces if each.standard is not None and (each.standard or each.layout.timezone)]
    standard = min(local, default=0)
    result = []
    for piece in pieces:
        if piece.standard == 0 and not local:
            log.warn(f"{piece.file}: its times were left in UTC. Set data.timezone to get the station's own time.")
        if piece.standard is not None and piece.standard != standard:
            shift = pd.Timedelta(seconds=standard - piece.standard)
            moved = {name: piece.frame[name] + shift for name in ("time", "issued") if name in piece.frame}
            piece = replace(piece, frame=piece.frame.assign(**moved))
        result.append(piece)
    return result


def _differ(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    return (first - second).abs() > 1e-6 * first.abs()


def _without_duplicates(piece: Piece, frame: pd.DataFrame, log: Log) -> pd.DataFrame:
    """Merge the rows of one time. Where they disagree, neither is known to be right."""
    keys = [name for name in ("issued", "time") if name in frame]
    if len(keys) == 1 and frame["time"].is_monotonic_increasing and frame["time"].is_unique:
        return frame
    groups = frame.groupby(keys)
    lowest = groups.min()
    conflicts = _differ(lowest, groups.max())
    advice = "were left out. If the file holds several stations, set data.station; for clock time, data.timezone"
    _report(conflicts, piece, advice, log)
    return lowest.mask(conflicts).reset_index()


def _report(conflicts: pd.DataFrame, piece: Piece, outcome: str, log: Log) -> None:
    if (times := conflicts.index.get_level_values("time")[conflicts.any(axis=1)]).size:
        for variable, count in conflicts.sum().items():
            log.count(piece.station, str(variable), "conflicting duplicate", count)
        log.warn(
            f"{piece.file}: '{piece.station}' has conflicting values of {', '.join(conflicts.columns[conflicts.any()])} "
            f"at {len(times):,} times, the first {times[0]}. They {outcome}."
        )


def _combine(pieces: list[Piece], keys: list[str], log: Log) -> pd.DataFrame:
    """One station's pieces side by side. Where they overlap, the earlier one's values are kept."""
    if len(pieces) == 1:
        return pieces[0].frame
    frames = [piece.frame.set_index(keys) for piece in pieces]
    _limit_cells(frames)
    kept = pd.concat(frames).groupby(level=keys).first()
    for piece, frame in zip(pieces[1:], frames[1:], strict=True):
        conflicts = _differ(frame, kept.loc[frame.index, frame.columns])
        _report(conflicts, piece, "gave way to those that were read before", log)
    return kept.reset_index()


def _without_strays(frame: pd.DataFrame, station: str, step: pd.Timedelta, log: Log) -> pd.DataFrame:
    times = frame["time"].to_numpy()
    clusters = np.cumsum(np.diff(times, prepend=times[:1]) > _FAR)
    sizes = np.bincount(clusters, minlength=1)
    stray = (
        ((sizes <= _FEW) & (sizes <= sizes.max() / 10))[clusters] | (times < _PLAUSIBLE[0]) | (times > _PLAUSIBLE[1])
    )
    if stray.any():
        log.count(station, "time", "stray stamp", stray.sum())
        log.warn(f"'{station}': left out {stray.sum():,} stray time stamps, such as {frame['time'][stray].iloc[0]}.")
        frame = frame[~stray]
    if len(frame) and (frame["time"].iloc[-1] - frame["time"].iloc[0]) / step > MAX_STEPS:
        raise DataError(f"'{station}' spans more than the limit of {MAX_STEPS:,} steps. Average it to longer steps.")
    return frame


def _limit_cells(frames: list[pd.DataFrame]) -> None:
    if sum(map(len, frames)) * len({name for frame in frames for name in frame}) > MAX_CELLS:
        raise DataError(f"the data is past the limit of {MAX_CELLS:,} cells. Read fewer files at a time.")


def _stacked(frames: dict[str, pd.DataFrame], keys: list[str]) -> pd.DataFrame:
    """All stations in one table, built column by column to spare memory."""
    stations = sorted(frames)
    parts = [frames.pop(station) for station in stations]
    _limit_cells(parts)
    present = {name for part in parts for name in part if part[name].notna().any()} - set(keys)
    table = {"station": pd.Series(stations, dtype="str").repeat([len(part) for part in parts]).array}
    table |= {name: np.concatenate([part[name].to_numpy("M8[us]") for part in parts]) for name in keys}
    for name in [*(name for name in VARIABLES if name in present), *sorted(present - set(VARIABLES))]:
        table[name] = np.concatenate([part.pop(name) if name in part else np.full(len(part), np.nan) for part in parts])
    return pd.DataFrame(table, copy=False)
