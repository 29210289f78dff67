"""Every model, by name. Listing them imports none."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ozonelab.errors import SpecError, unknown
from ozonelab.models.definition import Model
from ozonelab.spec.methods import Strategy


def _model(
    path: str, summary: str, space: dict[str, Any] | None = None, params: dict[str, Any] | None = None, **traits: Any
) -> Model:
    return Model(f"ozonelab.models.{path}", summary, params or {}, space or {}, **traits)


def _log(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


def _span(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high}


def _series(
    path: str, summary: str, space: dict[str, Any] | None = None, params: dict[str, Any] | None = None, **traits: Any
) -> Model:
    defaults = {"tabular": False, "reads_ozone": True, "reads_gaps": True, "history_days": 7}
    return _model(path, summary, space, params, **defaults | traits)


def _deep(family: str, summary: str, space: dict[str, Any], **params: Any) -> Model:
    params = {"family": family} | params
    return _model(
        "deep.window:WindowNetwork", summary, space, params, tabular=False, prunable=True, gpu=True, memory_gb=1
    )


def _gp(kernel: str, summary: str, /, **space: Any) -> Model:
    return _model(
        "tabular.gaussian_process:GaussianProcess",
        summary,
        {"noise": _log(0.005, 1.0)} | space,
        {"kernel": kernel, "noise": 0.1},
        memory_gb=1,
    )


def _svr(summary: str, params: dict[str, Any], **space: Any) -> Model:
    space = {"C": _log(0.1, 10.0), "epsilon": _log(0.02, 0.3)} | space
    return _model("tabular.svr:SVR", summary, space, {"C": 1.0, "epsilon": 0.1} | params, rows=10_000)


_BAG = {"iterations": [10, 20, 30, 40, 50], "bag_size": [0.6, 0.7, 0.8, 0.9, 1.0]}
_LEAF = {"min_leaf": [1, 2, 3, 5, 8, 12, 20, 30, 50, 80]}
_LEAVES = {"learning_rate": _log(0.03, 0.2), "leaves": _log(4, 63), "min_leaf": _log(5, 60)}
_BOOSTED = {"trees": 100, "learning_rate": 0.1, "leaves": 31, "min_leaf": 20}
_PENALTY = {"alpha": _log(0.3, 30.0)}
_CONVOLUTION = {"kernel": [2, 4, 8, 16, 24], "stride": [1, "kernel"], "filters": [32, 64, 100]}
_UNITS = {"units": [16, 32, 48, 64]}


def bagged(model: Model) -> Model:
    summary = f"Bagged: {model.summary}"
    if model.parts:
        raise SpecError("a blend cannot be bagged, as its weights are learned afterwards. Bag its parts.")
    if model.pretrained and not model.learns:
        raise SpecError("a pretrained model learns nothing from the rows, so bagging would leave it as it is.")
    if model.tabular:
        path = "ozonelab.models.ensemble.bagging:Bagged"
    else:
        path = "ozonelab.models.ensemble.resampled:BaggedForecaster"
    return replace(
        model,
        path=path,
        summary=summary,
        space=_BAG,
        params={"iterations": 10},
        inner=model,
        with_leads={},
        from_past={},
        staged=model.tabular,
        prunable=False,
        updates=False,
        quick=False,
        quantiles=False,
        sources={},
        files={},
    )


def hourly(model: Model, summary: str = "", space: dict[str, Any] | None = None, **params: Any) -> Model:
    if not model.tabular:
        raise SpecError("only a tabular model can be fitted to each hour's own series.")
    space = {"lags": _span(1, 7)} | (model.space if space is None else space)
    return _series("series.own_hour:OwnHour", summary, space, {"lags": 2} | params, inner=model)


_NAIVE: dict[str, Any] = {"learns": False, "quick": True}
_SUMMED: dict[str, Any] = {"quick": True, "updates": True}
BASELINES = {
    "persistence": _series("baselines:Persistence", "Baseline: the newest known value", history_days=0, **_NAIVE),
    "yesterday": _series(
        "baselines:SameHour", "Baseline: the newest value at the same clock time", history_days=1, **_NAIVE
    ),
    "recent_mean": _series(
        "baselines:SameHour", "Baseline: the mean of the last 7 such values", params={"days": 7}, **_NAIVE
    ),
    "climatology": _model(
        "baselines:Climatology",
        "Baseline: the training mean by month and hour",
        tabular=False,
        reads_gaps=True,
        **_SUMMED,
    ),
}

CHEMISTRY_BASELINES = {
    "raw_forecast": _model(
        "chemistry:RawForecast", "Baseline: the chemistry model's ozone, as issued", tabular=False, reads_gaps=True
    ),
    "kalman": _series(
        "chemistry:Kalman",
        "Baseline: that forecast less its recent error, tracked by a Kalman filter",
        learns=False,
        history_days=30,
    ),
    "analog": _series(
        "chemistry:Analog",
        "Baseline: what was measured after the most similar past forecasts",
        learns=False,
        history_days=90,
    ),
}

_TABULAR = {
    "rtree": _model("tabular.trees:RTree", "Unpruned tree on random inputs", _LEAF, {"min_leaf": 1}),
    "reptree": _model("tabular.trees:REPTree", "Tree pruned on held-out rows", _LEAF, {"min_leaf": 2}),
    "rf": _model(
        "tabular.trees:Forest",
        "Random forest",
        _LEAF | {"max_depth": [7, 12, 20, 64], "inputs_per_split": [2, 3, 4, 6, 9]},
        {"trees": 100},
    ),
    "mlp": _model("tabular.mlp:MLP", "One sigmoid layer", {"hidden": _span(2, 16)}),
    "bagged_rtree": _model("tabular.trees:BaggedRTree", "Bag of unpruned trees", _BAG, staged=True),
    "bagged_reptree": _model("tabular.trees:BaggedREPTree", "Bag of pruned trees", _BAG, staged=True),
    "bagged_rf": _model(
        "tabular.trees:BaggedForest", "Bag of random forests", _BAG, {"trees": 100}, staged=True, memory_gb=1
    ),
    "bagged_mlp": _model("tabular.mlp:BaggedMLP", "Bag of one-layer networks", _BAG, staged=True),
    "linear": _model(
        "tabular.linear:Linear",
        "Least squares, with its equation and diagnostics",
        strategy=Strategy.PER_LEAD,
        **_SUMMED,
    ),
    "ridge": _model(
        "tabular.linear:Ridge",
        "Ridge regression",
        {"alpha": _log(0.01, 30000.0)},
        {"alpha": 1.0},
        strategy=Strategy.PER_LEAD,
        **_SUMMED,
    ),
    "lasso": _model("tabular.linear:Lasso", "Lasso regression", {"alpha": _log(0.001, 3.0)}, {"alpha": 0.1}),
    "pls": _model("tabular.linear:PLS", "Partial least squares", {"components": _span(1, 10)}),
    "gp": _gp(
        "rbf",
        "Gaussian process with a tuned kernel",
        kernel=["rbf", "dot", "matern"],
        length=_log(1.0, 30.0),
        nu=[0.5, 1.5, 2.5],
    ),
    "gp_exponential": _gp("rbf", "Gaussian process, squared exponential kernel", length=_log(1.0, 30.0)),
    "gp_dot": _gp("dot", "Gaussian process, dot-product kernel"),
    "gp_matern": _gp("matern", "Gaussian process, Matérn kernel", length=_log(1.0, 30.0), nu=[0.5, 1.5, 2.5]),
    "svr": _svr(
        "Support vectors with a tuned kernel",
        {"kernel": "rbf", "gamma": 0.05, "coef0": 0.5},
        kernel=["linear", "poly", "rbf", "sigmoid"],
        gamma=_log(0.002, 0.3),
    ),
    "svr_linear": _svr("Support vectors, linear", {"kernel": "linear"}),
    "svr_poly": _svr(
        "Support vectors, polynomial kernel", {"kernel": "poly", "coef0": 1.0}, degree=[2, 3], gamma=_log(0.01, 0.2)
    ),
    "svr_rbf": _svr("Support vectors, radial kernel", {"kernel": "rbf"}, gamma=_log(0.005, 0.5)),
    "svr_sigmoid": _svr(
        "Support vectors, sigmoid kernel", {"kernel": "sigmoid", "gamma": 0.002}, gamma=_log(0.0005, 0.005)
    ),
    "network": _model(
        "tabular.networks:FeedForward",
        "ReLU layers of tuned depth",
        {"hidden": [[10, 5], [20, 10], [10, 5, 2], [16, 8, 4]]} | _PENALTY,
        {"hidden": [10, 5], "alpha": 3.0},
    ),
    "mlp_2": _model(
        "tabular.networks:FeedForward",
        "Two ReLU layers",
        {"hidden": [[10, 5], [20, 10], [32, 16]]} | _PENALTY,
        {"hidden": [10, 5]},
    ),
    "mlp_3": _model(
        "tabular.networks:FeedForward",
        "Three ReLU layers",
        {"hidden": [[10, 5, 2], [16, 8, 4], [32, 16, 8]]} | _PENALTY,
        {"hidden": [10, 5, 2]},
    ),
    "tanh_network": _model(
        "tabular.networks:FeedForward",
        "One tanh layer",
        {"hidden": _span(2, 10)} | _PENALTY,
        {"activation": "tanh", "hidden": 5},
    ),
    "rbf_network": _model(
        "tabular.rbf:RBFNetwork", "Radial basis network", {"spread": _span(0.3, 3.0), "centres": [10, 25, 50]}
    ),
    "bagging": _model(
        "tabular.trees:BaggedRTree",
        "Bag of trees that see all inputs",
        _LEAF,
        {"inputs_per_split": 10_000, "iterations": 10, "min_leaf": 1},
    ),
    "gradient_boosting": _model(
        "tabular.boosted_trees:GradientBoosting",
        "Gradient boosting",
        {"learning_rate": _log(0.05, 0.3), "max_depth": _span(2, 4)},
        {"learning_rate": 0.1, "max_depth": 3, "feature_share": 0.4},
    ),
    "adaboost": _model(
        "tabular.boosted_trees:AdaBoost",
        "AdaBoost.R2",
        {"max_depth": _span(3, 7), "learning_rate": _log(0.05, 1.0)},
        {"trees": 20, "max_depth": 3, "learning_rate": 1.0},
    ),
    "hist_boosting": _model("tabular.boosting:HistBoosting", "Histogram gradient boosting", _LEAVES, _BOOSTED),
    # With several leads each origin stands in many rows, so coarse, random cuts lose nothing and halve the time.
    "lightgbm": _model(
        "tabular.boosting:LightGBM",
        "LightGBM",
        _LEAVES,
        _BOOSTED,
        with_leads={"bins": 63, "random_cuts": True},
        from_past={"trees": 50, "leaves": 15, "min_leaf": 50},
        rows=150_000,
        memory_gb=1,
    ),
}

_SERIES = {
    "far": _series(
        "series.day_curves:FAR",
        "Functional autoregression of daily curves",
        {"order": _span(1, 3), "components": _span(4, 16), "basis": _span(8, 20)},
        {"order": 1, "components": 12, "basis": 14},
    ),
    "var": _series(
        "series.day_curves:VAR",
        "Vector autoregression of the day's hours",
        {"order": _span(1, 10)},
        {"order": 1},
        history_days=10,
    ),
    "arima": _series(
        "series.arima:ARIMA",
        "ARIMA on each hour's own series",
        {"p": _span(1, 7), "d": [0, 1], "q": [0, 1]},
        {"p": 5, "d": 0, "q": 0},
        history_days=30,
    ),
    "nnar": hourly(
        _model("tabular.mlp:MLP", "", params={"networks": 20}),
        "20 small networks on each hour's own series",
        {"hidden": _span(1, 3)},
        lags=1,
        hidden=1,
    ),
    "hourly_svr": hourly(
        _model("tabular.svr:SVR", ""),
        "Support vectors on each hour's own series",
        {"C": _log(0.03, 3.0), "gamma": _log(0.01, 1.0)},
        C=1.0,
        gamma=0.5,
        epsilon=0.1,
    ),
    "hourly_rf": hourly(
        _TABULAR["rf"],
        "Random forest on each hour's own series",
        {"min_leaf": [5, 10, 20, 40, 80]},
        lags=4,
        inputs_per_split=2,
        min_leaf=5,
    ),
}

_DEEP = {
    "window_mlp": _deep("mlp", "One linear layer over the window", {"units": [25, 50, 100, 200]}, units=100),
    "window_cnn": _deep(
        "cnn_pool", "Narrow convolution and max-pooling", {"filters": [16, 32, 64, 100]}, kernel=2, stride=1
    ),
    "lstm": _deep("lstm", "LSTM and a ReLU layer", _UNITS),
    "cnn": _deep("cnn", "Convolution with any kernel and stride", _CONVOLUTION, kernel=4, stride="kernel", filters=100),
    "lstm_cnn": _deep(
        "lstm_cnn", "LSTM, then a convolution", _CONVOLUTION | _UNITS, kernel=4, stride="kernel", filters=100, units=32
    ),
    "cnn_lstm": _deep(
        "cnn_lstm",
        "Convolution, then an LSTM",
        _CONVOLUTION | _UNITS,
        kernel=24,
        stride="kernel",
        filters=100,
        units=32,
    ),
}

_NETWORK_WIDE: dict[str, Any] = {"pooled": True, "memory_gb": 2.5, "history_days": 40}
_POOLED = {
    "pooled_mlp": _series(
        "pooled.mlp:PooledMLP",
        "Networks trained on all stations",
        {"steps": [500, 800, 1400], "noise": [0.5, 1.0, 1.5]},
        gpu=True,
        **_NETWORK_WIDE,
    ),
    "pooled_lightgbm": _series(
        "pooled.lightgbm:PooledLightGBM",
        "LightGBM trained on all stations",
        {"trees": [100, 150, 300], "leaves": [31, 63]},
        **_NETWORK_WIDE,
    ),
    "pooled_ridge": _series("pooled.ridge:PooledRidge", "Ridge regression trained on all stations", **_NETWORK_WIDE),
}
# It forecasts no hours, so it serves only as a part.
_DAILY_PART = {"pooled_daily": _series("pooled.daily:PooledDaily", "Each day's MDA8 and maximum", **_NETWORK_WIDE)}
_BLEND = _series(
    "ensemble.blend:Blend",
    "The pooled models, weighted on validation data",
    parts=_POOLED | _DAILY_PART,
    gpu=True,
    **_NETWORK_WIDE,
)

_ZERO_SHOT: dict[str, Any] = {"learns": False, "pretrained": True, "quantiles": True, "gpu": True, "history_days": 30}
_PRETRAINED = {
    "chronos2": _series(
        "pretrained.chronos:Chronos2",
        "Pretrained Chronos-2, with inputs and neighbours (extra `pretrained`)",
        params={"context": 720, "neighbours": 3},
        weights="amazon/chronos-2",
        pooled=True,
        memory_gb=2.5,
        **_ZERO_SHOT,
    ),
    "chronos_bolt": _series(
        "pretrained.chronos:ChronosBolt",
        "Pretrained Chronos-Bolt, on ozone alone (extra `pretrained`)",
        params={"context": 720},
        weights="amazon/chronos-bolt-small",
        memory_gb=1.5,
        **_ZERO_SHOT,
    ),
}

MODELS = BASELINES | CHEMISTRY_BASELINES | _TABULAR | _SERIES | _DEEP | _POOLED | {"blend": _BLEND} | _PRETRAINED


COUNTERPARTS = {
    "sklearn.linear_model:LinearRegression": "linear",
    "sklearn.linear_model:Ridge": "ridge",
    "sklearn.linear_model:RidgeCV": "ridge",
    "ozonelab.models.tabular.linear:LeastSquares": "linear",
    "sklearn.svm:SVR": "svr",
    "sklearn.svm:LinearSVR": "svr",
    "lightgbm:LGBMRegressor": "lightgbm",
}
"""Other libraries' estimators, which get the multi-step strategy and the rows of ours of the same kind."""


def find(name: str, files: Sequence[str] = ()) -> Model:
    """A registered model, `bagged_` or `hourly_` before one, or a user's own."""
    if "." in name or ":" in name:
        from ozonelab.models.own import own_model

        return own_model(name, files)
    if files:
        raise SpecError("files are for your own models. A registered one reads none.")
    name = name.lower()
    prefix, _, rest = name.partition("_")
    if name not in MODELS and rest in MODELS and prefix in ("bagged", "hourly"):
        return bagged(MODELS[rest]) if prefix == "bagged" else hourly(MODELS[rest])
    if name not in MODELS:
        raise SpecError(unknown("model", name, MODELS) + " `ozonelab list` describes them all.")
    return MODELS[name]


def make_model(name: str, **params: Any) -> Any:
    """A model as a scikit-learn estimator. A tabular one fits rows, and any other fits `Samples`."""
    model = find(name)
    seed = params.pop("seed", None)
    return model.build(params, seed)
