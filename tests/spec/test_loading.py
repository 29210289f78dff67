import json
from datetime import timedelta

import jsonschema
import pytest

import ozonelab
from ozonelab.errors import SpecError
from ozonelab.spec.loading import load_experiment
from ozonelab.spec.settings import parse_settings
from ozonelab.spec.shipped import FOLDER, shipped
from ozonelab.spec.stations import choose_stations
from ozonelab.spec.yaml_text import read_yaml


@pytest.fixture
def written(tmp_path):
    def write(text, name="mine.yaml", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        return tmp_path / name

    return write


def test_extends_merges_mappings_replaces_lists_and_removes_by_false(written):
    written("extends: bagged_rf\ntask: {months: [3, 4]}\nmodels: {ridge: , rf: false}", "middle.yaml")
    experiment = load_experiment(written("extends: middle.yaml\nmodels: {bagged_rf: {params: {min_leaf: 3}}}"))
    assert (experiment.name, experiment.task.months, experiment.task.hours) == ("mine", (3, 4), (7, 18))
    assert "ridge" in experiment.models
    assert "rf" not in experiment.models
    assert experiment.models["bagged_rf"].params.keys() == {"trees", "min_leaf"}
    assert list(load_experiment(written("extends: bagged_rf\nmodels: [ridge]")).models) == ["ridge"]


def test_settings_reach_any_depth_and_may_leave_out_their_section():
    settings = parse_settings(["trials=30", "split.test=90d", "models.rf.search.min_leaf=[1, 2]", "months=3,4,5"])
    experiment = load_experiment("bagged_rf", settings, models="rf, LightGBM")
    assert (experiment.tuning.trials, experiment.split.test, experiment.task.months) == (30, timedelta(90), (3, 4, 5))
    assert {name: entry.search for name, entry in experiment.models.items()} == {
        "rf": {"min_leaf": [1, 2]},
        "lightgbm": None,
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_read_as_people_save_and_type_them(written, encoding):
    text = "Description: Münster\r\nModels: Ridge, RF\r\nFeature_Sets:\r\n  a: {Inputs: [NO, no2], calendar: yes}\r\n"
    experiment = load_experiment(written(text, encoding=encoding))
    assert (experiment.description, list(experiment.models)) == ("Münster", ["ridge", "rf"])
    assert (experiment.feature_sets["a"].inputs, experiment.feature_sets["a"].calendar) == (("no", "no2"), True)


@pytest.mark.parametrize("day", ["2022-07-31", "2022/07/31", "31.07.2022", "7/31/2022", "31 Jul 2022"])
def test_a_date_may_have_any_clear_spelling(written, day):
    experiment = load_experiment(written(f"data: {{start: {day}}}\nsplit: {{test: {day}}}"))
    assert (str(experiment.data.start), str(experiment.split.test)) == ("2022-07-31", "2022-07-31 00:00:00")


def test_paths_are_relative_to_the_file(written, tmp_path):
    assert load_experiment(written("data: [a.csv, beijing]")).data.source == (str(tmp_path / "a.csv"), "beijing")


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modles: [rf]", "unknown key 'modles'. The nearest is 'models'"),
        ("split: {fold: 3}", "split: unknown key 'fold'. The nearest is 'folds'"),
        ("split: {method: shufled}", "The nearest is 'shuffled'"),
        ("split: {test: 20}", "'20' is not a share"),
        ("task: {hours: [18, 7]}", "earlier hour"),
        ("task: 3", "task: should be a mapping"),
        ("models: [lightgmb]", "unknown model 'lightgmb'. The nearest is 'lightgbm'"),
        ("models: {rf: {params: {tres: 5}}}", "unknown parameter 'tres'. The nearest is 'trees'"),
        ("models: {rf: {search: {trees: {low: 9, high: 1}}}}", "low must be below high"),
        ("models: {a: {model: 'gone.py:Model'}}", "gone.py does not exist"),
        ("stations: [Riversid]", "unknown station 'Riversid'"),
        ("feature_sets: {a: {inputs: [temprature]}}", "unknown column 'temprature'. The nearest is 'temperature'"),
        ("feature_sets: {a: {known_ahead: [o3]}}", "o3 is what is forecast"),
        ("data: {start: 2090-01-01}", "select no ozone"),
        ("data: {end: 01/02/2022}", "not one clear date"),
        ("data: {end: 2022}", "not one clear date"),
        ("data: missing.csv", "missing.csv"),
        ("seed: 1\nseed: 2", "line 2 is not valid YAML: found duplicate key"),
        ("extends: mine.yaml", "extends itself"),
        ("- a list", "must hold keys and values"),
        pytest.param(BOMB, "Check its aliases", id="aliases"),
        pytest.param("a: &a [*a]", "Check its aliases", id="cycle"),
        pytest.param("a: " + "[" * 900, "not valid YAML", id="depth"),
    ],
)
def test_a_mistake_is_named(written, text, message):
    with pytest.raises(ozonelab.OzonelabError) as error:
        ozonelab.dry_run(written(text))
    assert message in str(error.value)


def test_station_names_may_hold_commas_and_differ_in_case():
    stations = ["BTM, Bengaluru", "Dongsi", "NA"]
    assert choose_stations(["btm, bengaluru", "na, DONGSI"], stations) == stations
    with pytest.raises(SpecError, match="The nearest is 'Dongsi'"):
        choose_stations("Dongzi", stations)


@pytest.mark.parametrize("name", shipped())
def test_shipped_experiments_meet_the_schema_and_plan_on_demo(name):
    jsonschema.validate(read_yaml(shipped()[name]), ozonelab.schema())
    cells = ozonelab.dry_run(name)
    assert (cells["skipped"] == "").all()
    assert cells["station"].nunique() == 3


def test_the_shipped_schema_is_current_and_finds_mistakes():
    shipped_schema = json.loads((FOLDER / "schema.json").read_text(encoding="utf-8"))
    assert shipped_schema == ozonelab.schema(), "run: ozonelab schema > experiments/schema.json"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"task": {"horizn": 3}}, shipped_schema)


def test_an_import_path_keeps_its_case_as_a_models_name():
    path = "sklearn.ensemble:ExtraTreesRegressor"
    for experiment in load_experiment("daily_max", models=f"Ridge,{path}"), load_experiment(None, {"models": [path]}):
        assert experiment.models[path.lower()].model == path


def test_a_delay_may_be_zero_and_a_wrong_one_is_named():
    assert load_experiment(None, {"task.delay": {"O3": "0h", "No2": "2h"}}).task.delay == {"no2": timedelta(hours=2)}
    with pytest.raises(SpecError, match="'soon' is not a duration"):
        load_experiment(None, {"task.delay": {"o3": "soon"}})


def test_the_station_is_no_variable():
    with pytest.raises(SpecError, match=r"data\.station"):
        load_experiment(None, {"data.columns": {"Station": "Ort"}})


@pytest.mark.parametrize("name", ["1_1", "010", "1.10", "1e3", "0x1F", "2020-01-01", "Site #4", "O3: 1", "*a", "A [b]"])
def test_a_name_in_a_setting_stays_as_typed(name):
    keys = ["station_name", "data.columns.o3", "stations", "name"]
    found = load_experiment(None, parse_settings([f"{key}={name}" for key in keys]))
    assert {found.data.station_name, found.data.columns["o3"], *found.stations, found.name} == {name}


def test_a_name_in_a_file_stays_as_typed_and_a_parameter_is_still_a_number(written):
    text = "name: 1.10\nstations: [1_1, 010, true]\ndata: {missing: [-9.90], day_first: true}\nmodels:\n  1.10:\n"
    found = load_experiment(written(text + "    {model: ridge, params: {alpha: 1e-3}}"))
    assert (found.name, found.stations, found.data.missing) == ("1.10", ("1_1", "010", "true"), ("-9.90",))
    assert (found.models["1.10"].params, found.data.day_first) == ({"alpha": 0.001}, True)
    assert parse_settings(["stations=[1_1, 010]", "trials=010"]) == {"stations": ["1_1", "010"], "trials": 10}


@pytest.mark.parametrize(("station", "encoding"), [("Kadıköy", "cp1254"), ("Москва", "cp1251"), ("Łódź", "utf-8")])
def test_a_guessed_encoding_is_named(written, caplog, station, encoding):
    assert load_experiment(written(f"stations: [{station}]", encoding=encoding)).stations == (station,)
    assert (encoding[2:] in caplog.text) == (encoding != "utf-8")
