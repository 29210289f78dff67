"""Promoting and forecasting when the data is not what the launch saw."""

import json

import numpy as np
import pandas as pd
import pytest
from toolkit import small_network

import ozonelab
from ozonelab.cli.main import main

MAPPING = {"time": "Wann", "stamp": "end", "columns": {"o3": "X1"}, "units": {"o3": "ug/m3"}}


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame(small_network(days=70).table[["station", "time", "o3", "temperature"]].to_dict("list"))


def as_exported(table):
    return table.assign(time=table["time"] + pd.Timedelta(hours=1)).rename(columns={"time": "Wann", "o3": "X1"})


@pytest.fixture(scope="module")
def file(module_home, warm_ray, table):
    file = module_home.parent / "mapped.yaml"
    as_exported(table).to_csv(file.with_name("export.csv"), index=False)
    experiment = {
        "data": {"source": "export.csv"} | MAPPING | {"end": str(table["time"].max().date() - pd.Timedelta(days=10))},
        "task": {"horizon": 24, "origin_hour": 23},
        "split": {"test": "10d"},
        "feature_sets": {"all": {"inputs": ["temperature"], "ozone_lags": 24}},
        "models": ["ridge"],
        "tuning": {"sampler": "none"},
        "explain": "none",
    }
    file.write_text(json.dumps(experiment))
    assert ozonelab.run(file).ok
    ozonelab.promote(file, models="ridge")
    return file


def test_another_format_is_read_without_the_experiments_mapping(file, table):
    mapped = ozonelab.forecast(file, as_exported(table)).predictions
    pd.testing.assert_frame_equal(ozonelab.forecast(file, table, unit="ug/m3").predictions, mapped)


def test_a_file_that_contradicts_the_stored_unit_is_refused_until_the_user_decides(file, table):
    expected = ozonelab.forecast(file, as_exported(table)).predictions["predicted"]
    in_ppb = as_exported(table.assign(o3=table["o3"] / 1.996)).assign(X1_unit="ppb")
    with pytest.raises(ozonelab.OzonelabError, match=r"states ppb for o3, but data\.units says ug/m3"):
        ozonelab.forecast(file, in_ppb)
    made = ozonelab.forecast(file, in_ppb, unit="ppb").predictions
    np.testing.assert_allclose(made["predicted"] * 1.996, expected, rtol=1e-6)
    assert set(made["unit"]) == {"ppb"}


def test_an_input_far_outside_its_training_range_is_named(file, table):
    assert "trained on" not in " ".join(ozonelab.forecast(file, as_exported(table)).notes)
    in_kelvin = as_exported(table.assign(temperature=table["temperature"] + 273.15))
    assert "temperature is around 29" in " ".join(ozonelab.forecast(file, in_kelvin).notes)


@pytest.mark.parametrize("column", ["o3", "temperature"])
def test_one_stations_outage_leaves_the_others_forecast(file, table, column):
    first, second = table["station"].unique()
    made = ozonelab.forecast(file, as_exported(table.assign(**{column: table[column].mask(table["station"] == first)})))
    assert set(made.predictions["station"]) == {second}
    assert any("left out" in note and first in note for note in made.notes)


def test_readings_after_the_last_origin_are_said_to_be_unused(file, table):
    morning = table[table["time"] < table["time"].max() - pd.Timedelta(hours=15)]
    assert "newer readings are not used" in " ".join(ozonelab.forecast(file, as_exported(morning)).notes)
    assert "newer readings" not in " ".join(ozonelab.forecast(file, as_exported(table)).notes)


def test_a_feed_that_is_a_little_late_still_forecasts_tomorrow(file, table):
    made = ozonelab.forecast(file, as_exported(table[table["time"] < table["time"].max()]))
    assert set(made.predictions["origin"]) == {table["time"].max()}
    assert made.condition == "degraded"


def test_no_output_replaces_an_input(file):
    source = file.with_name("export.csv")
    before = source.read_bytes()
    with pytest.raises(ozonelab.OzonelabError, match="would be lost"):
        ozonelab.forecast(file, file.with_name("ex*.csv"), out=source)
    with pytest.raises(ozonelab.OzonelabError, match="would be lost"):
        ozonelab.export_data(source, source, experiment=file)
    with pytest.raises(ozonelab.OzonelabError, match="web page"):
        ozonelab.write_report(file, source)
    assert source.read_bytes() == before


def test_a_model_that_lost_its_test_is_promoted_with_a_warning(file):
    ozonelab.run(file, settings={"name": "blunt", "models.ridge.params.alpha": 1e12})
    assert "ridge is best on validation, but its test RMSE" in " ".join(ozonelab.promote("blunt", models="ridge").notes)


def test_the_us_standard_is_judged_a_day_ahead(file, table):
    made = ozonelab.forecast(file, table.assign(o3=table["o3"] / 1.996), unit="ppb", standard="us")
    stations = made.daily[made.daily["station"] != "all"]
    assert made.outlook["mda8"].tolist() == (stations["mda8"] // 1).tolist()
    assert stations["mda8"].between(25, 70).all()
    assert "not judged" not in set(made.outlook["exceedance"])


def test_newer_data_is_learned_from_past_the_launchs_end(file, table):
    promoted = ozonelab.promote(file, file.with_name("export.csv"), models="ridge")
    ozonelab.promote(file, version=1)
    day = table["time"].max().date() - pd.Timedelta(days=2)
    notes = ozonelab.forecast(file, as_exported(table), origin=day, version=promoted.version).notes
    assert f"up to {table['time'].max():%Y-%m-%d}" in " ".join(notes)


def test_a_daily_replay_from_the_morning_does_not_know_that_afternoon(file, capsys):
    settings = {"name": "daily", "sampler": "none", "explain": "none"}
    ozonelab.run("daily_max", models="persistence", settings=settings)
    assert "SIMULATED" in " ".join(ozonelab.promote("daily", models="persistence").notes)
    out, day = (
        file.with_name("daily.csv"),
        str(ozonelab.read_data("demo").table["time"].max().date() - pd.Timedelta(days=9)),
    )
    origins = [
        ozonelab.forecast("daily", "demo", origin=f"{day} {hour}", out=out).predictions["origin"].max()
        for hour in ("14:00", "15:00")
    ]
    assert origins == [pd.Timestamp(day) - pd.Timedelta(days=1), pd.Timestamp(day)]
    assert main(["score", str(out)]) == 0
    assert "Errors in ug/m3. The data is SIMULATED." in capsys.readouterr().out


def test_stating_the_unit_later_reaches_the_results(file, table):
    settings = {"name": "unit", "data.unit": None}
    for unit in None, "ppb":
        table.rename(columns={"o3": f"o3 ({unit})" if unit else "o3"}).to_csv(file.with_name("u.csv"), index=False)
        ozonelab.run("functional_ar", file.with_name("u.csv"), models="yesterday", settings=settings)
        assert ozonelab.results("unit").attrs["unit"] == unit
