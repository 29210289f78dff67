"""One fit and its test forecasts for each model family, on one thread, with one year of one station and with ten."""

import time

from harness import header, row
from threadpoolctl import threadpool_limits

from ozonelab.data.sources.demo import simulate
from ozonelab.data.store import StationStore
from ozonelab.spec.loading import load_experiment
from ozonelab.sweep.plan import Plan, resolve_models
from ozonelab.sweep.trial import splits_of

TASKS = {
    "ml_comparison": "rtree reptree rf bagged_rtree mlp bagged_mlp ridge lasso pls gp svr_linear svr_rbf "
    "network rbf_network gradient_boosting adaboost hist_boosting lightgbm",
    "functional_ar": "far var arima nnar hourly_svr hourly_rf",
    "deep_48h_paper": "recent_mean ridge cnn cnn_lstm",
    "best_48h": "blend",
}
SETTINGS = {"split": {"test": 0.1, "window": None, "refit_every": None}, "sampler": "none"}


def seconds(experiment, observations, model):
    plan = Plan(experiment, resolve_models(experiment), StationStore.of(observations, experiment.quality))
    cell = [cell for cell in plan.cells if cell.model == model][-1]
    panel = plan.panel(cell.stations)
    fold, pipeline = splits_of(cell, panel).test_fold(0), cell.recipe.pipeline(cell.search.defaults, 1)
    with threadpool_limits(1):
        start = time.process_time()
        pipeline.fit(panel, fold).predict(panel, fold.test)
        return time.process_time() - start


def main():
    small, large = (simulate(stations=1, years=years, seed=99) for years in (1, 10))
    header(
        "Model", "Task of", "1 year, s", "10 years, s", "Growth", "100 stations × 10 years, CPU minutes (extrapolated)"
    )
    for name, models in TASKS.items():
        for model in models.split():
            experiment = load_experiment(name, SETTINGS, model)
            # The first fit also imports and compiles.
            one, ten = min(seconds(experiment, small, model) for _ in range(2)), seconds(experiment, large, model)
            row(
                f"`{model}`",
                f"`{name}`",
                f"{one:.2f}",
                f"{ten:.2f}",
                f"{ten / one:.0f}×",
                "" if model == "blend" else f"{ten * 100 / 60:.1f}",
            )


if __name__ == "__main__":
    main()
