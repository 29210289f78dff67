import pandas as pd
import pytest

import ozonelab
from ozonelab.cli.main import main
from ozonelab.errors import SpecError


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_an_export_keeps_archives_and_places(tmp_path, suffix):
    original = ozonelab.export_data("demo", tmp_path / f"a.b{suffix}", settings={"start": "2023-12-01"})
    assert {file.name for file in tmp_path.iterdir()} == {
        f"a.b{part}{suffix}" for part in ("", "_forecasts", "_stations")
    }
    copy = ozonelab.read_data(tmp_path)
    for part in ("table", "forecasts", "stations"):
        pd.testing.assert_frame_equal(getattr(copy, part), getattr(original, part), check_like=True)
    assert (copy.simulated, copy.warnings) == (True, [])


def test_data_show_takes_its_files_from_the_experiment_and_lists_periods(tmp_path, capsys):
    table = pd.DataFrame({"time": pd.date_range("2024", periods=8, freq="h"), "o3": [9, 12, 15, 500, 500, 14, 9, 8]})
    table.to_csv(tmp_path / "site.csv", index=False)
    (tmp_path / "mine.yaml").write_text("data: {source: site.csv, unit: ug/m3}")
    main(["data", "show", "--experiment", str(tmp_path / "mine.yaml")])
    assert "site jump 2024-01-01 03:00 2024-01-01 04:00 2 500" in " ".join(capsys.readouterr().out.split())
    with pytest.raises(SpecError, match="name the data"):
        ozonelab.show_data()


@pytest.mark.parametrize("key", ["horizon", "task.horizon", "stations", "quality.enabled"])
def test_a_setting_that_would_have_no_effect_is_refused(tmp_path, key):
    with pytest.raises(SpecError, match=f"`data export` cannot apply the setting {key}"):
        ozonelab.export_data("demo", tmp_path / "a.csv", settings={key: 1})


@pytest.mark.parametrize("name", ["us", "eu"])
def test_mixed_units_are_converted_as_the_standard_converts_its_limit(name):
    times = pd.date_range("2024", periods=24, freq="h")
    frames = [
        pd.DataFrame({"station": station, "time": times, f"o3 ({unit})": 70.0})
        for station, unit in (("a", "ppb"), ("b", "ug/m3"))
    ]
    found = ozonelab.read_data(frames, settings={"standard": name})
    assert found.table["o3"].iloc[0] == pytest.approx(70 * {"us": 1.962, "eu": 1.996}[name])


def test_data_show_sums_up_a_large_network_unless_asked_for_all(tmp_path, capsys, home, monkeypatch):
    monkeypatch.setattr("ozonelab.cli.data._ROWS_SHOWN", 3)
    monkeypatch.setattr("ozonelab.cli.data._STATIONS_SHOWN", 1)
    times = pd.date_range("2024", periods=4, freq="h")
    for name, last in {"north": 5000, "east": 5000, "south": None, "hill": 4}.items():
        pd.DataFrame({"time": times, "o3": [1, 2, 3, last]}).to_csv(tmp_path / f"{name}.csv", index=False)
    main(["data", "show", str(tmp_path / "*.csv")])
    shown = " ".join(capsys.readouterr().out.split())
    assert "o3_max south 2024-01-01 00:00 2024-01-01 03:00 3 2.00 3.00 Coverage" in shown
    assert "o3 4 75.00 100.00 100.00" in shown
    assert "o3 impossible 2 2" in shown
    assert "hill" not in shown
    main(["data", "show", str(tmp_path / "*.csv"), "--all"])
    assert "hill" in capsys.readouterr().out
