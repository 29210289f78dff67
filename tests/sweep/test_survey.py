"""Planning a large network: station by station, in tasks, and only once."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from networks import awkward
from toolkit import small_network

from ozonelab.data.sources.demo import simulate
from ozonelab.data.store import StationStore
from ozonelab.errors import DataError
from ozonelab.spec.loading import load_experiment
from ozonelab.sweep import kept_survey
from ozonelab.sweep.plan import Plan, resolve_models
from ozonelab.sweep.runner.workers import Workers

SETTINGS = {
    "models": ["ridge", "blend"],
    "task": {"horizon": 24, "origin_hour": 23},
    "split.test": "15d",
    "preprocessing.fill": "neighbours",
    "feature_sets": {"all": {"inputs": ["weather"], "ozone_lags": 3, "derived": {"hot": "temperature * 2"}}},
}


def planned(observations, folder=None, spread=map, **settings):
    experiment = load_experiment(None, SETTINGS | settings)
    store = replace(StationStore.of(observations, experiment.quality), folder=folder)
    return Plan(experiment, resolve_models(experiment), store, spread)


def contents(plan):
    cells = [(cell.stations, cell.search_key, cell.recipe.columns, cell.split, cell.refits) for cell in plan.cells]
    panels = [plan.panel(cell.stations).fingerprint("o3") for cell in plan.cells]
    return cells, panels, plan.skipped, plan.notes, plan.periods


def elsewhere(function, items):
    """As on another machine: nothing but what is pickled gets there, or back."""
    for item in items:
        sent, own = pickle.loads(pickle.dumps((function, item)))
        yield pickle.loads(pickle.dumps(sent(own)))


def never(function, items):
    raise AssertionError("the stations were surveyed again")


@pytest.mark.parametrize("kind", ["calibrated", "short"])
def test_a_survey_in_tasks_and_a_kept_one_give_the_same_plan(kind, tmp_path, monkeypatch):
    observations = awkward(small_network(), kind)
    expected = contents(planned(observations))
    monkeypatch.setattr(kept_survey, "LARGE_ROWS", 0)
    assert contents(planned(observations, tmp_path, elsewhere)) == expected
    assert contents(planned(observations, tmp_path, never)) == expected
    with pytest.raises(AssertionError, match="surveyed again"):
        planned(observations, tmp_path, never, **{"split.test": "16d"})
    next(tmp_path.iterdir()).write_text("{")
    assert contents(planned(observations, tmp_path, elsewhere)) == expected


def test_a_panel_source_holds_its_own_station_and_knows_the_mean_of_the_others():
    observations = simulate(stations=4, years=1)
    plan = planned(observations, models=["ridge"], **{"quality.enabled": False})
    first, *others = plan.stations
    source = pickle.loads(pickle.dumps(plan.panel_source((first,))))
    assert source.args[0].stations == [first]
    wide = observations.table.pivot(index="time", columns="station", values="temperature")
    np.testing.assert_allclose(source().neighbours["temperature"][0], wide[others].mean(axis=1), atol=1e-9)


def test_tasks_keep_their_order_take_few_items_ahead_and_pass_errors_on(warm_ray):
    taken = []

    def items():
        for number in range(100):
            taken.append(number)
            yield number

    def square(number):
        if number == 40:
            raise DataError("forty")
        return number**2

    with Workers() as workers:
        squares = workers.map(square, items())
        assert [next(squares) for _ in range(30)] == [number**2 for number in range(30)]
        assert len(taken) < 40
        assert next(workers.map(np.ones, [100_000])).flags.writeable  # a copy, which pins nothing in Ray's store
        with pytest.raises(DataError, match=r"^forty$"):
            list(squares)
