"""Fetch weather and chemistry forecasts for the stations."""

import os
import sys
from datetime import date
from pathlib import Path

import pandas as pd

from ozonelab.api.observations import Data, Settings, for_reading, read_store, sources
from ozonelab.data.load import load_stations
from ozonelab.data.sources.open_meteo.archive import TERMS, opened
from ozonelab.data.sources.open_meteo.client import Client
from ozonelab.data.sources.open_meteo.fetch import FIRST_RUN, Fetch, Fetched, Period
from ozonelab.errors import DataError, SpecError
from ozonelab.home import user_path
from ozonelab.spec.experiment import Experiment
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
    loaded = for_reading(data, experiment, settings)
    reading = loaded.data
    # An experiment names the archive among its data, also before the first fetch has made it.
    given = [one for one in sources(data) or reading.source if not _is_folder(one, out)]
    places = load_stations(given, reading)
    measured = {} if newest else _ozone_spans(loaded, given)
    past = None if newest else _past(measured, start or reading.start, end or reading.end, client.now())
    if unplaced := sorted(measured.keys() - set(places["station"])):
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


def _past(measured: dict[str, Period], start: str | date | None, end: str | date | None, now: pd.Timestamp) -> Period:
    """From `start` to the end of the day `end`. Without a start, the period of the measurements."""
    first, last = FIRST_RUN, now
    if measured and not start:
        first = min(begins for begins, _ in measured.values()).tz_localize("UTC")
        last = max(ends for _, ends in measured.values()).tz_localize("UTC")
    first, last = _day(start) if start else first, _day(end) if end else last
    if first > last:
        raise SpecError(f"the start ({first:%Y-%m-%d}) is after the end ({last:%Y-%m-%d}).")
    return first, last.normalize() + pd.Timedelta(hours=23)


def _day(given: str | date) -> pd.Timestamp:
    try:
        return pd.Timestamp(moment(given), tz="UTC")
    except ValueError as error:
        raise SpecError(f"{error}.") from None


def _ozone_spans(experiment: Experiment, given: list[str | Path | pd.DataFrame]) -> dict[str, Period]:
    try:
        index = read_store(experiment, given).index
    except DataError:  # a stations table alone
        return {}
    return {name: entry.ozone_span for name, entry in index.items() if entry.ozone_span}
