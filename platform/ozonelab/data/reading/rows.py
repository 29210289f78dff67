"""What a sheet says of each row: its time, its station and its place. Groups of rows become stations' series."""

import zoneinfo
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ozonelab.data.reading.headers import hour_number, in_utc
from ozonelab.data.reading.parsed import ParsedSheet
from ozonelab.data.reading.places import MAX_STATIONS, PLACE_ROLES, place, title_places
from ozonelab.data.reading.series import NeedsSettings, Place, StationSeries
from ozonelab.data.reading.sheet import MAX_COLUMNS
from ozonelab.data.variables import key
from ozonelab.errors import DataError

Selection = np.ndarray | slice
Group = dict[str, str]


class RowLabels:
    def __init__(self, parsed: ParsedSheet) -> None:
        self.parsed, self.sheet, self.log, self.layout = parsed, parsed.sheet, parsed.log, parsed.layout
        self.header = "|".join(map(key, self.sheet.header))
        self.file_station, self.named = parsed.file_station()
        self._read_times()
        self._read_keys()
        self._explain()

    def _read_times(self) -> None:
        parsed, stamps = self.parsed, {"time": self.parsed.stamps}
        if "issued" in parsed.roles:
            stamps["issued"] = parsed.read_stamps([parsed.roles["issued"]])
        self.times = {name: each.wall[parsed.dated] for name, each in stamps.items()}
        self.offsets = {name: each.offset[parsed.dated] for name, each in stamps.items() if each.offset is not None}
        self.size = len(self.times["time"])
        if "issued" in stamps and in_utc(self.sheet.header[parsed.roles["issued"]]):
            self.offsets.setdefault("issued", np.zeros(self.size))
        fixed = parsed.form.utc_offset(self.sheet.title) if parsed.form.utc_offset else None
        if fixed is not None and not parsed.given.clock:
            self.offsets.setdefault("time", np.full(self.size, fixed))
        own = stamps["time"]
        self.layout = self.layout.with_(
            timezone=self.layout.timezone or own.zone, clock=self.layout.clock or ("standard" if own.standard else None)
        )
        if own.last_of_day is not None:
            if self.layout.stamp == "end" or (self.layout.stamp is None and own.dated_by_end()):
                self.times["time"] = self.times["time"] - own.last_of_day[parsed.dated] * np.timedelta64(1, "D")
            self.layout = self.layout.with_(stamp="start")
        elif self.layout.stamp is None and own.hour_ending:
            self.log.end_stamped[self.header] = None
            self.layout = self.layout.with_(stamp="end")
        elif self.layout.stamp is None and not self.offsets and "issued" not in stamps:
            self._check_whole_months()

    def _check_whole_months(self) -> None:
        first, last = self.times["time"].min(), self.times["time"].max()
        late = (first - first.astype("M8[M]")) / np.timedelta64(1, "m")
        is_ours = [self.sheet.header[at] for at in self.parsed.time] == ["time"]
        if late in (5, 10, 15, 30, 60) and last == last.astype("M8[M]") and not is_ours:
            raise NeedsSettings(
                f"runs from {pd.Timestamp(first):%Y-%m-%d %H:%M} to {pd.Timestamp(last):%Y-%m-%d %H:%M}, so its "
                "stamps seem to end their intervals. Set data.stamp to end or start.",
                {"stamp": "end"},
            )

    def _read_keys(self) -> None:
        parsed, roles = self.parsed, self.parsed.roles
        stations = parsed.stations()
        self.keys: dict[str, Any] = {
            role: parsed.labels(roles[role]) for role in ("timezone", "instrument") if role in roles
        }
        self._place_columns = {role: parsed.dated_entries(roles[role]) for role in PLACE_ROLES if role in roles}
        names = parsed.form.title_station(self.sheet.title) if parsed.form.title_station else []
        self._title_places = title_places(self.sheet.title, names)
        if stations is not None:
            self.keys = {"station": stations} | self.keys
        elif {"latitude", "longitude"} <= roles.keys():
            points = {role: parsed.labels(roles[role]) for role in ("latitude", "longitude")}
            shared = pd.DataFrame(self.times | points).drop_duplicates().duplicated(list(self.times)).any()
            if shared:  # A station that moved is still one station, but places that share a time are several.
                self.keys |= points

    def _explain(self) -> None:
        header, roles, layout = self.sheet.header, self.parsed.roles, self.layout
        read_as = "date" if self.parsed.hours else f"time, {layout.stamp or 'start'} of the interval"
        if layout.timezone and layout.clock in (None, "local") and "time" not in self.offsets:
            read_as += f", on {layout.timezone}'s clock"
        self.log.explain(", ".join(header[at] for at in self.parsed.time), read_as)
        for role in ("station", "issued", *PLACE_ROLES):
            if role in roles:
                self.log.explain(header[roles[role]], role)

    def spread_over_hours(self) -> np.ndarray:
        """Turn a row per day into a row per hour, hour by hour. Gives the old row of each new one."""
        header, hours = self.sheet.header, self.parsed.hours
        first = hour_number(header[hours[0]])
        counts_from_one = first == 1 or (first != 0 and self.layout.stamp == "end")
        self.layout = self.layout.with_(stamp=self.layout.stamp or ("end" if counts_from_one else "start"))
        self.log.explain(f"{header[hours[0]]} to {header[hours[-1]]}", f"hours, by their {self.layout.stamp}")
        old = np.tile(np.arange(self.size), 24)
        self.keys = {name: labels.take(old) for name, labels in self.keys.items()}
        self.offsets = {name: offsets[old] for name, offsets in self.offsets.items()}
        self.times = {name: times[old] for name, times in self.times.items()}
        self.times["time"] += np.repeat(np.arange(24) + counts_from_one, self.size).astype("m8[h]")
        return old

    def groups(self, **more: pd.Categorical) -> Iterator[tuple[Group, Selection]]:
        """The rows of each station, split further by `more` labels."""
        keys = self.keys | more
        if not keys:
            yield {}, slice(None)
            return
        for name, limit in (("station", MAX_STATIONS), ("latitude", MAX_STATIONS), ("variable", MAX_COLUMNS)):
            if name in keys and len(keys[name].categories) > limit:
                raise DataError(f"is past the limit of {limit:,} {name}s. Is the right column taken for the {name}?")
        for labels, rows in sorted(pd.DataFrame(keys).groupby(list(keys), observed=True).indices.items()):
            group = dict(zip(keys, labels if isinstance(labels, tuple) else [labels], strict=True))
            if group.get("station") != "" or not any(keys["station"].categories):
                yield group, slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows
            elif len(rows) > len(keys["station"]) / 2:
                raise DataError("names the station in few of its rows. Fill that column in every row.")
            else:
                self.log.warn(f"{self.sheet.name}: left out {len(rows):,} rows that name no station.")

    def series(
        self, group: Group, rows: Selection, values: dict[str, np.ndarray], units: dict[str, str | None]
    ) -> StationSeries:
        form, label = self.parsed.form, group.get("station", "")
        station = (form.site(label) if form.site else label) or self.file_station
        named = self.named or bool(label)
        if form.model and label:  # The numbers of a model's grid points name no station.
            station, named = f"{self.file_station} {label}", False
        elif "latitude" in group and not label:
            station, named = f"{self.file_station} {group['latitude']} {group['longitude']}", False
        if self.sheet.encoding and named and not station.isascii():
            self.log.warn(
                f"{self.sheet.name}: its encoding was taken to be {self.sheet.encoding}. "
                "If that garbles a station's name, set data.encoding, as in cp1250."
            )
        zone = self.layout.timezone or (form.zone(label) if form.zone else _zone(group.get("timezone", "")))
        frame = pd.DataFrame({name: times[rows] for name, times in self.times.items()} | values, copy=False)
        return StationSeries(
            file=self.sheet.name,
            station=station,
            named=named,
            frame=frame,
            units=units,
            layout=self.layout if zone == self.layout.timezone else self.layout.with_(timezone=zone),
            offsets={name: offsets[rows] for name, offsets in self.offsets.items()},
            local_offsets=form.utc_offset is None,
            place=self._place(label, rows),
            parent=self.sheet.parent,
            header=self.header,
        )

    def _place(self, station: str, rows: Selection) -> Place | None:
        if {"latitude", "longitude"} <= self._place_columns.keys():
            first = int(rows.start or 0 if isinstance(rows, slice) else rows[0]) % self.size
            entries = {role: column[first].cast(pa.string()).as_py() for role, column in self._place_columns.items()}
            return place(*(entries.get(role) or "" for role in PLACE_ROLES))
        return self._title_places.get(station) or (None if station else self._title_places.get(""))


def _zone(name: str) -> str | None:
    try:
        return zoneinfo.ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        return None
