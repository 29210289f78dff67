"""Derived inputs, ablations, and the checks that neither a function nor a column reads the future."""

from dataclasses import replace

import numpy as np
import pytest
from preparing import frame, prepared, whole
from toolkit import plan_of

from ozonelab.errors import DataError, SpecError


@pytest.fixture(scope="module")
def network():
    return whole()


def own_function(folder, body, reads=("no2",)):
    (folder / "my_inputs.py").write_text(f"def mine(table):\n    return {body}\n")
    return {"derived": {"mine": {"function": f"{folder / 'my_inputs.py'}:mine", "reads": list(reads)}}}


def test_formulas_equal_pandas_and_wait_for_their_latest_column(network):
    derived = {"Ox": "O₃ + NO2", "ratio": "no2 / max(nox, 1)", "east": "-wind_speed^2 × sin(radians(wind_direction))"}
    features = {"derived": derived, "rolling": {"ox": [3]}}
    _, samples, plan = prepared(network, features, delay={"nox": "2h"}, bound_inputs=False)
    raw, got = network.table.set_index("time"), frame(samples)
    expected = {
        "ox": (raw["o3"] + raw["no2"]).shift(1),
        "ox_mean_3": (raw["o3"] + raw["no2"]).shift(1).rolling(3).mean(),
        "ratio": (raw["no2"] / raw["nox"].clip(1)).shift(2),
        "east": -(raw["wind_speed"] ** 2) * np.sin(np.radians(raw["wind_direction"])),
    }
    for name, series in expected.items():
        np.testing.assert_allclose(got[name], series[got.index], atol=1e-4, err_msg=name)
    assert plan.cells[0].recipe.reads_ozone


def test_what_is_not_finite_is_a_gap(network):
    _, samples, _ = prepared(network, {"derived": {"odd": "1 / rain + 9^9^9^9 * 0 * no2", "wet": "log(rain)"}})
    assert np.isfinite(samples.known).all()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("__import__('os').getcwd()", "cannot hold"),
        ("no2.real", "cannot hold"),
        ("no2[1]", "cannot hold"),
        ("(lambda: no2)()", "cannot hold"),
        ("no2 + 'a'", "cannot hold"),
        ("max(no2)", "cannot hold"),
        ("no2 +", "not a formula"),
        ("(" * 140 + "no2", "not a formula"),
        ("1 + 2", "reads no column"),
        ("no22 * 2", "no2"),
    ],
)
def test_a_formula_is_arithmetic_and_nothing_else(network, formula, message):
    with pytest.raises(SpecError, match=message):
        prepared(network, {"derived": {"mine": formula}})


def test_a_function_of_the_past_is_an_input_and_part_of_the_key(network, tmp_path):
    _, samples, plan = prepared(network, own_function(tmp_path, "table.no2.rolling('6h').mean()"), delay="1h")
    got, expected = frame(samples)["mine"], network.table.set_index("time")["no2"].rolling(6).mean().shift(1)
    np.testing.assert_allclose(got, expected[got.index], rtol=1e-6)
    edited = prepared(network, own_function(tmp_path, "table.no2.rolling('7h').mean()"), delay="1h")[2]
    assert edited.cells[0].key != plan.cells[0].key
    assert edited.cells[1].key == plan.cells[1].key


@pytest.mark.parametrize(
    "body",
    [
        "table.no2.shift(-1)",
        "table.no2.rolling(5, center=True, min_periods=1).mean()",
        "table.no2 - table.no2.mean()",
        "table.no2.groupby(table.index.date).transform('max')",
        "table.no2.interpolate()",
    ],
)
def test_a_function_that_reads_the_future_is_refused(network, tmp_path, body):
    table = network.table.copy()
    table.loc[500:502, "no2"] = np.nan
    with pytest.raises(SpecError, match="mine reads the future"):
        prepared(replace(network, table=table), own_function(tmp_path, body))


@pytest.mark.parametrize(("body", "message"), [("table.nox", "AttributeError.*no2"), ("3.0", "one number for each")])
def test_a_broken_function_is_named(network, tmp_path, body, message):
    with pytest.raises(SpecError, match=message):
        prepared(network, own_function(tmp_path, body))


def with_column(network, make):
    table = network.table.set_index("time")
    return replace(network, table=network.table.assign(extra=np.round(make(table).to_numpy(), 1)))


@pytest.mark.parametrize(
    "make",
    [
        lambda table: table.o3.rolling(25, center=True, min_periods=1).mean(),
        lambda table: table.o3.rolling(3, center=True).mean() * 0.5,
        lambda table: table.o3.shift(-24),
        lambda table: table.o3.groupby(table.index.date).transform("max"),
    ],
)
def test_a_column_that_is_made_from_future_ozone_is_refused(network, make):
    with pytest.raises(DataError, match="extra gives away"):
        prepared(with_column(network, make), {"inputs": ["extra"]}, horizon=24)


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (lambda table: table.o3.rolling(8, min_periods=1).mean(), {}),
        (lambda table: table.temperature.rolling(24, center=True).mean(), {}),
        (lambda table: table.o3.shift(-1) + np.random.default_rng(0).normal(0, 8, len(table)), {}),
        (lambda table: table.o3.rolling(25, center=True).mean(), {"delay": {"extra": "12h"}}),
    ],
)
def test_honest_columns_pass(network, make, settings):
    training, _, _ = prepared(with_column(network, make), {"inputs": ["extra"]}, horizon=24, **settings)
    assert "extra" in training.variables


def test_an_ablation_takes_a_group_out_wherever_it_enters(network):
    features = {
        "inputs": ["pollutants", "no2", "temperature", "benzene?"],
        "derived": {"ox": "o3 + no2"},
        "rolling": {"no2|temperature": [8]},
        "ozone_lags": 2,
        "calendar": True,
        "ablate": True,
    }
    plan = plan_of(network, feature_sets={"all": features}, models=["ridge", "arima"], test="10d", horizon=2)
    assert [one.without for one in plan.ablations.values()] == [
        "pollutants", "no2", "temperature", "no2-temperature", "ox", "ozone", "calendar",
    ]  # fmt: skip
    recipes = {cell.feature_set: cell.recipe for cell in plan.cells if cell.model == "ridge"}
    assert set(recipes["all"].columns.past) - set(recipes["all-without-no2"].columns.past) == {"no2"}
    assert recipes["all-without-no2"].columns.rolling == (("temperature", 8),)
    assert not recipes["all-without-ozone"].reads_ozone
    assert ("arima", "all-without-ozone") not in plan.pairs()
    with pytest.raises(SpecError, match="temperature"):
        plan_of(network, feature_sets={"all": features | {"ablate": ["temprature"]}}, models=["ridge"])
