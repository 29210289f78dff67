"""A network has one clock. Where the files do not show it, reading stops and asks."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from ozonelab.data.load import load
from ozonelab.errors import DataError
from ozonelab.spec.data import DataSettings

HOUR = timedelta(hours=1)


def ozone(start, station="A", zone=None, hours=48):
    """Hours from midnight in standard time. With a zone, stamped by its clocks. Ozone is the hour of the day."""
    times = pd.date_range(start, periods=hours, freq="h", unit="us")
    frame = pd.DataFrame({"station": station, "time": times, "o3": times.hour + 0.0})
    if zone:
        standard = min(pd.Timestamp(f"2024-{month}-15", tz=zone).utcoffset() for month in (1, 7))
        frame["time"] = (times - standard).tz_localize("UTC").tz_convert(zone).astype(str)
    return frame


def read(*frames, utc_offset=None, **settings):
    return load(frames, DataSettings(**settings), utc_offset=utc_offset)


def is_on_time(table, name="o3"):
    return bool((table[name] == table["time"].dt.hour).all())


def test_a_summer_station_follows_the_network():
    observations = read(ozone("2024-03-30", zone="Europe/Berlin"), ozone("2024-07-01", "B", "Europe/Berlin"))
    assert (is_on_time(observations.table), observations.utc_offset) == (True, HOUR)


def test_summer_alone_needs_the_zone_or_an_earlier_clock():
    july = ozone("2024-07-01", zone="Europe/Berlin")
    with pytest.raises(DataError, match=r"UTC\+02:00.*data.timezone"):
        read(july)
    assert is_on_time(read(july, timezone="Europe/Berlin").table)
    assert is_on_time(read(july, utc_offset=HOUR).table)


@pytest.mark.parametrize(("start", "zone"), [("2024-07-01", "Asia/Kolkata"), ("2024-01-10", "America/New_York")])
def test_an_offset_that_can_only_be_standard_time_needs_nothing(start, zone):
    assert is_on_time(read(ozone(start, zone=zone)).table)


def test_stations_in_different_zones_are_refused():
    with pytest.raises(DataError, match="different time zones"):
        read(ozone("2024-01-10", zone="America/New_York"), ozone("2024-01-10", "B", "America/Los_Angeles"))


def test_ozone_in_utc_needs_the_zone():
    frame = ozone("2024-01-10").assign(time=lambda rows: (rows["time"] - 8 * HOUR).dt.strftime("%Y-%m-%dT%H:%MZ"))
    with pytest.raises(DataError, match=r"UTC.*data.timezone"):
        read(frame)
    assert is_on_time(read(frame, timezone="Asia/Shanghai").table)


@pytest.mark.parametrize("kind", ["weather", "archive", "issue times alone", "issue times by their header"])
def test_utc_beside_bare_local_time_is_aligned_or_refused(kind):
    local = ozone("2024-06-01")
    utc, issued = (local["time"] - 8 * HOUR).dt.tz_localize("UTC"), pd.Timestamp("2024-05-31 12:00", tz="UTC")
    other = pd.DataFrame({"time": local["time"] if "issue" in kind else utc, "temperature": local["o3"]})
    if kind != "weather":
        other = other.assign(**{"issued (UTC)": issued.tz_localize(None)} if "header" in kind else {"issued": issued})
    with pytest.raises(DataError, match=r"data\.timezone"):
        read(local, other)
    observations = read(local, other, timezone="Asia/Shanghai")
    assert is_on_time(observations.table if kind == "weather" else observations.forecasts, "temperature")
    assert kind == "weather" or set(observations.forecasts["issued"]) == {pd.Timestamp("2024-05-31 20:00")}


def test_open_meteo_keeps_one_offset_all_year_and_its_ozone_is_no_station(tmp_path):
    local = ozone("2024-01-10")
    rows = pd.DataFrame({"time": local["time"] + HOUR, "boundary_layer_height (m)": local["o3"], "ozone (μg/m³)": 70})
    title = "latitude,longitude,elevation,utc_offset_seconds,timezone\n40.7,-74.0,51.0,-14400,America/New_York\n\n"
    (tmp_path / "open-meteo.csv").write_text(title + rows.to_csv(index=False), encoding="utf-8")
    with pytest.raises(DataError, match=r"UTC-04:00.*data\.timezone"):
        read(local, tmp_path)
    observations = read(local, tmp_path, timezone="America/New_York")
    assert is_on_time(observations.table, "boundary_layer_height")
    assert (set(observations.table["station"]), observations.units) == (
        {"A"},
        {"boundary_layer_height": "m", "cams_o3": "ug/m3"},
    )


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago", "Europe/London", "Australia/Sydney"])
@pytest.mark.parametrize("start", ["2024-01-10", "2024-07-01"])
def test_a_zone_may_be_abbreviated_after_the_stamp(zone, start):
    frame = ozone(start, zone=zone)
    frame["time"] = pd.to_datetime(frame["time"], utc=True).dt.tz_convert(zone).dt.strftime("%Y-%m-%d %H:%M %Z")
    is_utc = frame["time"][0].endswith("GMT")
    assert is_on_time(read(frame, timezone=zone if is_utc else None).table)


def test_clock_time_without_a_zone_is_refused_when_it_shows():
    frame = ozone("2024-10-26", zone="Europe/Berlin").assign(time=lambda rows: rows["time"].str[:19])
    with pytest.raises(DataError, match=r"repeats an hour on 2024-10-27.*data\.timezone"):
        read(frame)


def test_standard_time_taken_for_clock_time_is_refused_when_it_shows():
    with pytest.raises(DataError, match='clock: "standard"'):
        read(ozone("2024-03-30"), timezone="Europe/Berlin")


@pytest.mark.parametrize("dated_by", ["start", "end"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_range_of_hours_may_bear_the_date_of_its_start_or_its_end(dated_by, order):
    frame = ozone("2024-06-01", hours=72)
    start, end = frame["time"], frame["time"] + HOUR
    frame["time"] = start.dt.strftime("%H:%M - ") + end.dt.strftime("%H:%M")
    frame["date"] = (start if dated_by == "start" else end).dt.strftime("%Y-%m-%d")
    assert read(frame[::order]).table["time"].tolist() == start.tolist()


def test_a_month_from_one_to_midnight_asks_what_its_stamps_mark():
    frame = ozone("2024-06-01", hours=720)
    frame = frame.assign(date=frame.pop("time") + HOUR)
    with pytest.raises(DataError, match='stamp: "end"'):
        read(frame)


def test_files_of_one_kind_share_the_meaning_of_their_stamps():
    whole = pd.DataFrame({"date": "2024-06-01", "hour": range(1, 25), "o3": np.arange(24.0)})
    morning = whole[:14].assign(date="2024-06-02")
    observations = read(whole, morning)
    assert is_on_time(observations.table)
    assert is_on_time(load([morning], end_stamped=observations.end_stamped).table)
