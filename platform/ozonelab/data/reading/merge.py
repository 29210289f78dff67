"""Join the pieces of all files into one table."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from ozonelab.data.conversions import common_unit, conversion
from ozonelab.data.reading import grid
from ozonelab.data.reading.files import MAX_CELLS
from ozonelab.data.reading.readings import Log, Piece
from ozonelab.data.variables import GROUPS, VARIABLES, snake
from ozonelab.errors import DataError

Frames = dict[str, pd.DataFrame]

MAX_STEPS = 20_000_000
# A stray stamp is one of at most so many that lie so far from all others.
_FEW, _FAR = 24, np.timedelta64(180, "D")


def merge(pieces: list[Piece], log: Log) -> tuple[pd.DataFrame, pd.DataFrame | None, pd.Timedelta, dict[str, str]]:
    """The observations, the forecasts, the step and the units."""
    units = _unify_units(pieces, log)
    step = grid.common_step(pieces)
    tables, forecasts = _join(_share_out(pieces, step, log), step, log)
    return _stacked(tables, ["time"]), _stacked(forecasts, ["issued", "time"]) if forecasts else None, step, units


def _share_out(pieces: list[Piece], step: pd.Timedelta, log: Log) -> dict[str, list[Piece]]:
    """Each station's pieces in standard time, ozone first. The list is emptied, to spare memory."""
    pieces.sort(key=lambda piece: not piece.has_ozone)
    shares = defaultdict(list)
    for piece, stations in zip(pieces, _stations(pieces, log), strict=True):
        timed = grid.in_standard_time(replace(piece, step=grid.own_step(piece, step)), log)
        for station in stations:
            shares[station].append(replace(timed, station=station))
    pieces.clear()
    return shares


def _join(shares: dict[str, list[Piece]], step: pd.Timedelta, log: Log) -> tuple[Frames, Frames]:
    first = next(iter(shares.values()))[0]
    phase = grid.find_phase(first.frame["time"], step) if first.step == step else pd.Timedelta(0)
    tables, forecasts = {}, {}
    for station in list(shares):
        measured, issued = [], []
        for piece in _on_one_clock(shares.pop(station), log):
            if "issued" in piece.frame:
                issued.append(_without_duplicates(piece, log))
            else:
                measured.append(
                    grid.on_common_grid(_without_duplicates(grid.snapped(piece, log), log), step, phase, log)
                )
        if measured:
            tables[station] = _without_strays(_combine(measured, ["time"], log), station, step, log)
        if issued:
            forecasts[station] = _combine(issued, ["issued", "time"], log)
    return tables, forecasts


def _unify_units(pieces: list[Piece], log: Log) -> dict[str, str]:
    holders = defaultdict(list)
    for piece in pieces:
        for variable in piece.held():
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
    _warn_of_twins([piece.station for piece in pieces if piece.named or piece.has_ozone], log)
    _warn_of_periods([piece for piece in pieces if piece.has_ozone and not piece.named], log)
    words = {name: f"_{snake(name)}_" for name in with_ozone}
    result = []
    for piece in pieces:
        measured = set() if "issued" in piece.frame else piece.units.keys() & {"o3", *GROUPS["pollutants"]}
        if piece.named or "o3" in measured or not with_ozone:
            result.append([piece.station])
        elif mentioned := [name for name in with_ozone if words[name] in f"_{snake(piece.station)}_"]:
            result.append([max(mentioned, key=len)])
            log.explain(piece.file, f"joined by time to {result[-1][0]}")
        elif measured and len(with_ozone) > 1:
            result.append([piece.station])
        else:
            result.append(with_ozone)
            log.explain(piece.file, "joined by time to all stations")
    return result


def _warn_of_twins(stations: list[str], log: Log) -> None:
    spellings: dict[str, str] = {}
    for name in stations:
        if (other := spellings.setdefault(snake(name) or name, name)) != name:
            log.warn(f"{other!r} and {name!r} were kept as two stations. If they are one, spell its name one way.")


def _warn_of_periods(pieces: list[Piece], log: Log) -> None:
    """A file for each year, or a sheet for each month, looks like a station each."""
    names = list(dict.fromkeys(piece.station for piece in pieces))
    spans = sorted((piece.frame["time"].min(), piece.frame["time"].max()) for piece in pieces)
    if len(names) > 1 and all(end <= start for (_, end), (start, _) in pairwise(spans)):
        log.warn(
            f"'{names[0]}' and '{names[1]}' were read as stations, though their periods follow each other. If they "
            "are one station's, set data.station_name."
        )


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


def _without_duplicates(piece: Piece, log: Log) -> Piece:
    """Merge the rows of one time. Where they disagree, neither is known to be right."""
    frame = piece.frame
    keys = [name for name in ("issued", "time") if name in frame]
    if len(keys) == 1 and frame["time"].is_monotonic_increasing and frame["time"].is_unique:
        return piece
    groups = frame.groupby(keys)
    lowest = groups.min()
    conflicts = _differ(lowest, groups.max())
    advice = "were left out. If the file holds several stations, set data.station; for clock time, data.timezone"
    _report(conflicts, piece, advice, log)
    return replace(piece, frame=lowest.mask(conflicts).reset_index())


def _report(conflicts: pd.DataFrame, piece: Piece, outcome: str, log: Log) -> None:
    if (times := conflicts.index.get_level_values("time")[conflicts.any(axis=1)]).size:
        for variable, count in conflicts.sum().items():
            log.count(piece.station, str(variable), "conflicting duplicate", count)
        names = ", ".join(conflicts.columns[conflicts.any()])
        log.warn(
            f"{piece.file}: '{piece.station}' has conflicting values of {names} "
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
    stray = ((sizes <= _FEW) & (sizes <= sizes.max() / 10))[clusters]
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


def _stacked(frames: Frames, keys: list[str]) -> pd.DataFrame:
    """All stations in one table, built column by column to spare memory."""
    stations = sorted(frames)
    parts = [frames.pop(station) for station in stations]
    _limit_cells(parts)
    sizes = [len(part) for part in parts]
    columns = [{name: values.to_numpy() for name, values in part.items()} for part in parts]
    del parts
    present = {name for part in columns for name, values in part.items() if not np.isnan(values).all()} - set(keys)
    table = {"station": pd.Series(stations, dtype="str").repeat(sizes).array}
    table |= {name: np.concatenate([part[name] for part in columns], dtype="M8[us]") for name in keys}
    for name in [*(name for name in VARIABLES if name in present), *sorted(present - set(VARIABLES))]:
        table[name] = np.concatenate([part.pop(name, np.full(len(part["time"]), np.nan)) for part in columns])
        pa.default_memory_pool().release_unused()
    return pd.DataFrame(table, copy=False)
