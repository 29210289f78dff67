"""Which station each series belongs to or serves, and where the stations are."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from ozonelab.data.joining.outline import Outline
from ozonelab.data.reading.series import NeedsSettings, Place, ReadingLog
from ozonelab.data.variables import GROUPS, month_number, snake
from ozonelab.errors import DataError, some

StationsTable = list[tuple[list[str], Place]]
"""Each station's names, and its place."""

MAX_DISTANCE_KM = 150
_EARTH_KM = 6371
_PERIOD = r"(?<!\d)(19|20)\d\d([-_. ]?(0[1-9]|1[0-2]|Q[1-4])([-_. ]?[0-3]\d([T_]?\d\d){0,3}Z?)?)?(?!\d)"


def without_period(name: str) -> str:
    """The name of a file or sheet without its year, month or date."""
    name = re.sub(r"[^\W\d_]{3,}", lambda word: "" if month_number(word[0]) else word[0], re.sub(_PERIOD, "", name))
    return re.sub(r"([-_. ])[-_. ]+", r"\1", name).strip("-_. ")


def name_stations(series: list[Outline], known: Sequence[str], log: ReadingLog) -> None:
    """Give the series of one station one name. `known` are the stations of an earlier reading."""
    _join_periods([each for each in series if not each.named and each.has_ozone], known, log)
    _join_spellings([each for each in series if each.named or each.has_ozone], known, log)


def _span(series: list[Outline]) -> tuple[pd.Timestamp, pd.Timestamp]:
    return min(each.first for each in series), max(each.last for each in series)


def _by_station(series: list[Outline]) -> dict[str, list[Outline]]:
    groups = defaultdict(list)
    for each in series:
        groups[each.station].append(each)
    return groups


def _rename(series: list[Outline], name: str, log: ReadingLog) -> None:
    for each in series:
        if each.station != name:
            log.explain(each.station, f"station {name}")
            each.station = name


def _join_periods(unnamed: list[Outline], known: Sequence[str], log: ReadingLog) -> None:
    """A file per year, or a sheet per month, is no station of its own."""
    alike = defaultdict(list)
    for each in unnamed:
        if each.station not in known:
            alike[without_period(each.station) or (known[0] if len(known) == 1 else each.parent)].append(each)
    for name, group in alike.items():
        spans = sorted(map(_span, _by_station(group).values()))
        follow = all(start > earlier + (end - earlier) / 2 for (earlier, end), (start, _) in pairwise(spans))
        # Files named by their period alone, in several folders, are those of each folder's station.
        by_folder = not without_period(group[0].station) and len({each.parent for each in unnamed}) > 1
        if name and (name in known or (follow and (len(spans) > 1 or by_folder))):
            _rename(group, name, log)
    groups = _by_station([each for each in unnamed if each.station not in known])
    spans = sorted(map(_span, groups.values()))
    gaps = [start - end for (_, end), (start, _) in pairwise(spans)]
    if gaps and all(pd.Timedelta(0) <= gap <= pd.Timedelta(days=31) for gap in gaps):
        first, second, *_ = groups
        raise NeedsSettings(
            f"'{first}' and '{second}' name no station, and their periods follow each other. If they are one "
            "station's, name it with data.station_name. If not, give each its name under data.files.",
            {"station_name": unnamed[0].parent or "station"},
        )


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())


def _join_spellings(series: list[Outline], known: Sequence[str], log: ReadingLog) -> None:
    """Names that differ only in case are one station. So are those that differ in accents or punctuation, unless
    both have ozone at the same times."""
    alike = defaultdict(list)
    for each in series:
        alike[snake(each.station) or each.station].append(each)
    earlier = {_folded(name): name for name in known}
    for group in alike.values():
        if len({_folded(each.station) for each in group}) > 1 and _measure_together(group):
            parts = [
                [each for each in group if _folded(each.station) == name]
                for name in {_folded(e.station) for e in group}
            ]
        else:
            parts = [group]
        for part in parts:
            rows: Counter[str] = Counter()
            for each in part:
                rows[each.station] += each.size if each.has_ozone else 0
            name = max(rows, key=rows.__getitem__)
            _rename(part, name if name in known else earlier.get(_folded(name), name), log)


def _measure_together(series: list[Outline]) -> bool:
    times = pd.concat([pd.Series(each.column("time")) for each in series if each.has_ozone] or [pd.Series()])
    return bool(times.duplicated().mean() > 0.1)


def find_places(series: list[Outline], table: StationsTable, log: ReadingLog) -> dict[str, Place]:
    """The places of the measuring stations. A stations table comes before what an export carries."""
    measuring = [each for each in series if each.named or each.has_ozone]
    places = {each.station: each.place for each in measuring if each.place and not each.is_archive}
    exact: dict[str, Place] = {}
    for names, place in table:
        if distance_km(exact.setdefault(names[0], place), place) > 1:
            raise DataError(f"the stations table gives two places for '{names[0]}'. Keep one row for it.")
    loose = {snake(name).lstrip("0"): place for names, place in table[::-1] for name in names}
    for station in dict.fromkeys(each.station for each in measuring):
        if listed := exact.get(station) or loose.get(snake(station).lstrip("0")):
            places[station] = listed
    absent = dict.fromkeys(each.station for each in series if each.has_ozone and each.station not in places)
    if table and absent:
        log.warn(f"the stations table has no coordinates for {some(list(absent))}.")
    return places


def places_frame(places: dict[str, Place]) -> pd.DataFrame | None:
    if not places:
        return None
    frame = pd.DataFrame([(name, *places[name]) for name in sorted(places)], columns=["station", *Place._fields])
    return frame.dropna(axis="columns", how="all")


def distance_km(first: Place, second: Place) -> float:
    return float(_distances_km(first, np.array(second.latitude), np.array(second.longitude)))


def _distances_km(place: Place, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    north, east = np.radians([place.latitude, place.longitude])
    other_north, other_east = np.radians(latitudes), np.radians(longitudes)
    chord = (
        np.sin((north - other_north) / 2) ** 2
        + np.cos(north) * np.cos(other_north) * np.sin((east - other_east) / 2) ** 2
    )
    return 2 * _EARTH_KM * np.arcsin(np.sqrt(np.minimum(chord, 1)))


def served_stations(series: list[Outline], places: dict[str, Place], log: ReadingLog) -> list[list[str]]:
    """The stations that each series serves. One without ozone or a station's name is weather for others."""
    targets = list(dict.fromkeys(each.station for each in series if each.has_ozone))
    measuring = {each.station for each in series if not each.is_archive and (each.named or each.has_ozone)}
    words = {name: f"_{snake(name)}_" for name in targets}
    served: list[list[str]] = []
    grids = defaultdict(list)
    for number, each in enumerate(series):
        pollutants = set() if each.is_archive else each.units.keys() & {"o3", *GROUPS["pollutants"]}
        place = each.place or (places.get(each.station) if each.named else None)
        is_point = place and not pollutants and (not each.named or each.station not in measuring)
        if not targets or "o3" in pollutants or (each.named and not is_point):
            served.append([each.station])
            continue
        own_words = f"_{snake(each.station)}_"
        mentioned = [] if each.named else [name for name in targets if words[name] in own_words]
        if mentioned and not (is_point and places.keys() >= set(targets)):
            served.append([max(mentioned, key=len)])
            log.explain(each.file, f"joined by time to {served[-1][0]}")
        elif is_point:
            each.place = place
            served.append([])
            grids[_product(each)].append(number)
        elif pollutants and len(targets) > 1:
            served.append([each.station])
        else:
            served.append(targets)
            log.explain(each.file, "joined by time to all stations")
    for product, numbers in grids.items():
        have = {name for each, names in zip(series, served, strict=True) if _product(each) == product for name in names}
        nearest = _nearest(
            [series[number] for number in numbers], [name for name in targets if name not in have], places, log
        )
        by_point: dict[Place | None, list[str]] = defaultdict(list)
        for name, point in nearest.items():
            by_point[point].append(name)
        for number in numbers:
            served[number] = by_point[series[number].place]
    _check_archives(series, served, targets)
    return served


def _product(series: Outline) -> tuple[bool, str]:
    """Series of one product lie on one grid."""
    return series.is_archive, series.header


def _nearest(grid: list[Outline], stations: list[str], places: dict[str, Place], log: ReadingLog) -> dict[str, Place]:
    """Each station's nearest grid point."""
    points, file = list(dict.fromkeys(each.place for each in grid if each.place)), grid[0].file
    placed = [name for name in stations if name in places]
    if stations and not placed and len(points) > 1:
        raise DataError(
            f"{file} holds grid points, but the places of the stations are not known. "
            "Add a table with the columns station, latitude and longitude."
        )
    nearest = {name: points[0] for name in stations if name not in places and len(points) == 1}
    latitudes, longitudes = np.array([(point.latitude, point.longitude) for point in points]).T
    for name in placed:
        distances = _distances_km(places[name], latitudes, longitudes)
        if distances.min() <= MAX_DISTANCE_KM:
            nearest[name] = points[distances.argmin()]
    if stations and not nearest:
        raise DataError(
            f"{file} has no place within {MAX_DISTANCE_KM} km of a station. "
            "Check the coordinates: are latitude and longitude swapped, or is a sign missing?"
        )
    for name, each in nearest.items():
        far = f", {distance_km(places[name], each):.0f} km away" if name in places else ""
        log.explain(f"the point {each.latitude:g}, {each.longitude:g}", f"joined to {name}{far}")
    if left := [name for name in stations if name not in nearest]:
        log.warn(f"{file} serves no station that is far from its points or has no coordinates: {some(left)}.")
    return nearest


def _check_archives(series: list[Outline], served: list[list[str]], targets: list[str]) -> None:
    named = [name for each, names in zip(series, served, strict=True) if each.is_archive for name in names]
    if named and targets and not set(named) & set(targets):
        raise DataError(
            f"the forecasts are for {some(sorted(set(named)))}, but ozone is measured at {some(targets)}. "
            "Name the stations alike, or give both their latitude and longitude."
        )
