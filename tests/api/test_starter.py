from datetime import timedelta

import pytest
from toolkit import small_network

import ozonelab
from ozonelab.errors import SpecError
from ozonelab.spec.loading import load_experiment
from ozonelab.spec.settings import parse_settings


@pytest.fixture
def measured(tmp_path):
    small_network(stations=1).table.to_parquet(tmp_path / "measured.parquet")
    return tmp_path / "measured.parquet"


def test_settings_are_written_into_the_file_which_keeps_its_comments(measured, tmp_path):
    given = ["standard=china", "horizon=48", "trials=3", "models.lightgbm=false", "name=010", "models.rf={}"]
    path = ozonelab.init(measured, tmp_path / "a" / "mine.yaml", settings=parse_settings(given))
    found = load_experiment(path)
    assert (found.standard, found.task.horizon, found.tuning.trials, found.name) == ("china", 48, 3, "010")
    assert list(found.models) == ["ridge", "rf"]
    assert "# one forecast a day" in path.read_text()
    assert (ozonelab.dry_run(path)["skipped"] == "").all()


@pytest.mark.parametrize(("settings", "horizon"), [({"target": "mda8"}, 1), ({"step": "3h"}, 8), ({}, 24)])
def test_the_horizon_is_a_day_whatever_the_step(measured, tmp_path, settings, horizon):
    assert load_experiment(ozonelab.init(measured, tmp_path / "a.yaml", settings=settings)).task.horizon == horizon


@pytest.mark.parametrize("settings", [{"standard": "chna"}, {"trials": 0}, {"task.horizn": 3}, {"extends": "best_48h"}])
def test_a_wrong_setting_writes_no_file(measured, tmp_path, settings):
    with pytest.raises(SpecError):
        ozonelab.init(measured, tmp_path / "a.yaml", settings=settings)
    assert not (tmp_path / "a.yaml").exists()


def test_an_archive_is_used_and_most_of_a_short_one_is_left_to_learn_from(tmp_path):
    demo = ozonelab.read_data("demo")
    demo.table.query("station == 'demo_rural'").to_parquet(tmp_path / "measured.parquet")
    archive = demo.forecasts.query("station == 'demo_rural' and issued >= '2023-01-01'")
    archive[["station", "issued", "time", "humidity"]].to_parquet(tmp_path / "archive.parquet")
    found = load_experiment(ozonelab.init(tmp_path, tmp_path / "a.yaml"))
    assert [features.known_ahead for features in found.feature_sets.values()] == [(), ("forecasts",)]
    assert found.split.test == timedelta(days=121)
