"""Time zones, duplicates, steps and files that belong together."""

import numpy as np
import pandas as pd
import pytest

from ozonelab.data.load import load
from ozonelab.errors import DataError
from ozonelab.spec.data import DataSettings

HOUR = pd.Timedelta(hours=1)
TIMES = pd.date_range("2024-06-01", periods=48, freq="h", unit="us")
OZONE = pd.DataFrame({"station": "A", "time": TIMES, "o3": np.arange(48.0)})


def read(*frames, **settings):
    return load(frames, DataSettings(**settings))


@pytest.mark.parametrize("day", ["2024-03-30", "2024-10-26"])
@pytest.mark.parametrize("style", ["start", "newest first", "end", "end by the clock at the start", "offsets", "utc"])
def test_daylight_saving_becomes_standard_time(day, style):
    standard = pd.date_range(day, periods=48, freq="h", unit="us")
    local = standard.tz_localize("Etc/GMT-1").tz_convert("Europe/Berlin")
    stamps = {
        "end": (local + HOUR).tz_localize(None),
        "end by the clock at the start": local.tz_localize(None) + HOUR,
        "offsets": local.astype(str),
        "utc": local.tz_convert("UTC"),
    }.get(style, local.tz_localize(None))
    frame = OZONE.assign(time=stamps)[:: -1 if style == "newest first" else 1]
    zone = None if style == "offsets" else "Europe/Berlin"
    observations = read(frame, timezone=zone, stamp="end" if "end" in style else "start")
    pd.testing.assert_frame_equal(observations.table, OZONE.assign(time=standard))
    assert observations.warnings == []


def test_a_summer_file_takes_its_standard_time_from_a_winter_file():
    summer = OZONE[:2].assign(time=["2024-07-01T12:00-04:00", "2024-07-01T13:00-04:00"])
    winter = OZONE[:1].assign(time="2024-12-01T12:00-05:00")
    assert read(summer, winter).table["time"].dt.hour.tolist() == [11, 12, 12]


def test_days_that_run_to_24_are_hour_ending():
    frame = pd.DataFrame({"date": "2024-06-01", "hour": range(1, 25), "o3": 1.0})
    assert read(frame).table["time"].tolist() == list(TIMES[:24])


def test_overlapping_files_merge_and_conflicts_are_reported():
    assert read(OZONE[:30], OZONE[20:]).warnings == []
    observations = read(OZONE[:30], OZONE[28:].assign(o3=OZONE["o3"].mask(OZONE.index == 29, 500)))
    pd.testing.assert_frame_equal(observations.table, OZONE)
    assert observations.set_aside == [("A", "o3", "conflicting duplicate", 1)]
    assert "2024-06-02 05:00" in observations.warnings[0]


def test_a_conflict_within_a_file_is_left_out():
    observations = read(pd.concat([OZONE, OZONE[3:4].assign(o3=500)]))
    assert observations.table["o3"].isna().tolist() == [row == 3 for row in range(48)]
    assert "conflicting" in observations.warnings[0]


@pytest.mark.parametrize("stamp", ["2150-01-01", "1900-01-01", "1970-01-01", "2042-06-01", "9999-12-31", "0001-01-01"])
@pytest.mark.parametrize("zone", [None, "Europe/London"])
def test_a_stray_stamp_is_reported_and_dropped(stamp, zone):
    frame = pd.concat([OZONE.astype({"time": str}), OZONE[:1].assign(time=f"{stamp} 12:00:00")])
    observations = read(frame, timezone=zone)
    assert len(observations.table) == 48
    assert stamp[:4].lstrip("0") in observations.warnings[0]


def test_units_are_brought_to_one_but_never_guessed():
    ppb, mass = (OZONE.rename(columns={"o3": f"o3 ({unit})"}) for unit in ("ppb", "ug/m3"))
    observations = read(ppb[:24], mass[24:])
    assert observations.unit == "ug/m3"
    assert observations.table["o3"][[10, 30]].tolist() == pytest.approx([19.96, 30])
    with pytest.raises(DataError, match=r"data\.unit"):
        read(ppb[:24], OZONE[24:])


def test_weather_joins_all_stations_and_keeps_its_future():
    weather = pd.DataFrame({"time": TIMES + 6 * HOUR, "temp": np.arange(48.0)})
    table = read(weather, OZONE, OZONE.assign(station="B")).table
    assert table.groupby("station").size().to_dict() == {"A": 54, "B": 54}
    assert table.loc[table["time"] == TIMES[10], "temperature"].tolist() == [4, 4]


def test_weather_joins_by_station_or_by_file_name(tmp_path):
    OZONE.drop(columns="station").to_csv(tmp_path / "north.csv")
    OZONE.drop(columns="station").to_csv(tmp_path / "south.csv")
    pd.DataFrame({"time": TIMES, "rh": 50}).to_csv(tmp_path / "weather-north.csv")
    pd.DataFrame({"time": TIMES, "site": "south", "rh": 70}).to_csv(tmp_path / "more.csv")
    pd.DataFrame({"time": TIMES, "no2": 9}).to_csv(tmp_path / "west.csv")
    (tmp_path / "notes.txt").write_text("Downloaded in June")
    observations = load([tmp_path])
    means = observations.table.groupby("station")[["humidity", "no2"]].mean().fillna(0)
    assert means.T.to_dict("list") == {"north": [50, 0], "south": [70, 0], "west": [0, 9]}
    assert "notes.txt" in observations.warnings[0]


def test_settings_for_one_file(tmp_path):
    OZONE.to_csv(tmp_path / "ozone.csv")
    pd.DataFrame({"when": TIMES - 9 * HOUR, "t": np.arange(48.0)}).to_csv(tmp_path / "met.csv")
    files = {"met*": {"time": "when", "clock": "utc", "columns": {"temperature": "t"}}}
    table = load([tmp_path], DataSettings(timezone="Asia/Tokyo", files=files)).table
    assert table["temperature"].tolist() == table["o3"].tolist()


def test_finer_files_are_averaged():
    quarters = pd.DataFrame(
        {"station": "B", "time": pd.date_range(TIMES[0], periods=16, freq="15min"), "o3": range(16)}
    )
    observations = read(OZONE, quarters)
    assert observations.step == HOUR
    assert observations.table["o3"][48:].tolist() == [1.5, 5.5, 9.5, 13.5]


def test_coarser_weather_is_not_known_before_its_interval_ends():
    table = read(OZONE, pd.DataFrame({"time": TIMES[::3], "temp": np.arange(16.0)})).table
    np.testing.assert_equal(table["temperature"][:6].to_numpy(), [np.nan, np.nan, 0, 0, 0, 1])


def test_hours_that_start_at_half_past_stay_there():
    shifted = OZONE.assign(time=TIMES + HOUR / 2)
    pd.testing.assert_frame_equal(read(shifted).table, shifted)


def test_forecasts_stay_apart_and_serve_every_station():
    issues = [pd.DataFrame({"issue_time": TIMES[at], "time": TIMES[at : at + 24], "temp": at}) for at in (0, 12)]
    observations = read(OZONE, OZONE.assign(station="B"), pd.concat(issues))
    assert list(observations.table) == ["station", "time", "o3"]
    assert list(observations.forecasts) == ["station", "issued", "time", "temperature"]
    assert observations.forecasts.query("time == @TIMES[20]")["temperature"].tolist() == [0, 12, 0, 12]


def test_a_file_for_each_period_is_not_taken_for_a_station_in_silence(tmp_path):
    OZONE[:24][["time", "o3"]].to_csv(tmp_path / "first.csv", index=False)
    OZONE[24:][["time", "o3"]].to_csv(tmp_path / "second.csv", index=False)
    with pytest.raises(DataError, match=r"data\.station_name"):
        read(tmp_path)
    assert read(tmp_path, station_name="A").warnings == []
    OZONE[["time", "o3"]].to_csv(tmp_path / "second.csv", index=False)
    assert read(tmp_path).warnings == []


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [(OZONE, {"units": {"temprature": "degF"}}, "temperature"), ("~nobody here/a.csv", {}, "no file or folder")],
)
def test_a_name_that_matches_nothing_is_refused(source, settings, message):
    with pytest.raises(DataError, match=message):
        read(source, **settings)


@pytest.mark.parametrize("steps", [("h", "15min"), ("15min", "h"), ("h", "30min", "h")])
def test_a_change_of_step_within_a_file_loses_nothing(steps):
    starts = pd.date_range("2024-01-01 07:00", periods=len(steps) + 1, freq="20D", unit="us")
    times = [pd.date_range(*starts[at : at + 2], freq=step, inclusive="left") for at, step in enumerate(steps)]
    frame = pd.DataFrame({"time": np.concatenate(times)})
    frame["o3"] = np.random.default_rng(0).uniform(10, 90, len(frame))
    expected = frame.resample("h", on="time")["o3"].mean()
    np.testing.assert_allclose(read(frame).table.set_index("time")["o3"], expected)


@pytest.mark.parametrize(("step", "readings"), [("h", 1), ("h", 24), ("D", 14)])
def test_the_first_readings_of_a_new_season_are_kept(step, readings):
    summer = pd.date_range("2023-05-01", "2023-09-30", freq=step)
    frame = pd.DataFrame({"time": summer.append(pd.date_range("2024-05-01", periods=readings, freq=step)), "o3": 1.0})
    observations = read(frame)
    assert (len(observations.table), observations.warnings) == (len(frame), [])


def test_files_that_give_different_ozone_for_one_station_are_refused(tmp_path):
    OZONE.to_csv(tmp_path / "a.csv")
    OZONE.assign(o3=OZONE["o3"] * 2).to_csv(tmp_path / "b.csv")
    with pytest.raises(DataError, match=r"b\.csv and a\.csv give different ozone"):
        read(tmp_path)


def test_a_missing_unit_is_only_filled_in_where_it_must_be_metric():
    first, second = OZONE[:24], OZONE[24:]
    table = read(first.assign(temp=20), second.assign(**{"temp (degF)": 68})).table
    assert table["temperature"].tolist() == [20] * 48
    for name, unit in (("temp", "degF"), ("no2", "ppb"), ("ws", "km/h")):
        with pytest.raises(DataError, match=r"states no unit.*data\.units"):
            read(first.assign(**{name: 68}), second.assign(**{f"{name} ({unit})": 68}))
