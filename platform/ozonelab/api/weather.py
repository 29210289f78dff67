"""Fetch weather and chemistry forecasts for the stations."""

import os
import sys
from datetime import date
from pathlib import Path

import pandas as pd

from ozonelab.api.observations import Data, Settings, for_reading, sources
from ozonelab.data.load import load, load_stations
from ozonelab.data.sources.open_meteo.archive import TERMS, opened
from ozonelab.data.sources.open_meteo.client import Client
from ozonelab.data.sources.open_meteo.fetch import FIRST_RUN, Fetch, Fetched, Period
from ozonelab.errors import DataError, SpecError
from ozonelab.home import user_path
from ozonelab.spec.data import DataSettings
from ozonelab.spec.settings import refuse_other_settings
from ozonelab.spec.values import moment


def fetch_open_meteo(
    data: Data,
    out: str | Path,
    *,
    start: str | date | None = None,
    end: str | date | None = None,
    newest: bool = False,
    address: str | None = None,
    experiment: str | Path | None = None,
    settings: Settings = None,
) -> Fetched:
    """Add to the archive `out` the runs that it lacks for the stations of `data`, which has their coordinates.

    Past runs cover `start` to `end`, by default the period of the measurements. `newest` leaves them out.
    A paid key is read from OPEN_METEO_API_KEY. `address` names your own server.
    """
    refuse_other_settings(settings, ("data",), "data fetch")
    if newest and (start or end):
        raise SpecError("--newest takes neither --start nor --end.")
    client = Client(address, os.environ.get("OPEN_METEO_API_KEY", "").strip() or None, say=_say)
    reading = for_reading(data, experiment, settings).data
    # An experiment names the archive among its data, also before the first fetch has made it.
    given = [one for one in sources(data) or reading.source if not _is_folder(one, out)]
    places = load_stations(given, reading)
    measured = None if newest else _measured(given, reading)
    past = None if newest else _past(measured, start or reading.start, end or reading.end, client.now())
    if measured is not None and (unplaced := sorted(set(measured["station"].unique()) - set(places["station"]))):
        _say(f"Without coordinates, and so without forecasts: {', '.join(unplaced)}.")
    _say(TERMS)
    if past and past[0] < FIRST_RUN:
        _say(f"Open-Meteo keeps no runs from before {FIRST_RUN:%Y-%m-%d}.")
    with opened(user_path(out)) as archive:
        return Fetch(client, archive, places).run(past)


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _is_folder(source: str | Path | pd.DataFrame, folder: str | Path) -> bool:
    return not isinstance(source, pd.DataFrame) and user_path(source).resolve() == user_path(folder).resolve()


def _past(measured: pd.DataFrame | None, start: str | date | None, end: str | date | None, now: pd.Timestamp) -> Period:
    """From `start` to the end of the day `end`. Without a start, the period of the measurements."""
    first, last = FIRST_RUN, now
    if measured is not None and not start:
        first, last = measured["time"].min().tz_localize("UTC"), measured["time"].max().tz_localize("UTC")
    first, last = _day(start) if start else first, _day(end) if end else last
    if first > last:
        raise SpecError(f"the start ({first:%Y-%m-%d}) is after the end ({last:%Y-%m-%d}).")
    return first, last.normalize() + pd.Timedelta(hours=23)


def _day(given: str | date) -> pd.Timestamp:
    try:
        return pd.Timestamp(moment(given), tz="UTC")
    except ValueError as error:
        raise SpecError(f"{error}.") from None


def _measured(given: list[str | Path | pd.DataFrame], reading: DataSettings) -> pd.DataFrame | None:
    try:
        return load(given, reading).table.dropna(subset="o3")
    except DataError:  # a stations table alone
        return None
