"""The values that the shipped models' parameters may take. It imports no model, so a file is checked at once."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

from ozonelab.errors import SpecError, unknown


class SettingError(SpecError, ValueError):
    """A model's setting is out of range. scikit-learn expects a ValueError."""


class Rule(NamedTuple):
    wanted: str
    allows: Callable[[Any], bool]
    choices: tuple[str, ...] = ()


def whole(least: int = 1, most: float = math.inf) -> Rule:
    limits = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
    return Rule(f"a whole number {limits}", lambda value: _is(value, Integral) and least <= value <= most)


def number(limits: str, inside: Callable[[float], bool]) -> Rule:
    return Rule(f"a number {limits}", lambda value: _is(value, Real) and math.isfinite(value) and inside(value))


def one_of(*choices: Any) -> Rule:
    return Rule(" or ".join(map(str, choices)), lambda value: value in choices, tuple(map(str, choices)))


def either(first: Rule, second: Rule) -> Rule:
    return Rule(f"{first.wanted}, or {second.wanted}", lambda value: first.allows(value) or second.allows(value))


def optional(rule: Rule) -> Rule:
    return rule._replace(allows=lambda value: value is None or rule.allows(value))


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


_COUNT = whole()
_POSITIVE = number("above 0", lambda value: value > 0)
_NOT_NEGATIVE = number("of at least 0", lambda value: value >= 0)
_SHARE = number("above 0 and at most 1", lambda value: 0 < value <= 1)
_FLAG = Rule("true or false", lambda value: isinstance(value, bool))
_COUNTS = Rule(
    "a list of them", lambda value: isinstance(value, list | tuple) and bool(value) and all(map(_COUNT.allows, value))
)

# A name means the same in every model that has it, unless `Class.name` says otherwise.
RULES: dict[str, Rule] = {
    **dict.fromkeys(["trees", "iterations", "min_leaf", "epochs", "networks", "batch_size", "steps"], _COUNT),
    **dict.fromkeys(["components", "centres", "inducing", "degree", "order", "basis", "lags", "days"], _COUNT),
    **dict.fromkeys(["kernel", "filters", "units", "analogs"], _COUNT),
    **dict.fromkeys(["max_depth", "inputs_per_split", "hidden", "max_rows", "patience"], optional(_COUNT)),
    **dict.fromkeys(["leaves", "bins"], whole(2, 131_072)),
    **dict.fromkeys(["p", "q"], whole(0, 60)),
    **dict.fromkeys(["seed", "neighbours"], whole(0)),
    **dict.fromkeys(["learning_rate", "C"], _POSITIVE),
    **dict.fromkeys(["gamma", "length", "spread"], optional(_POSITIVE)),
    **dict.fromkeys(["alpha", "noise", "epsilon", "sigma0", "ozone_weight"], _NOT_NEGATIVE),
    **dict.fromkeys(["bag_size", "feature_share", "row_share"], _SHARE),
    **dict.fromkeys(["optimise", "random_cuts", "one_cycle"], _FLAG),
    "d": whole(0, 2),
    "nu": one_of(0.5, 1.5, 2.5),
    "coef0": number("that is finite", lambda _: True),
    "dropout": number("of at least 0 and below 1", lambda value: 0 <= value < 1),
    "stride": either(_COUNT, one_of("kernel")),
    "activation": one_of("relu", "tanh"),
    "LightGBM.loss": one_of("l2", "l1", "huber"),
    "family": one_of("mlp", "cnn_pool", "lstm", "cnn", "lstm_cnn", "cnn_lstm"),
    "context": whole(16, 8192),
    "FeedForward.hidden": either(_COUNT, _COUNTS),
    "GaussianProcess.kernel": one_of("rbf", "dot", "matern"),
    "SVR.kernel": one_of("linear", "poly", "rbf", "sigmoid"),
    "PooledLightGBM.max_rows": _COUNT,
    "PooledRidge.max_rows": _COUNT,
}


def require(name: str, value: Any, rule: Rule) -> None:
    if rule.allows(value):
        return
    if rule.choices and isinstance(value, str):
        raise SettingError(unknown(name, value, rule.choices))
    raise SettingError(f"{name} must be {rule.wanted}, not {value!r}.")


def check(class_name: str, params: Mapping[str, Any]) -> None:
    """A parameter without a rule passes."""
    for name, value in params.items():
        if rule := RULES.get(f"{class_name}.{name}") or RULES.get(name):
            require(name, value, rule)


def check_estimator(estimator: Any) -> None:
    check(type(estimator).__name__, estimator.get_params(deep=False))
