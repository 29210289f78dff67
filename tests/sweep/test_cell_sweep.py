"""How a cell's work is cut into jobs. They run in this process, and are recorded in a real store."""

from collections import Counter
from concurrent.futures import Future
from functools import partial

import pytest
from toolkit import plan_of, small_network

from ozonelab.sweep import cell_sweep, trial
from ozonelab.sweep.cell_sweep import CellSweep
from ozonelab.sweep.job import JobResult
from ozonelab.tracking.experiment_runs import open_experiment
from ozonelab.tracking.recorder import CellLabel
from ozonelab.tracking.store import Store

pytestmark = pytest.mark.usefixtures("module_home")
ALPHAS = [0.1, 1.0, 10.0, 100.0]


def swept(name, model, **settings):
    """The cell's run, and how many jobs each function had."""
    plan = plan_of(
        small_network(days=40, stations=1),
        **{"split.test": "10d", "feature_sets.one.inputs": ["temperature"], "models.ridge.search.alpha": ALPHAS},
        **settings,
    )
    cell = next(cell for cell in plan.cells if cell.model == model)
    panel, jobs = plan.panel(cell.stations), Counter()
    with open_experiment(Store(create=True), name, "", print) as runs:
        runs.look_up([cell.key])
        runs.start_sweep(1, "rmse", [cell.key])
        recorder = runs.recorder(CellLabel(cell.key, cell.stations, model, cell.feature_set, "rmse", {}))
        for step in CellSweep(cell, recorder, lambda *_: None).steps(partial(runs.add, cell.key)):
            for job in [] if isinstance(step, Future) else step:
                jobs[job.function.__name__] += 1
                try:
                    outcome = JobResult(job.function(panel, *job.arguments))
                except ValueError as error:
                    outcome = JobResult(error=str(error))
                job.done(outcome)
    (run,) = runs.current.values()
    return run, jobs


def scores(run):
    return {name: value for name, value in run.metrics.items() if not name.endswith("seconds")}


def test_quick_fits_take_few_jobs_and_score_as_they_do_in_many(monkeypatch):
    assert swept("baseline", "climatology")[1] == {"test_and_score": 1}
    together, jobs = swept("together", "ridge", refit_every="5d")
    assert jobs == {"try_settings": 1, "test_and_score": 1}

    monkeypatch.setattr(cell_sweep, "setting_groups", lambda _, settings: [[one] for one in settings])
    monkeypatch.setattr(cell_sweep, "refit_blocks", lambda cell: [range(1), range(1, cell.refits)])
    apart, jobs = swept("apart", "ridge", refit_every="5d")
    assert jobs == {"try_settings": 4, "test": 2, "score": 1}
    assert together.params == apart.params
    assert scores(together) == pytest.approx(scores(apart), nan_ok=True)


def test_a_setting_that_fails_does_not_fail_those_that_shared_its_job(monkeypatch):
    validate = trial.validate

    def picky(panel, cell, settings, prune_above):
        if any(setting["alpha"] == 1.0 for setting in settings):
            raise ValueError("not this one")
        return validate(panel, cell, settings, prune_above)

    with monkeypatch.context() as patch:
        patch.setattr(trial, "validate", picky)
        run, _ = swept("picky", "ridge")
    assert (run.status, run.failed_trials) == ("ok", 1)
    run, jobs = swept("picky", "ridge")
    assert (run.failed_trials, jobs["try_settings"]) == (0, 1)
    store = Store()
    trials = store.tagged(store.experiment("picky").experiment_id, "kind", ["trial"])
    assert sorted(float(one.data.params["alpha"]) for one in trials) == ALPHAS
