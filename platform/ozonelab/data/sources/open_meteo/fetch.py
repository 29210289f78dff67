"""Which runs to fetch, and from when each counts as issued."""

import sys
from dataclasses import dataclass, field

import pandas as pd
from tqdm import tqdm

from ozonelab.data.sources.open_meteo.archive import Archive
from ozonelab.data.sources.open_meteo.client import DAY, FREE_CALLS, Client, Failed, Refused, RunMissing
from ozonelab.data.sources.open_meteo.products import CAMS, HOUR, WEATHER, Product
from ozonelab.errors import DataError

FIRST_RUN = pd.Timestamp("2024-03-14", tz="UTC")
_EVERY = 12 * HOUR  # the runs of 00 and 12 UTC
# A run can be out this long after its start. The service does not say when a past one was, so it counts from later.
_EARLIEST, _SURELY_OUT = 4 * HOUR, 8 * HOUR
_RECENT = 48 * HOUR  # a run that is missing for longer is not asked for again
_PAST_SHARE = 0.9  # of the free daily limit; the rest is kept for the newest runs
_FAILURES_IN_A_ROW = 3

Period = tuple[pd.Timestamp, pd.Timestamp]


@dataclass
class Fetched:
    """Counts of weather runs and CAMS issues."""

    added: int = 0
    stored_before: int = 0
    missing: int = 0
    warnings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.added:,} runs added, {self.stored_before:,} there already, {self.missing:,} not available"


def weather_runs(past: Period | None, now: pd.Timestamp) -> list[pd.Timestamp]:
    """The recent runs and those that cover a past period, newest first."""
    runs = pd.date_range(FIRST_RUN, now - _EARLIEST, freq=_EVERY, unit="us")
    wanted = runs >= now - _RECENT
    if past:
        wanted |= (runs >= past[0] - 24 * HOUR) & (runs <= past[1])
    return list(runs[wanted][::-1])


class Fetch:
    """One pass over the runs that an archive lacks."""

    def __init__(self, client: Client, archive: Archive, places: pd.DataFrame) -> None:
        self.client, self.archive, self.places = client, archive, places
        self.fetched = Fetched()
        self._uncovered: dict[str, set[str]] = {}

    def run(self, past: Period | None) -> Fetched:
        state, now = self.archive.state, self.client.now()
        self.archive.add_places(self.places)
        self.client.calls = state.calls = [call for call in state.calls if call[0] > now.timestamp() - DAY]
        # CAMS first: what is not stored today cannot be had tomorrow.
        wanted = [(CAMS, now.floor("h")), *((WEATHER, run) for run in weather_runs(past, now))]
        failures, in_a_row = [], 0
        # In a log, a line every minute is enough.
        for product, run in tqdm(wanted, "Runs", unit="run", mininterval=0.2 if sys.stderr.isatty() else 60):
            try:
                self._fetch(product, run)
                in_a_row = 0
            except (Failed, Refused) as failure:
                failures.append(failure)
                in_a_row += 1
                # CAMS is another service, so its refusal says nothing of the weather's.
                if in_a_row == _FAILURES_IN_A_ROW or (isinstance(failure, Refused) and product is WEATHER):
                    break
        if failures:
            raise DataError(f"{failures[-1]} So far: {self.fetched}. Run the same command again to go on.")
        for name, stations in self._uncovered.items():
            self.fetched.warnings.append(f"Open-Meteo gave no {name} forecast for {', '.join(sorted(stations))}.")
        return self.fetched

    def _fetch(self, product: Product, run: pd.Timestamp) -> None:
        places = self.places[~self.places["station"].isin(self.archive.stations_with(product, run))]
        missed = self.archive.state.missing.get(run) if product is WEATHER else None
        if places.empty:
            self.fetched.stored_before += 1
        elif missed and missed - run > _RECENT:
            self.fetched.missing += 1
        else:
            if self.client.now() - run > _RECENT and self.client.calls_in(DAY) > _PAST_SHARE * FREE_CALLS[DAY]:
                raise Refused("today's free calls for past runs are used up, and come back within 24 hours.")
            try:
                rows = self._weather(run, places) if product is WEATHER else self._cams(places)
            except RunMissing:
                self.fetched.missing += 1
                self.archive.state.missing[run] = self.client.now()
                return
            finally:
                self.archive.save_state()
            self._store(product, run, places, rows)

    def _weather(self, run: pd.Timestamp, places: pd.DataFrame) -> pd.DataFrame:
        rows = self.client.forecast(WEATHER, places, run)
        now, usual = self.client.now(), run + _SURELY_OUT
        # Of a run that is still being published, the later hours are empty.
        if now < usual and not (rows["time"] >= run + 72 * HOUR).any():
            raise RunMissing
        # A server without single runs answers with today's forecast.
        if len(rows) and not run - 24 * HOUR <= rows["time"].min() <= run + 6 * HOUR:
            raise Refused(f"the server sent other hours than those of the run of {run:%Y-%m-%d %H:%M}.")
        # A run that was seen to be late counts from now.
        was_late = self.archive.state.missing.get(run, run) >= usual
        return rows.assign(issued=now if was_late else min(now, usual))

    def _cams(self, places: pd.DataFrame) -> pd.DataFrame:
        """The reply names no run, so it counts from the moment at which it arrived."""
        return self.client.forecast(CAMS, places).assign(issued=self.client.now())

    def _store(self, product: Product, run: pd.Timestamp, places: pd.DataFrame, rows: pd.DataFrame) -> None:
        # Hours that were over when the run came out are no forecast.
        ahead = rows[rows["time"] + HOUR > rows["issued"]]
        if uncovered := set(places["station"]) - set(rows["station"]):
            self._uncovered.setdefault(product.name, set()).update(uncovered)
        if ahead.empty:
            self.fetched.missing += 1
            return
        columns = ["station", "issued", "time", *(variable.header for variable in product.variables.values())]
        self.archive.add(product, run, list(places["station"]), ahead[columns])
        self.fetched.added += 1
