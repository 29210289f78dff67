"""Plain tables in the many ways in which people save them."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from ozonelab.data.load import load
from ozonelab.errors import DataError
from ozonelab.spec.data import DataSettings

TIMES = pd.date_range("2024-01-12", periods=48, freq="h", unit="us")
CLEAN = pd.DataFrame(
    {"station": "Beşiktaş", "time": TIMES, "o3": np.arange(48) + 0.5, "pressure": 1000.25 + np.arange(48)}
)
TEXT = CLEAN.to_csv(index=False)


@pytest.fixture
def read(tmp_path):
    def read(content, name="site.csv", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load([tmp_path / name], DataSettings(**settings))

    return read


def hourly(header, *cells):
    return "\n".join([f"time,{header}", *(f"{time},{cell}" for time, cell in zip(TIMES, cells, strict=False))])


VARIANTS = {
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "thousands points": CLEAN.to_csv(index=False, sep=";", decimal=",").replace(",5;10", ",5;1.0"),
    "tabs in utf-16": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "windows": TEXT.replace("\n", "\r\n"),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "capitals": TEXT.replace("station,time,o3", "STATION , Date Time,Ozone"),
    "title and footer": f"Export\nDate,2024-02-01\n\n{TEXT}\n,,,\nSource: the agency\n",
    "unsorted": CLEAN.sample(frac=1, random_state=0).to_csv(index=False),
    "pasted twice": TEXT + TEXT,
    "with an index": CLEAN.to_csv(),
    "day first": CLEAN.to_csv(index=False, date_format="%d.%m.%Y %H:%M"),
    "month first": CLEAN.to_csv(index=False, date_format="%m/%d/%y %I:%M %p"),
    "month names": CLEAN.to_csv(index=False, date_format="%d-%b-%Y %H:%M"),
    "compact": CLEAN.to_csv(index=False, date_format="%Y%m%d%H"),
    "serial days": CLEAN.assign(time=45303 + np.arange(48) / 24).to_csv(index=False),
    "late logger": CLEAN.assign(time=TIMES + pd.Timedelta(seconds=41)).to_csv(index=False),
    "date and hour": CLEAN.drop(columns="time").assign(date=TIMES.date, hour=TIMES.hour).to_csv(index=False),
    "spans of hours": CLEAN.assign(date=TIMES.date, time=[f"{h}:00-{h + 1}:00" for h in TIMES.hour]).to_csv(),
    "lines in quotes": "\n".join(f'"{line}"' for line in TEXT.splitlines()),
    "spaces": "Export of the day\n" + CLEAN.to_string(index=False),
    "spaces, date and time": CLEAN.to_string(index=False).replace("time", "date time"),
    "a title that speaks of dates": f"From,2024\nTo,today\n{TEXT}",
    "spanish": CLEAN.to_csv(
        index=False, header=["Estación", "Fecha y hora", "Ozono", "Presión"], date_format="%d de ene. de %Y %H:%M"
    ),
    "french": CLEAN.to_csv(
        index=False, header=["Nom site", "Date de début", "Ozone", "Pression"], date_format="%d janv. %Y %Hh%M"
    ),
    "german": CLEAN.to_csv(
        index=False, header=["Messstelle", "Datum", "Ozon", "Luftdruck"], date_format="%d. Januar %Y %H:%M Uhr"
    ),
    "italian": CLEAN.to_csv(index=False, header=["Stazione", "Data e ora", "Ozono", "Pressione"]),
    "portuguese": CLEAN.to_csv(index=False, header=["Estação", "Data", "Ozônio", "Pressão"]),
    "chinese": CLEAN.to_csv(index=False, header=["站点", "监测时间", "臭氧", "气压"], date_format="%Y年%m月%d日 %H时"),
    "suffixes": TEXT.replace("o3,pressure", "O3_hourly_avg,Pressure mean"),
    "named months in parts": CLEAN.drop(columns="time")
    .assign(year=2024, month="Jan", day=TIMES.day, hour=TIMES.hour)
    .to_csv(),
    "long": CLEAN.melt(["station", "time"]).to_csv(index=False),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_like_the_clean_file(read, variant):
    observations = read(VARIANTS[variant])
    pd.testing.assert_frame_equal(observations.table, CLEAN)
    assert (observations.step, observations.warnings) == (pd.Timedelta(hours=1), [])


def test_a_guessed_encoding_is_named_where_it_may_garble_a_station(read):
    observations = read(TEXT.encode("cp1254"))
    assert (observations.table["station"][0], "1254" in observations.warnings[0]) == ("Beşiktaş", True)
    polish = read(TEXT.replace("Beşiktaş", "Łódź").encode("cp1250"), encoding="cp1250")
    assert (polish.table["station"][0], polish.warnings) == ("Łódź", [])


def test_a_file_is_read_as_what_it_is_whatever_its_suffix(read, tmp_path):
    pd.testing.assert_frame_equal(read(CLEAN.to_csv(index=False, sep="\t"), "site.xls").table, CLEAN)
    CLEAN.to_excel(tmp_path / "book.xlsx", index=False)
    pd.testing.assert_frame_equal(read((tmp_path / "book.xlsx").read_bytes(), "book.csv").table, CLEAN)
    with pytest.raises(DataError, match="web page"):
        read(CLEAN.to_html(), "page.xls")


@pytest.mark.parametrize(
    ("header", "words"), [("Quality", "Good Bad"), ("o3_quality", "good bad"), ("status", "Moderate Bad")]
)
def test_a_rating_of_the_air_drops_no_peak(read, header, words):
    low, high = words.split()
    assert read(hourly(f"o3,{header}", f"20,{low}", f"200,{high}")).table["o3"].tolist() == [20, 200]


def test_a_mapped_column_is_not_taken_for_a_date(read):
    assert read(hourly("data", 20, 30), columns={"o3": "data"}).table["o3"].tolist() == [20, 30]


def test_a_flag_is_not_taken_for_a_unit(read):
    assert read(hourly("o3,flag", "20,C", "30,M")).unit is None


def test_containers_read_alike(tmp_path):
    CLEAN.to_parquet(tmp_path / "a.parquet")
    CLEAN.to_csv(tmp_path / "b.csv.xz", index=False)
    CLEAN.to_csv(tmp_path / "c.csv.zip", index=False)
    with pd.ExcelWriter(tmp_path / "d.xlsx") as book:
        pd.DataFrame({"Notes": ["Provisional"]}).to_excel(book, sheet_name="Notes")
        CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=2)
    for source in [*tmp_path.iterdir(), tmp_path, tmp_path / "*.*", CLEAN, CLEAN.set_index("time")]:
        pd.testing.assert_frame_equal(load([source]).table, CLEAN)


@pytest.mark.parametrize("header", ["O3 µg/m3", "Ozone (µg/m³)", "O3 [ug/m3]", "o3_ugm3"])
def test_units_in_headers(read, header):
    assert read(hourly(header, 1, 2).encode("cp1252")).unit == "ug/m3"


def test_a_row_of_units_gives_metric_weather_and_ppb(read):
    observations = read(hourly("o3,temp,ws", "0.031,212,36").replace("ws\n", "ws\n,ppm,°F,km/h\n"))
    assert observations.table.iloc[0, 2:].tolist() == pytest.approx([31, 100, 10])
    assert observations.units == {"o3": "ppb", "temperature": "degC", "wind_speed": "m/s"}


def test_codes_flags_and_compass_points(read):
    rows = ["1,ok,N", "-999,ok,SSW", "3,Invalid,calm", "4,X,90", "8888,,W", "oops,,E"]
    observations = read(hourly("o3,o3_flag,wd", *rows), invalid_flags="x", missing=8888)
    np.testing.assert_equal(observations.table["o3"].to_numpy(), [1, *[np.nan] * 5])
    np.testing.assert_equal(observations.table["wind_direction"].to_numpy(), [0, 202.5, np.nan, 90, 270, 90])
    assert observations.set_aside == [("site", "o3", "flagged invalid", 2)]
    assert "'oops'" in observations.warnings[0]


def test_unknown_numbers_are_kept_and_text_is_not(read):
    table = read(hourly("o3,O3 max 8h,Air quality,Remark", "1,2,3,fine")).table
    assert list(table) == ["station", "time", "o3", "air_quality", "o3_max_8h"]


def test_spellings_of_a_variable_in_a_long_table_are_merged(read):
    table = read(hourly("parameter,value,unit", "Ozone,30,ppb", "O3,0.04,ppm", "OZONE,50,ppb")).table
    assert table["o3"].tolist() == [30, 40, 50]


def test_a_mapping_for_a_long_table(read):
    text = "Ort;Wann;Was;Wert\nA;01.02.2024 01:00;Stoff 7;4,5\nA;01.02.2024 02:00;Stoff 7;5,5\n"
    mapping = {"time": "Wann", "station": "Ort", "variable_column": "Was", "value_column": "Wert"}
    observations = read(text, **mapping, columns={"o3": "Stoff 7"}, unit="µg/m³", stamp="end", day_first=True)
    assert observations.table.iloc[0].tolist() == ["A", pd.Timestamp("2024-02-01"), 4.5]
    assert observations.unit == "ug/m3"


def test_a_choice_between_two_ozone_columns_is_not_silent(read):
    text = hourly("O3 (north),O3 (south)", "1,2")
    with pytest.raises(DataError, match=r"O3 \(north\).*O3 \(south\).*data.columns"):
        read(text)
    chosen = read(text, columns={"o3": "O3 (south)"})
    assert (chosen.table["o3"].tolist(), chosen.warnings) == ([2], [])


def test_a_column_per_station(read):
    table = read(hourly("North,007", "1,2"), stations_across="o3").table
    assert dict(zip(table["station"], table["o3"], strict=True)) == {"007": 2, "North": 1}


def test_start_and_end_include_their_days(read):
    assert read(TEXT, start="2024-01-13", end="2024-01-13").table["time"].tolist() == list(TIMES[24:])


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("time,o3\n01/02/2024 00:00,1\n02/02/2024 00:00,2", {}, "01/02/2024.*data.day_first"),
        ("time,o3\n13/02/2024,1\n02/14/2024,2", {}, "day first.*month"),
        ("time,o3\n24-01-12,1\n24-01-13,2", {"day_first": True}, "start with the year"),
        ("time;o3\n2024-01-01;1,234", {}, "1,234.*data.decimal"),
        (hourly("no2,temp", "1,2"), {}, "no ozone.*no2, temperature"),
        (hourly("o3,note", '1,"open', *["2,x"] * 40), {}, "never closed"),
        ("when,o3\n2024-01-01,1", {}, "no time column.*when, o3.*data.time"),
        ("time,o3\nsoon,1", {}, "'soon'.*not a time"),
        (hourly("o3", *["1,5"] * 9), {}, "more cells than the header"),
        (hourly("o3", *[1] * 9) + "\nlater,2" * 9, {}, "9 rows whose time cannot be read"),
        (hourly("o3", *range(9)) + hourly("o3", *range(1, 10))[7:], {}, "several different rows.*data.station"),
        (hourly("o3 (ppm)", 30, 40), {}, "35,000 ppb.*data.units"),
        ("time,o3\n", {}, "no rows"),
        ("", {}, "empty"),
        (TEXT, {"station": "staton"}, "data.station.*'station'"),
        (TEXT, {"units": {"o3": "furlongs"}}, "furlongs"),
        (TEXT, {"start": "2030-01-01"}, "2024-01-12 to 2024-01-13"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, settings, message):
    with pytest.raises(DataError, match=message):
        read(text, **settings)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv.gz", "a.zip", "a.csv"])
def test_damaged_files_are_named(read, name):
    with pytest.raises(DataError, match=name):
        read(np.random.default_rng(0).bytes(3000), name)


def test_a_missing_source_is_named():
    with pytest.raises(DataError, match=r"bejing.*'beijing'"):
        load(["bejing"])


def test_archives_that_explode_are_refused(read, tmp_path):
    with pytest.raises(DataError, match="limit"):
        read(gzip.compress(b"0" * 10_000_000) * 500, "bomb.csv.gz")
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", '<worksheet><dimension ref="A1:XFD1048576"/></worksheet>')
    with pytest.raises(DataError, match="limit"):
        load([tmp_path / "bomb.xlsx"])
