from itertools import product

import pytest

from ozonelab.models.definition import Model
from ozonelab.spec.experiment import Tuning
from ozonelab.spec.models import ModelEntry
from ozonelab.sweep.search import Tuner
from ozonelab.sweep.space import Search


def tried(space, loss=lambda setting: 1.0, defaults=None, **tuning):
    tuner = Tuner(Search.of(Model("", params=defaults or {}), ModelEntry(search=space), Tuning(**tuning)), 1, False)
    settings = []
    for batch in tuner:
        settings += batch
        tuner.tell([loss(setting) for setting in batch])
    return settings


def test_a_grid_is_every_combination_once():
    got = tried({"a": [[1, 2], "x"], "b": {"low": 1, "high": 3}}, sampler="grid", trials=2)
    assert got == [{"a": a, "b": b} for a, b in product([[1, 2], "x"], [1, 2, 3])]


def test_tpe_starts_from_the_default_never_repeats_and_extends_its_own_prefix():
    space = {"a": [1, 2, 3, 4, 5], "b": ["u", "v", "w", "x", "y"]}
    short, long = (tried(space, lambda setting: setting["a"], {"a": 2, "b": "w"}, trials=n) for n in (9, 24))
    assert short[0] == {"a": 2, "b": "w"}
    assert long[:9] == short
    assert len({str(setting) for setting in long}) == 24


def test_tpe_closes_in_on_a_minimum_despite_failures():
    def loss(setting):
        return None if setting["x"] > 8 else (setting["x"] - 3) ** 2

    settings = tried({"x": {"low": -10.0, "high": 10.0}}, loss, trials=50)
    assert min(settings, key=lambda setting: abs(setting["x"] - 3))["x"] == pytest.approx(3, abs=0.1)
    assert sum(abs(setting["x"] - 3) < 2 for setting in settings[25:]) > 12
