"""Writing tables, and reading them and predictions back."""

import pandas as pd
import pytest

from ozonelab.data.export import to_csv_text, write_table
from ozonelab.data.load import load
from ozonelab.data.predictions import read_predictions_file
from ozonelab.data.sources.demo import simulate
from ozonelab.errors import DataError
from ozonelab.spec.data import Layout

NAMES = ["NA", "=1+1", "'=1", "-5", "<script>", "../x", "O'Hare", "Kadıköy", "007", 'a,"b"', "time"]
PREDICTIONS = pd.DataFrame(
    {
        "station": ["007", "=A1"],
        "model": "rf",
        "origin": pd.Timestamp("2024-01-13").as_unit("us"),
        "time": pd.date_range("2024-01-13 01:00", periods=2, freq="h", unit="us"),
        "lead": [1, 2],
        "observed": [None, 4.5],
        "predicted": [-1.25, 1.234],
        "lower": float("nan"),
    }
)


def read_whole(*arguments):
    (part,) = read_predictions_file(*arguments)
    return part


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet"])
def test_observations_survive_the_round_trip(tmp_path, suffix):
    day = simulate(stations=1, years=1).table[:24]
    original = load([pd.concat([day.assign(station=name, extra=day["o3"] / 7) for name in NAMES])])
    write_table(original.table, tmp_path / f"out{suffix}")
    copy = load([tmp_path / f"out{suffix}"])
    pd.testing.assert_frame_equal(copy.table, original.table, check_exact=True)
    assert (set(copy.table["station"]), copy.unit) == (set(NAMES), "ug/m3")


def test_formulas_are_made_inert_and_numbers_are_not():
    text = to_csv_text(pd.DataFrame({"=name": ["=1+1", "@x", "ok"], "value": [-1, 2, 3]}))
    assert text.splitlines() == ["'=name,value", '"\'=1+1",-1', '"\'@x",2', '"ok",3']


@pytest.mark.parametrize("name", ["p.csv", "p.parquet"])
def test_predictions_are_streamed_and_read_back(tmp_path, name):
    write_table(iter([PREDICTIONS[:1], PREDICTIONS[1:]]), tmp_path / name)
    pd.testing.assert_frame_equal(read_whole(tmp_path / name).table.astype(PREDICTIONS.dtypes), PREDICTIONS)


def test_predictions_from_a_spreadsheet(tmp_path):
    path = tmp_path / "p.csv"
    path.write_text("My model\n\nDate;Time;Obs (ppb);Forecast\n13.01.2024;01:00;4,5;-999\n")
    read = read_whole(path)
    assert read.table.fillna(0).iloc[0].tolist() == [pd.Timestamp("2024-01-13 01:00"), 4.5, 0]
    assert read.unit == "ppb"
    path.write_text("time,observed\n2024-01-13,1\n")
    with pytest.raises(DataError, match="needs a column 'predicted'"):
        read_whole(path)


def test_predictions_follow_the_clock_of_measurements(tmp_path):
    path = tmp_path / "p.csv"
    path.write_text("origin,time,observed,predicted\n2024-07-01T08:00+02:00,2024-07-01T12:00+02:00,1,2\n")
    with pytest.raises(DataError, match=r"data\.timezone"):
        read_whole(path)
    table = read_whole(path, Layout(timezone="Europe/Berlin")).table
    assert (table["origin"][0].hour, table["time"][0].hour) == (7, 11)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def failing():
        yield PREDICTIONS
        raise OSError("disk full")

    path = tmp_path / "p.csv"
    path.write_text("old")
    with pytest.raises(DataError, match="disk full"):
        write_table(failing(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with pytest.raises(DataError, match=r"\.parquet"):
        write_table(PREDICTIONS, tmp_path / "p.docx")
