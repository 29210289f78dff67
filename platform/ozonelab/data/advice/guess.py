"""Guess the settings for a sheet with unknown headers from the look of its values. A guess is only ever offered."""

import itertools
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ozonelab.data.conversions import CONCENTRATIONS, UNITS, find_unit
from ozonelab.data.reading import values
from ozonelab.data.reading.columns import UNKNOWN, header_rows, named_column, variable_in_name
from ozonelab.data.reading.formats import PLAIN, recognise
from ozonelab.data.reading.headers import DATE_LIKE, TIME_KEYS, time_key
from ozonelab.data.reading.parsed import NoTimes, ParsedSheet
from ozonelab.data.reading.series import NeedsSettings, ReadingLog, Settings
from ozonelab.data.reading.sheet import Sheet
from ozonelab.data.variables import month_number
from ozonelab.spec.data import FILE_NAME, Layout

_MAX_COLUMNS, _MAX_KEYS = 400, 12


@dataclass
class _Column:
    at: int
    header: str
    codes: np.ndarray
    """Each row's place in `labels`."""
    labels: pd.Series
    numbers: np.ndarray
    """By row, without any mark that follows."""

    def share(self, pattern: str) -> float:
        """Of the filled rows, those whose entry starts with the pattern."""
        fits = np.array([bool(re.match(pattern, label)) for label in self.labels], dtype=bool)[self.codes]
        return float(fits.sum() / max((self.labels != "").to_numpy()[self.codes].sum(), 1))

    def within(self, low: float, high: float) -> bool:
        return (
            self.share(r"\d+([.,]0+)?$") > 0.9 and float(np.mean((self.numbers >= low) & (self.numbers <= high))) > 0.9
        )

    @property
    def is_numeric(self) -> bool:
        return self.share(r"[-+]?[\d.,]+(e0)?\W?\w?$") > 0.3

    def commonest(self) -> tuple[str, float]:
        counts = np.bincount(self.codes)
        return self.labels[counts.argmax()], counts.max() / len(self.codes)


def guess_layout(sheet: Sheet, given: Layout) -> Settings | None:
    """The settings that the sheet seems to lack, or None if it holds no times."""
    if not len(sheet.columns[0]) or len(sheet.header) > _MAX_COLUMNS:
        return None
    guess: Settings = {}
    parsed = _parsed(sheet, given, guess)
    if parsed is None or not parsed.hours:
        time = [sheet.header[at] for at in _guess_time(_columns(sheet, slice(None)))]
        if parsed is None or (len(time) > len(parsed.time) and not given.time):
            guess["time"] = time
            parsed = _parsed(sheet, given, guess)
    if parsed is None:
        return None
    taken = {*parsed.time, *(at for role, at in parsed.roles.items() if role not in ("station", "variable_column"))}
    columns = [
        column
        for column in _columns(sheet, parsed.dated)
        if column.at not in taken and time_key(column.header) not in TIME_KEYS and column.share(DATE_LIKE.pattern) < 0.5
    ]
    return guess | _Guesser(parsed, columns).settings()


def _parsed(sheet: Sheet, given: Layout, guess: Settings) -> ParsedSheet | None:
    """The sheet with its times read, if they can be. What that takes is added to the guess."""
    form = recognise(sheet.header, str([sheet.title, sheet.header, sheet.first_rows(30)]))
    try:
        parsed = ParsedSheet(sheet, form, Layout.model_validate(given.model_dump() | guess), ReadingLog())
        return parsed if parsed.dated.any() else None
    except NoTimes:
        return None
    except NeedsSettings as error:
        if error.proposal.keys() <= guess.keys():
            return None
        guess |= error.proposal
        return _parsed(sheet, given, guess)


def _columns(sheet: Sheet, rows: np.ndarray | slice) -> list[_Column]:
    found = []
    for at, (header, column) in enumerate(zip(sheet.header, sheet.columns, strict=True)):
        codes, labels = values.distinct(column)
        used, codes = np.unique(codes[rows], return_inverse=True)
        labels = labels.take(used).reset_index(drop=True)
        text = labels.str.replace(",", ".").str.replace(r"(\d) ?[^\d.]{1,2}$", r"\1", regex=True)
        numbers = pd.to_numeric(text, errors="coerce").to_numpy(dtype=float)
        numbers = np.where(np.isin(numbers, values.MISSING_CODES) | np.isinf(numbers), np.nan, numbers)
        found.append(_Column(at, header, codes, labels, numbers[codes]))
    return found


def _guess_time(columns: list[_Column]) -> list[int]:
    """A date, in one column or in three, and the time of day if that has its own."""
    stamps = [
        each for each in columns if each.share(rf"{DATE_LIKE.pattern}|(19|20)\d\d[01]\d[0-3]\d(\d\d){{0,3}}$") > 0.8
    ]
    date = stamps[:1] or _date_parts(columns) or [each for each in columns[:1] if each.share(r"\d{5}|\d{10}") > 0.8]
    if not date or (stamps and date[0].share(r".*\d[T _]+(?!00?:00)\d\d?[:.h]\d\d|\d{10}") > 0.3):
        return [each.at for each in date]
    others = [each for each in columns if each.at not in {part.at for part in date}]
    return [each.at for each in (*date, *[each for each in others if _is_clock(each)][:1])]


def _date_parts(columns: list[_Column]) -> list[_Column]:
    for at, year in enumerate(columns):
        for month, day in ((at + 1, at + 2), (at - 1, at - 2), (at - 2, at - 1)):
            if year.within(1950, 2100) and 0 <= min(month, day) <= max(month, day) < len(columns):
                named = np.mean([month_number(label) is not None for label in columns[month].labels]) > 0.5
                if (named or columns[month].within(1, 12)) and columns[day].within(1, 31):
                    return [year, columns[month], columns[day]]
    return []


def _is_clock(column: _Column) -> bool:
    if len(column.labels) < 4:
        return False
    if column.share(r"\d\d?(:\d\d|h| ?[AaPp][Mm]| ?[-–] ?\d\d?$)") > 0.8:
        return True
    hours = column.numbers / 100 if column.share(r"\d\d?00$") > 0.8 else column.numbers
    steps = np.abs(np.diff(hours))
    counts = np.bincount(column.codes)
    is_even = np.mean(steps == 1) > 0.8 or (len(counts) >= 24 and counts.max() <= 1.5 * np.median(counts))
    return bool(np.mean((hours >= 0) & (hours <= 24) & (hours % 1 == 0)) > 0.95 and is_even)


class _Guesser:
    """Finds the roles of the columns of a sheet whose times are known."""

    def __init__(self, parsed: ParsedSheet, columns: list[_Column]) -> None:
        rows = header_rows(parsed)
        self.parsed, self.names, self.units, self.guess = parsed, rows.names, rows.units, Settings()
        self.wall = parsed.stamps.wall[parsed.dated]
        self.hours = self._hours(columns)
        flags = {each.at + 1 for each in self.hours} if self.hours and self.hours[1].at - self.hours[0].at == 2 else ()
        self.columns = [each for each in columns if each.at not in {*flags, *(hour.at for hour in self.hours)}]

    def settings(self) -> Settings:
        self._take(
            "unit_column",
            [each for each in self.columns if find_unit(each.commonest()[0]) and len(each.commonest()[0]) > 1],
        )
        variable, station = self._keys()
        self._take("station", [station] if station else [])
        self._take("variable_column", [variable] if variable else [])
        numeric = [each for each in self.columns if each.is_numeric and len(each.labels) > 1]
        if variable and not self.hours:
            self._take("value_column", sorted(numeric, key=lambda each: -len(each.labels)))
            flags = [each for each in self.columns if each.share(r"\D{0,2}$") > 0.9 and 0.8 < each.commonest()[1] < 1]
            if self._take("flag_column", flags) and flags[0].commonest()[0]:
                self.guess["valid_flags"] = [flags[0].commonest()[0]]
        if variable:
            self._ozone_among_labels(variable)
        elif self.hours:
            self.guess["variable"] = self.parsed.layout.variable or self._sole_variable()
        else:
            self._ozone_among_columns(numeric)
        given = self.parsed.given.model_dump()
        return {name: value for name, value in self.guess.items() if given[name] != value}

    def _take(self, role: str, columns: list[_Column]) -> bool:
        if not columns or role in self.parsed.roles:
            return False
        self.guess[role] = columns[0].header
        self.columns = [each for each in self.columns if each is not columns[0]]
        return True

    def _sole_variable(self) -> str:
        return FILE_NAME if variable_in_name(self.parsed.sheet, PLAIN) else "o3"

    def _hours(self, columns: list[_Column]) -> list[_Column]:
        """The columns of a day's hours: those that are known, or else the last 24 numeric ones in a row."""
        by_place = {each.at: each for each in columns}
        places = self.parsed.hours
        if not places and (self.wall == self.wall.astype("M8[D]")).all():
            numeric = {each.at for each in columns if each.is_numeric}
            runs = (range(last - 23 * stride, last + 1, stride) for stride in (1, 2) for last in sorted(numeric)[::-1])
            places = next((list(run) for run in runs if numeric.issuperset(run)), [])
            if places:
                self.guess["hour_columns"] = [by_place[places[0]].header, by_place[places[-1]].header]
        return [by_place[at] for at in places if at in by_place] if by_place.keys() >= set(places) else []

    def _is_variable(self, name: str) -> bool:
        return named_column(name, self.parsed.layout, self.parsed.form).rank < UNKNOWN

    def _keys(self) -> tuple[_Column | None, _Column | None]:
        """The columns of variables and of stations: those with the fewest labels that tell a time's rows apart."""
        roles = self.parsed.roles
        few = [each for each in self.columns if len(each.labels) <= min(len(self.wall) / 2 + 1, 2000)]
        few = [each for each in few if not each.is_numeric or each.within(0, np.inf)][:_MAX_KEYS]
        variable = next((each for each in self.columns if each.at == roles.get("variable_column")), None)
        variable = variable or next(
            (e for e in few if not e.is_numeric and any(map(self._is_variable, e.labels))), None
        )
        station = next((each for each in self.columns if each.at == roles.get("station")), None)
        known = [each for each in (variable, station) if each]
        free = [each for each in few if not any(each is one for one in known)]
        options = [option for size in range(3 - len(known)) for option in itertools.combinations(free, size)]
        options.sort(key=lambda option: sum(len(each.labels) for each in option))
        keys = sorted(
            next((option for option in options if self._tells_apart([*known, *option])), ()), key=self._spread
        )
        if keys and not variable and (station or len(keys) == 2 or self._spread(keys[0]) > np.log(3)):
            variable = keys.pop()
        constant = [each for each in free if len(each.labels) == 1 and not each.is_numeric and len(each.labels[0]) > 1]
        return variable, station or next(iter([*keys, *constant]), None)

    def _tells_apart(self, keys: list[_Column]) -> bool:
        return bool(pd.DataFrame({"time": self.wall} | {str(e.at): e.codes for e in keys}).duplicated().mean() < 0.02)

    def _values(self) -> tuple[np.ndarray, np.ndarray]:
        """The values of a long table, with a column for each hour that a row holds, and their hours."""
        if self.hours:
            return np.column_stack([each.numbers for each in self.hours]), np.tile(np.arange(24), (len(self.wall), 1))
        at = self.parsed.roles.get("value_column")
        found = _columns(self.parsed.sheet, self.parsed.dated)
        numeric = [
            each
            for each in found
            if each.at == at or (at is None and each.at not in self.parsed.time and each.is_numeric)
        ]
        numbers = (
            max(numeric, key=lambda each: len(each.labels)).numbers if numeric else np.full(len(self.wall), np.nan)
        )
        return numbers[:, None], pd.DatetimeIndex(self.wall).hour.to_numpy()[:, None]

    def _spread(self, key: _Column) -> float:
        """How far the levels of a key's groups lie apart. Variables differ more than stations do."""
        means = pd.DataFrame(self._values()[0]).abs().mean(axis=1).groupby(key.codes).mean()
        return float(np.ptp(np.log(means[means > 0]))) if (means > 0).any() else 0.0

    def _ozone_among_labels(self, variable: _Column) -> None:
        found = [named_column(label, self.parsed.layout, self.parsed.form) for label in variable.labels]
        if not any(each.variable == "o3" for each in found):
            numbers, hours = self._values()
            rows = {each.header: variable.codes == code for code, each in enumerate(found) if each.rank == UNKNOWN}
            self._choose_ozone({label: (numbers[own], hours[own]) for label, own in rows.items()})

    def _ozone_among_columns(self, numeric: list[_Column]) -> None:
        found = [named_column(self.names[each.at], self.parsed.layout, self.parsed.form) for each in numeric]
        unknown = [each for each, column in zip(numeric, found, strict=True) if column.rank == UNKNOWN]
        if any(column.variable == "o3" for column in found) or self.parsed.layout.stations_across:
            return
        in_name = variable_in_name(self.parsed.sheet, PLAIN)
        if len(unknown) > max(1, 0.8 * len(numeric)) and (in_name not in (None, "o3") or _are_alike(unknown)):
            self.guess["stations_across"] = self._sole_variable()
        elif len(numeric) == len(unknown) == 1 and in_name:
            self.guess |= {"value_column": unknown[0].header, "variable": FILE_NAME}
        else:
            hours = pd.DatetimeIndex(self.wall).hour.to_numpy()
            units = {
                each.at: column.unit or find_unit(self.units[each.at])
                for each, column in zip(numeric, found, strict=True)
            }
            gases = [each for each in unknown if UNITS[units[each.at] or "ppb"][0] in CONCENTRATIONS]
            self._choose_ozone({self.names[each.at]: (each.numbers, hours) for each in gases})

    def _choose_ozone(self, options: dict[str, tuple[np.ndarray, np.ndarray]]) -> None:
        """By its name if that hints at it, and else by its peak in the afternoon."""
        hinted = [name for name in options if re.search(r"(?i)(?<![a-z])o[3₃]|ozon", name)]
        hinted = [name for name in hinted if not re.search(r"(?i)max|aqi|index|8|forecast|cams", name)]
        scores = {name: _afternoon_peak(*option) for name, option in options.items()}
        best = max(hinted or scores, key=scores.__getitem__, default=None)
        is_alone = (
            len(options) == 1
            and not any(map(self._is_variable, self.names))
            and "variable_column" not in self.parsed.roles
        )
        if best and (hinted or is_alone or (scores[best] > 1.1 and self.parsed.form is PLAIN)):
            self.guess["columns"] = {"o3": best}


def _are_alike(columns: list[_Column]) -> bool:
    """Whether columns look like one variable at several stations."""
    frame = pd.DataFrame({each.at: each.numbers for each in columns}).dropna(axis="columns", how="all")
    if frame.shape[1] < 2:
        return False
    with np.errstate(all="ignore"):
        agreement = frame.corr().to_numpy()[np.triu_indices(frame.shape[1], 1)]
    low, high = frame.mean().quantile([0.1, 0.9])
    return bool(pd.Series(agreement).median() > 0.5 and high < 3 * low)


def _afternoon_peak(numbers: np.ndarray, hours: np.ndarray) -> float:
    """The ratio of afternoon to early morning, or 0 for what cannot be ozone, such as sunlight."""
    afternoon, morning, night = (
        pd.Series(numbers[(hours >= a) & (hours <= b)]).mean() for a, b in ((12, 17), (4, 8), (0, 3))
    )
    if not (morning > 0 and afternoon / 50 < night and afternoon < 400):
        return 0.0
    return float(afternoon / morning)
