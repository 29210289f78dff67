"""Each agency's format, on made-up files and on real ones."""

import pandas as pd
import pytest

from ozonelab.data.load import load
from ozonelab.data.quality import check
from ozonelab.errors import DataError
from ozonelab.spec.quality import Quality

HOURS = ",".join(f"HOUR_{hour}" for hour in range(24))
CPCB = """Station,Hill Road
Prescribed Standards,,0-180,0-80
From Date,To Date,Ozone,SO2
01-02-2024 00:00,01-02-2024 01:00,40,None
01-02-2024 01:00,01-02-2024 02:00,None,3

Prescribed Standards,,0-80,0-80
From Date,To Date,NO,NO2
01-02-2024 00:00,01-02-2024 01:00,7,
01-02-2024 01:00,01-02-2024 02:00,8,
"""
# Each file holds one valid ozone value, 40, for the hour from midnight on 1 February 2024.
FILES = {
    ("CPCB", "Hill Road", "ug/m3"): CPCB,
    ("CPCB", "site_12_Hill_Road", "ug/m3"): "Timestamp,NOx (ppb),Ozone (µg/m³)\n2024-02-01 00:00:00,NA,40",
    ("US EPA AQS", "01-002-0003", "ppb"): (
        "State Code,County Code,Site Num,POC,Parameter Name,Date Local,Time Local,Sample Measurement,"
        "Units of Measure,Qualifier\n1,2,3,1,Ozone,2024-02-01,00:00,0.04,Parts per million,IT\n"
        "1,2,3,2,Ozone,2024-02-01,00:00,0.05,Parts per million,\n1,2,3,1,Ozone,2024-02-01,01:00,0,Parts per million,AN"
    ),
    ("AirNow-Tech", "Creek", "ppb"): (
        "Site,Param,Date (LST),Time (LST),Value,Unit,QC Code\n"
        "Creek,O3,2/1/2024,0:00,40,PPB,0\nCreek,O3,2/1/2024,1:00,77,PPB,9"
    ),
    ("US National Park Service", "PARK", "ppb"): (
        f"ABBR,SITE_NAME\nPARK,A park\n\nABBR,PAR,DATE,{HOURS},\nPARK,O3_PPB,2/1/2024 12:00:00 AM,40{',-999' * 23},"
    ),
    ("UK-AIR", "Leeds", "ug/m3"): (
        "Site Name,,Leeds,\nDate,Time,Ozone,Status\n2024-02-01,01:00:00,40,V ugm-3\n2024-02-01,02:00:00,9,S ugm-3\nEnd"
    ),
    ("UK-AIR", "York", "ug/m3"): (
        ",,Hull,,,York,,\nDate,time,Nitric oxide,status,unit,Ozone,status,unit\n01-02-2024,01:00,5,R,ugm-3,40,R,ugm-3"
    ),
    ("OpenAQ", "Old", "ug/m3"): (
        "location,utc,local,parameter,value,unit\nOld,2024-01-31T19:30:00Z,2024-02-01T01:00:00+05:30,o3,40,µg/m³"
    ),
    ("OpenAQ", "New", "ppb"): (
        "location_name,parameter,value,unit,datetimeUtc,datetimeLocal,timezone\n"
        "New,o3,0.04,ppm,2024-01-31T15:00:00Z,2024-02-01T02:00:00+11:00,Australia/Sydney"
    ),
    ("UBA", "DEXX001", "ug/m3"): (
        "Station code;Date;Ozone (O₃) One hour average in µg/m³;Air quality index\nDEXX001;'2024-02-01 01:00';40;good"
    ),
    ("Turkey's ministry", "İzmir", "ug/m3"): (
        "Tarih;Van;;İzmir\n;SO2 ( µg/m³ );O3 ( µg/m³ );O3 ( µg/m³ )\n01.02.2024 00:00:56;1,5;-;40,0"
    ),
    ("Beijing", "Park", "ug/m3"): "No,year,month,day,hour,O3,DEWP,WSPM,station\n1,2024,2,1,0,40,1,2,Park",
    ("openair", "Road", None): "date,ws,wd,o3,site\n2024-02-01 00:00,1,90,40,Road",
}


def read(folder, text):
    path = folder / "Raw_data_1Hr_2024_site_12_Hill_Road_CPCB_1Hr.csv"
    path.write_text(text, encoding="utf-8")
    return load([path])


@pytest.mark.parametrize(("form", "station", "unit"), FILES)
def test_a_format_needs_no_settings(tmp_path, form, station, unit):
    observations = read(tmp_path, FILES[form, station, unit])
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
