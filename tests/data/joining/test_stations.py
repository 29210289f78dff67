"""Stations' names and places, and the archives that serve them."""

import numpy as np
import pandas as pd
import pytest
from agency_files import FILES

from ozonelab.data.load import load, load_stations
from ozonelab.errors import DataError
from ozonelab.spec.data import DataSettings

TIMES = pd.date_range("2024-06-01", periods=24, freq="h", unit="us")
OZONE = pd.concat(pd.DataFrame({"station": name, "time": TIMES, "o3 (ppb)": 30.0}) for name in ("North", "South"))
PLACES = pd.DataFrame({"station": ["North", "South"], "latitude": [48.5, 47.0], "longitude": [16.0, 15.25]})


def issue(**columns):
    return pd.DataFrame({"issued": TIMES[0], "time": TIMES} | columns)


def test_a_stations_table_is_read_as_people_save_it(tmp_path):
    text = "Our network;;;;;\nID;Name;Lat;Lon;Elevation (m);Type\n1;NORTH;48,500;16;200;rural\n2;south;47°N;15°15'E;;\n"
    (tmp_path / "sites.csv").write_text(text, encoding="utf-8")
    observations = load([OZONE, tmp_path])
    expected = PLACES.assign(altitude=[200, np.nan], type=["rural", None])
    pd.testing.assert_frame_equal(observations.stations, expected)
    assert (list(observations.table), observations.warnings) == (["station", "time", "o3"], [])


def test_places_can_be_read_without_measurements():
    pd.testing.assert_frame_equal(load_stations([PLACES.assign(start_date="2001-01-01")]), PLACES)
    with pytest.raises(DataError, match="latitude"):
        load_stations([OZONE])


def test_coordinates_in_an_export_are_no_measurements():
    observations = load([OZONE.merge(PLACES)])
    pd.testing.assert_frame_equal(observations.stations, PLACES)
    assert list(observations.table) == ["station", "time", "o3"]


def test_coordinates_in_title_rows(tmp_path):
    text = FILES["UK-AIR", "Leeds", "ug/m3"].replace("Date,", "Latitude,,53.8,\nLongitude,,-1.5,\nDate,")
    (tmp_path / "a.csv").write_text(text)
    assert load([tmp_path]).stations.to_numpy().tolist() == [["Leeds", 53.8, -1.5]]


@pytest.mark.parametrize(
    ("places", "message"),
    [(PLACES.assign(latitude=116.0), "swapped"), (pd.concat([PLACES, PLACES.assign(latitude=1.0)]), "two places")],
)
def test_impossible_places_are_refused(places, message):
    with pytest.raises(DataError, match=message):
        load([OZONE, places])


@pytest.mark.parametrize("named", [False, True])
def test_each_station_takes_its_nearest_grid_point(named):
    points = [(north, east) for north in (46.0, 47.2, 48.4) for east in (15.0, 16.1)]
    grid = pd.concat(issue(lat=north, lon=east, temp=north + east / 100) for north, east in points)
    grid = grid.assign(station=grid["temp"].astype(str)) if named else grid
    forecasts = load([OZONE, PLACES, grid]).forecasts
    assert forecasts.groupby("station")["temperature"].mean().to_dict() == pytest.approx(
        {"North": 48.561, "South": 47.35}
    )
    assert list(forecasts) == ["station", "issued", "time", "temperature"]
    with pytest.raises(DataError, match="latitude and longitude"):
        load([OZONE, grid])
    with pytest.raises(DataError, match="within 150 km"):
        load([OZONE, PLACES, grid.assign(lon=-grid["lon"])])


def test_an_archive_for_other_stations_is_refused():
    with pytest.raises(DataError, match="forecasts are for West, but ozone is measured at North, South"):
        load([OZONE, issue(station="West", temp=1)])


@pytest.mark.parametrize(("rule", "factor"), [("eu", 1.996), ("us", 1.962)])
def test_ozone_forecasts_come_in_the_unit_of_the_measurements(rule, factor):
    observations = load([OZONE, issue(**{"o3 (ug/m3)": 70 * factor, "cmaq_o3": 5.0})], rule=rule)
    assert observations.forecasts.iloc[0, 3:].to_dict() == pytest.approx({"cmaq_o3": 5, "forecast_o3": 70})
    assert (observations.unit, observations.units["forecast_o3"], observations.table["o3"].mean()) == ("ppb", "ppb", 30)


def test_ozone_forecasts_in_an_unknown_unit_are_refused():
    with pytest.raises(DataError, match=r"cmaq_o3.*data\.units"):
        load([OZONE, issue(cmaq_o3=0.03)])
    assert load([OZONE, issue(cmaq_o3=0.03)], DataSettings(units={"cmaq_o3": "ppm"})).forecasts["cmaq_o3"][0] == 30


@pytest.mark.parametrize("names_station", [True, False])
def test_a_file_per_issue_reads_like_one_file(tmp_path, names_station):
    issues = {
        (name, day): issue(
            issued=TIMES[0] - pd.Timedelta(days=day), station=name, temp=day + len(set(name)) + ord(name[0])
        )
        for name in ("North", "South")
        for day in range(5)
    }
    for (name, day), frame in issues.items():
        frame.drop(columns=[] if names_station else "station").to_csv(tmp_path / f"{name}_2024-05-1{day}.csv")
    pd.testing.assert_frame_equal(
        load([OZONE, tmp_path]).forecasts, load([OZONE, pd.concat(issues.values())]).forecasts
    )


def test_names_that_differ_only_in_case_are_one_station():
    later = OZONE[:3].assign(station="NORTH ", time=TIMES[:3] + pd.Timedelta(days=1))
    assert load([OZONE, later]).table.groupby("station").size().to_dict() == {"North": 27, "South": 24}


def test_similar_names_that_measure_together_are_two_stations():
    assert set(load([OZONE.replace({"North": "1.1", "South": "1-1"})]).table["station"]) == {"1.1", "1-1"}


def test_a_file_per_year_is_one_station_also_in_later_readings(tmp_path):
    for name in ("hill", "dale"):
        for year in (2023, 2024):
            rows = pd.DataFrame({"time": pd.date_range(f"{year}-03-01", periods=24, freq="h"), "o3": 1})
            rows.to_csv(tmp_path / f"{name}_{year}.csv", index=False)
    assert load([tmp_path]).table.groupby("station").size().to_dict() == {"dale": 48, "hill": 48}
    assert set(load([tmp_path / "hill_2024.csv"], stations=["dale", "hill"]).table["station"]) == {"hill"}


def test_a_folder_per_station_with_a_file_per_month(tmp_path):
    for name in ("hill", "dale"):
        (tmp_path / name).mkdir()
        pd.DataFrame({"time": TIMES, "o3": 1}).to_csv(tmp_path / name / "2024-06.csv", index=False)
    assert set(load([tmp_path]).table["station"]) == {"dale", "hill"}


def test_stations_whose_codes_look_like_years_stay_apart(tmp_path):
    for code in (2001, 2002):
        pd.DataFrame({"time": TIMES, "o3": code % 100}).to_csv(tmp_path / f"site {code}.csv", index=False)
    assert load([tmp_path]).table["station"].nunique() == 2


def test_a_sheet_per_month_is_one_station(tmp_path):
    with pd.ExcelWriter(tmp_path / "hill.xlsx") as workbook:
        for month, name in enumerate(["Enero", "Feb 2024", "2024-03"], 1):
            rows = pd.DataFrame({"time": pd.date_range(f"2024-{month}-01", periods=24, freq="h"), "o3": month})
            rows.to_excel(workbook, sheet_name=name, index=False)
    assert load([tmp_path]).table.groupby("station").size().to_dict() == {"hill": 72}
