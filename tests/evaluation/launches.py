"""Made-up launches of every shape, for the tests of the comparison and the report."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import ndtr

from ozonelab.evaluation.explanation import Dependence, Explanation
from ozonelab.evaluation.launch import Launch
from ozonelab.evaluation.leaderboard import with_skill
from ozonelab.evaluation.metrics import scores
from ozonelab.evaluation.probability import daily_metrics
from ozonelab.standards.limits import standard

AWKWARD = ["<script>", "=1+1", "../x", "O'Hare", "NA", "Kadıköy"]
ONLY_WHEN_LARGE = {"Scores across the network", "Selected stations"}
PAIRS = {
    ("persistence", "baseline"): 1.6,
    ("climatology", "baseline"): 2.0,
    ("ridge", "lags"): 1.0,
    ("forest", "lags"): 1.001,
    ("forest", "weather"): 1.4,
}


def persistent(rng, shape, rho):
    """Unit-variance AR(1) noise along the last axis."""
    shocks = rng.standard_normal(shape)
    shocks[..., 0] /= np.sqrt(1 - rho**2)
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], shocks)


def made_up(stations=("a", "b"), pairs=PAIRS, days=40, step="1h", leads=range(1, 25), keep=None, **fields):
    """`pairs` gives each pair's relative error; `keep` picks the origins, by default 23:00 or every one at lead 0."""
    step, leads = pd.Timedelta(step), np.array(leads)
    clock = pd.date_range("2021-05-01", periods=days * pd.Timedelta("1D") // step + leads.max(), freq=step)
    origins = clock[: len(clock) - leads.max()]
    keep = keep or (lambda times: (times + step == (times + step).normalize()) | (leads.max() == 0))
    start = np.flatnonzero(keep(origins))
    origin, lead = np.repeat(start, len(leads)), np.tile(leads, len(start))
    sun = np.sin((clock.hour.to_numpy() - 9) * np.pi / 12) if step < pd.Timedelta("1D") else 0.8

    def ozone(station):
        rng = np.random.default_rng(stations.index(station))
        values = np.maximum(80 + 45 * sun + 25 * persistent(rng, len(clock), 0.97), 1).round()
        return values, np.where(rng.random(len(clock)) < 0.03, np.nan, values), rng

    def cells(station):
        truth, measured, rng = ozone(station)
        shared, scale = persistent(rng, len(clock), 0.9), 8 + 4 * rng.random()
        for pair, size in pairs.items():
            error = (shared + 0.5 * persistent(rng, len(clock), 0.9)) * size * scale - 0.1 * (truth - 80)
            predicted = truth[origin + lead] + error[origin + lead] * (1 + lead / 60)
            margin = np.nan if pair[1] == "baseline" else 2.2 * size * scale
            yield pair, measured[origin + lead], predicted, predicted - margin, predicted + margin

    def predictions(station):
        names, *columns = zip(*cells(station), strict=True)
        table = dict(zip(("observed", "predicted", "lower", "upper"), map(np.concatenate, columns), strict=True))
        table["crps"] = 0.7 * abs(table["predicted"] - table["observed"])
        shared = {"origin": clock[origin], "time": clock[origin + lead], "lead": lead}
        table |= {name: np.tile(values, len(names)) for name, values in shared.items()}
        for name, values in zip(("model", "feature_set"), zip(*names, strict=True), strict=True):
            table[name] = pd.Categorical(values).repeat(len(lead))
        return pd.DataFrame(table).assign(station=station)

    rows = []
    for station in stations:
        found = {pair: scores(*columns) for pair, *columns in cells(station)}
        for number, (pair, score) in enumerate(found.items()):
            row = {"station": station, "model": pair[0], "feature_set": pair[1], "status": "ok", "reason": ""}
            row |= score | {"val_rmse": 10 * pairs[pair], "val_mae": 8 * pairs[pair], "params": "{}"}
            row |= {"crps": 0.7 * score["mae"], "val_crps": 6 * pairs[pair]}
            row |= {"fit_seconds": 30 / (1 + number) ** 3, "predict_seconds": 0.01}
            rows.append(row | {"reads_ozone": pair[0] != "climatology", "reads_chemistry": False})

    def observations(station):
        truth, measured, rng = ozone(station)
        temperature = truth / 5 + rng.normal(size=len(clock)) * 4
        return pd.DataFrame(
            {"time": clock, "o3": measured, "temperature": temperature, "no2": rng.gamma(3, 900 / (truth + 20))}
        )

    defaults = {"name": "trial", "unit": "ug/m3", "observations": observations}
    return Launch(
        results=with_skill(pd.DataFrame(rows), fields.get("metric", "rmse")),
        predictions=predictions,
        step=step,
        **defaults | fields,
    )


def with_days(launch, metric="rmse", days=120):
    """Add a daily table of honest normal forecasts for two days ahead, which warn above a probability of 30%."""
    rng, limits, tables = np.random.default_rng(0), standard(launch.standard, launch.unit), []
    calendar, results = pd.date_range("2021-06-01", periods=days), launch.results
    for station in [*results["station"].unique(), "all"]:
        truth = 105 + 25 * persistent(rng, days, 0.7)
        truth[rng.random(days) < 0.03] = np.nan
        for (model, feature_set), size in results.groupby(["model", "feature_set"])["val_rmse"].first().items():
            for ahead in (1, 2):
                spread = size * (0.8 + 0.2 * ahead)
                mda8 = np.nan_to_num(truth, nan=100) + spread * rng.standard_normal(days)
                probability = ndtr((mda8 - limits.limit_8h) / spread)
                table = {"station": station, "model": model, "feature_set": feature_set, "day": calendar}
                table |= {"origin": calendar - pd.Timedelta(hours=24 * ahead - 23), "days_ahead": ahead}
                table |= {
                    "observed": truth,
                    "mda8": mda8,
                    "lower": mda8 - 1.645 * spread,
                    "upper": mda8 + 1.645 * spread,
                }
                table |= {"probability": probability, "warning": pd.array(probability > 0.3, "boolean")}
                table |= {"observed_maximum": 1.3 * truth, "maximum": 1.3 * mda8}
                table |= {f"maximum_{end}": 1.3 * table[end] for end in ("lower", "upper")}
                tables.append(pd.DataFrame(table).assign(maximum_probability=ndtr((mda8 - 180 / 1.3) / spread)))
    launch.daily, launch.metric, launch.intervals = pd.concat(tables, ignore_index=True), metric, 0.9
    cells = launch.daily.groupby(["station", "model", "feature_set"])
    found = pd.DataFrame([daily_metrics(cells.get_group(tuple(cell)), limits) for cell in results.to_numpy()[:, :3]])
    validated = {f"val_{name}": results["val_rmse"] for name in found}
    launch.results = with_skill(results.assign(**found, **validated, warn_above=0.3), metric)
    return launch


def with_everything(launch):
    """Add daily values, trials, details and provenance, so that every chart applies."""
    with_days(launch)
    launch.results.loc[launch.results["model"] == "raw_forecast", "reads_chemistry"] = True
    launch.results = with_skill(launch.results, launch.metric)
    launch.results.loc[launch.results["feature_set"] == "weather", ["ablation_of", "without"]] = "lags", "forecasts"
    rng, trials = np.random.default_rng(0), []
    for cell in launch.results.query("feature_set != 'baseline'")[["station", "model", "feature_set"]].to_numpy():
        grid = [{"iterations": n, "bag_size": size} for n in (100, 200, 500) for size in (0.6, 0.8, 1.0)]
        free = [{"alpha": 10 ** rng.uniform(-3, 2), "layers": [(8,), None, (4, 2)][n % 3]} for n in range(9)]
        for params in grid if cell[1] == "forest" else free:
            value = 10 + 50 / params.get("iterations", 50) + np.log(params.get("alpha", 1)) ** 2 / 20 + rng.random() / 9
            trials.append([*cell, "ok", value, params])
        inputs = ["temperature", "no2", "<b>wind</b>"]
        growths, curve = dict(zip(inputs, rng.random(3), strict=True)), Dependence([0, 10, 20], [50, 60, 90])
        launch.explanations[tuple(cell)] = Explanation("rmse", 9, growths, {"weather": 2}, {"temperature": curve})
        launch.details[tuple(cell)] = {
            "importances": dict(zip(inputs, rng.random(3), strict=True)),
            "inputs": inputs,
            "selected": inputs[:2],
            "equation": "o3 = 3.1 + 2.2 temperature - 0.4 no2",
            "vif": dict(zip(inputs, 1 + rng.random(3), strict=True)),
            "ks_p": 0.02,
            "weights": {"ridge": 0.4, "forest": 0.6},
            "loss_curve": {"train": [3, 2, 1.5, 1.2], "validation": [3.2, 2.4, 2.1, 2.2]},
            "pca": {
                "kmo": 0.7,
                "bartlett_p": 1e-9,
                "eigenvalues": [1.7, 1.1, 0.2],
                "loadings": {name: list(rng.uniform(-1, 1, 2)) for name in inputs},
            },
        }
    launch.trials = pd.DataFrame(trials, columns=["station", "model", "feature_set", "status", "value", "params"])
    stations = launch.results["station"].unique()
    launch.set_aside = pd.DataFrame({"station": stations, "variable": "o3", "reason": "stuck", "count": 12})
    times = {"first": pd.Timestamp("2021-05-02"), "last": pd.Timestamp("2021-05-02 11:00")}
    launch.set_aside_periods = launch.set_aside.assign(**times, highest=500.0)
    launch.description, launch.command = "Tomorrow's hourly ozone.", "ozonelab run trial --data '<x>'"
    launch.method, launch.settings = {"Split": "the last 40 days", "Data": "3fa9c1"}, "name: trial\nseed: 1\n"
    return launch
