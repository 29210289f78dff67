"""Each agency's format, on made-up files and on real ones."""

from decimal import Decimal

import pandas as pd
import pytest
from agency_files import CPCB, FILES, file_name

from ozonelab.data.load import load
from ozonelab.data.quality import check
from ozonelab.errors import DataError
from ozonelab.spec.data import DataSettings
from ozonelab.spec.quality import Quality


def read(folder, text, form="CPCB"):
    path = folder / file_name(form)
    path.write_text(text, encoding="utf-8")
    return load([path])


@pytest.mark.parametrize(("form", "station", "unit"), FILES)
def test_a_format_needs_no_settings(tmp_path, form, station, unit):
    observations = read(tmp_path, FILES[form, station, unit], form)
    assert (observations.formats, observations.unit) == ([form], unit)
    valid = observations.table.dropna(subset="o3")[["station", "time", "o3"]]
    assert valid.to_numpy().tolist() == [[station, pd.Timestamp("2024-02-01"), 40]]


def test_a_block_with_more_names_than_values_is_not_trusted(tmp_path):
    observations = read(tmp_path, CPCB)
    assert list(observations.table) == ["station", "time", "o3", "so2"]
    assert "NO, NO2" in observations.warnings[0]


def test_sectors_become_degrees(tmp_path):
    text = "Year,Month,Day,Hour,Wind_direction,Average_8h_NOX,Max_8h_NOX,O3\n2024,2,1,0,5,1,2,40"
    assert read(tmp_path, text).table.iloc[0, 2:].to_dict() == {
        "o3": 40,
        "wind_direction": 90,
        "average_8h_nox": 1,
        "max_8h_nox": 2,
    }


def test_real_files_give_the_expected_ozone_and_keep_it(real_data):
    for expected in pd.read_csv(real_data / "expected.csv", keep_default_na=False).itertuples():
        observations = load([real_data / expected.path])
        ozone = observations.table["o3"]
        assert (ozone.count(), observations.unit or "") == (expected.o3_count, expected.unit), expected.path
        assert ozone.mean() == pytest.approx(expected.o3_mean, abs=1e-4), expected.path
        assert observations.step == pd.Timedelta(minutes=expected.step_minutes), expected.path
        kept = check(observations, Quality()).observed.count() / ozone.count()
        assert kept < 0.1 if "ennore" in expected.path else kept > 0.99, expected.path


@pytest.mark.parametrize("name", ["no_ozone_cpcb.xlsx", "no_ozone_airnow.csv"])
def test_real_files_without_ozone_say_what_they_hold(real_data, name):
    with pytest.raises(DataError, match=r"no ozone.*pm25"):
        load([real_data / "exports" / name])


def test_hours_and_their_flags_may_come_in_any_order(tmp_path):
    text = FILES["Madrid", "28-079-008", "ug/m3"]
    mirrored = "\n".join(";".join(line.split(";")[::-1]) for line in text.splitlines())
    pd.testing.assert_frame_equal(read(tmp_path, mirrored).table, read(tmp_path, text).table)


def test_taiwan_marks_are_no_warning_and_no_rain_is_zero(tmp_path):
    observations = read(tmp_path, FILES["Taiwan", "山頂", "ppb"])
    assert (observations.table["rain"].tolist(), observations.warnings) == ([1.5, *[0] * 23], [])


@pytest.mark.parametrize(
    ("points", "site"),
    [
        (("DE/SPO.DE_DEXX010_O3_dataGroup1", "DE/SPO.DE_DEXX010_NO2_dataGroup1"), "DEXX010"),
        (("ES/SP_28001001_14_6", "ES/SP_28001001_8_8"), "28001001"),
        (("FR/SPO-FR01234_7", "FR/SPO-FR01234_8"), "FR01234"),
        (("IT/SPO.IT0001A_7_UV-P_2005-01-01_00:00:00", "IT/SPO.IT0001A_8_chemi_2001-01-01_00:00:00"), "IT0001A"),
        (("AT/SPO.06.170.1736.7.1", "AT/SPO.06.170.1737.8.1"), "06.170"),
    ],
)
def test_the_pollutants_of_an_eea_site_are_one_station(tmp_path, points, site):
    start = pd.date_range("2024-07-01", periods=3, freq="h")
    for point, code in zip(points, (7, 8), strict=True):
        rows = {"Samplingpoint": point, "Pollutant": code, "Start": start, "End": start + pd.Timedelta(hours=1)}
        rows |= {"Value": Decimal(f"{code}.125"), "Unit": "ug.m-3", "AggType": "hour", "Validity": [1, 4, -99]}
        pd.DataFrame(rows).to_parquet(tmp_path / f"{code}.parquet")
    table = load([tmp_path]).table.dropna()
    assert table.to_numpy().tolist() == [[site, time, 7.125, 8.125] for time in start[:2]]


def test_pressure_under_the_wrong_unit_is_not_converted_into_nonsense(tmp_path):
    text = "From Date,To Date,Ozone,BP (mmHg)\n01-02-2024 00:00,,40,1002\n01-02-2024 01:00,,41,750"
    assert read(tmp_path, text).table["pressure"].round().tolist() == [1002, 1000]


def test_real_files_of_the_world_give_the_expected_ozone_on_time(real_data):
    for expected in pd.read_csv(real_data / "world/expected.csv").query("path != 'mexico'").itertuples():
        settings = DataSettings(unit="ppm" if "malaysia" in expected.path else None)
        assert_as_expected(load([real_data / expected.path], settings), expected)


@pytest.mark.slow
def test_mexico_city_reads_with_its_weather_and_places(real_data):
    observations = load([real_data / "mexico"])
    assert_as_expected(
        observations, next(pd.read_csv(real_data / "world/expected.csv").query("path == 'mexico'").itertuples())
    )
    assert list(observations.table)[3:] == ["temperature", "humidity", "wind_speed", "wind_direction", "no2"]
    assert observations.stations["latitude"].between(19, 20).sum() == 34


def assert_as_expected(observations, expected):
    ozone = observations.table.dropna(subset="o3")
    peak = ozone["time"][ozone["o3"] == ozone["o3"].max()].min()
    found = (
        ozone["station"].nunique(),
        len(ozone),
        round(ozone["o3"].mean(), 3),
        f"{peak:%Y-%m-%d %H:%M}",
        observations.unit,
    )
    assert found == tuple(expected)[2:], expected.path
