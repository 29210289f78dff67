"""Lets any scikit-learn regressor serve any task."""

from collections.abc import Sequence
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from ozonelab.errors import NotApplicable
from ozonelab.models.forecast import Forecast
from ozonelab.models.forecaster import Forecaster
from ozonelab.models.multistep.shortcuts import FitsLeadsTogether, PredictsWhileFitting
from ozonelab.models.multistep.strategies import LeadAsInput, MultiStep, PerLead, Predict, Recursive
from ozonelab.models.multistep.table import InputTable
from ozonelab.models.parameters import check_estimator
from ozonelab.models.transforms import Anomaly, Fade
from ozonelab.samples.rolling import RollingSamples
from ozonelab.samples.samples import Samples
from ozonelab.spec.methods import Strategy

_STRATEGIES: dict[str, type[MultiStep]] = {
    Strategy.LEAD_INPUT: LeadAsInput,
    Strategy.PER_LEAD: PerLead,
    Strategy.RECURSIVE: Recursive,
}


@runtime_checkable
class Describes(Protocol):
    def describe(self, names: list[str]) -> dict[str, Any]:
        """Facts about a regressor's fit, for MLflow and the report, given the names of its inputs."""


class Tabular(Forecaster):
    """A regressor, a multi-step strategy and, with `fade` or `anomaly`, that target transform. Given several stations,
    it fits their rows as one table. `rows` bounds the table of a model that serves all leads."""

    anomaly = False  # for stored models that are older than it

    def __init__(
        self,
        estimator: Any,
        rows: int = 40_000,
        seed: int = 0,
        strategy: str = Strategy.LEAD_INPUT,
        fade: bool = True,
        column_names: bool = False,
        anomaly: bool = False,
    ) -> None:
        self.estimator, self.rows, self.seed = estimator, rows, seed
        self.strategy, self.fade, self.column_names, self.anomaly = strategy, fade, column_names, anomaly

    def fit(self, samples: Samples) -> Self:
        training = self._prepare(samples)
        self.method_.fit(self.estimator, *training)
        self.converged_ = all(getattr(model, "converged_", True) for model in self.method_.models)
        return self

    def predict(self, samples: Samples) -> np.ndarray:
        return self._forecast(samples, lambda model, table: np.ravel(model.predict(table)))

    def fit_predict(self, training: Samples, samples: Samples) -> np.ndarray:
        if self._one_table(training) and isinstance(self.estimator, PredictsWhileFitting):
            return self._at_once(training, samples, None)[0]
        return self.fit(training).predict(samples)

    def fit_predict_variants(
        self, variants: Sequence[Self], training: Samples, samples: Samples
    ) -> Sequence[np.ndarray | Forecast]:
        by_lead = self.strategy == Strategy.PER_LEAD and not self._one_table(training)
        if not (by_lead and isinstance(self.estimator, FitsLeadsTogether)):
            return super().fit_predict_variants(variants, training, samples)
        prepared, method = self._prepare(training), self.method_
        assert isinstance(method, PerLead)
        values = method.fit_forecast_variants([one.estimator for one in variants], *prepared, _stations(samples))
        return [self._to_ozone(one, samples) for one in values]

    def forecast_refits(self, rolling: RollingSamples) -> np.ndarray:
        from ozonelab.models.multistep.updated import UpdatedRidge  # it loads numba

        check_estimator(self.estimator)
        self._prepare(rolling.training)
        return UpdatedRidge(self.method_.table, rolling, self.estimator.alpha).forecast()[None]

    def fit_predict_stages(self, training: Samples, samples: Samples, stages: Sequence[int]) -> list[np.ndarray]:
        """The forecasts at each number of iterations, from one fit, which is not kept."""
        if self._one_table(training):
            return self._at_once(training, samples, stages)
        self.fit(training)
        return [
            self._forecast(samples, lambda model, table, stage=stage: model.predict_staged(table, [stage])[0])  # type: ignore[misc]
            for stage in stages
        ]

    def describe(self) -> dict[str, Any]:
        models, names = self.method_.models, self.method_.table.names
        facts: dict[str, Any] = {}
        if isinstance(self.method_, PerLead):  # one lead's equation would pass for all of them
            facts = {"method": "a model for each lead", "converged": self.converged_}
        elif isinstance(models[0], Describes):
            facts = models[0].describe(names)
        if "importances" not in facts and hasattr(models[0], "feature_importances_"):
            shares = np.mean([model.feature_importances_ for model in models], axis=0)
            facts["importances"] = dict(zip(names, shares.tolist(), strict=True))
        if self.several_leads_:
            facts["strategy"] = str(self.strategy)
        if self.fade_:
            facts["transform"] = "anomaly" if self.anomaly else "fade"
        return facts | self.method_.table.describe()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_from_format_1(state) if "by_lead_" in state else state)

    def _one_table(self, samples: Samples) -> bool:
        return len(samples.leads) == 1 or self.strategy == Strategy.LEAD_INPUT

    def _prepare(self, samples: Samples) -> tuple[list[Samples], list[np.ndarray]]:
        """Learn the columns and the transform. Returns each station's samples, and the targets to learn."""
        stations, targets = _stations(samples), samples.targets()
        if np.isnan(targets).all():
            raise NotApplicable("no valid ozone at the task's leads in the training period")
        self.several_leads_ = len(samples.leads) > 1
        self.fade_: Fade | Anomaly | None = None
        if self.several_leads_ and samples.features.ozone_lags:
            if self.anomaly:
                self.fade_ = Anomaly.of(samples)
            elif self.fade:
                self.fade_ = Fade(float(np.nanmean(samples.truth)))
        table = InputTable(self.several_leads_ and self._one_table(samples), self.column_names)
        method = LeadAsInput if self._one_table(samples) else _STRATEGIES[self.strategy]
        self.method_ = method(table.fit(stations, self.seed), self.rows, self.seed)
        return stations, list(self.fade_.apply(targets, samples) if self.fade_ else targets)

    def _forecast(self, samples: Samples, predict: Predict) -> np.ndarray:
        return self._to_ozone(np.array([self.method_.forecast(one, predict) for one in _stations(samples)]), samples)

    def _at_once(self, training: Samples, samples: Samples, stages: Sequence[int] | None) -> list[np.ndarray]:
        prepared, method = self._prepare(training), self.method_
        assert isinstance(method, LeadAsInput)
        queries = [table for one in _stations(samples) for table in method.query_tables(one)]
        if isinstance(self.estimator, PredictsWhileFitting):
            values = self.estimator.fit_predict(*method.training_table(*prepared), np.concatenate(queries), stages)
        else:
            method.fit(self.estimator, *prepared)
            values = np.hstack([method.models[0].predict_staged(table, stages) for table in queries])
        return [self._to_ozone(one, samples) for one in values.reshape(-1, *samples.shape)]

    def _to_ozone(self, values: np.ndarray, samples: Samples) -> np.ndarray:
        return self.fade_.invert(values, samples) if self.fade_ else values


def _stations(samples: Samples) -> list[Samples]:
    count = samples.shape[0]
    return [samples] if count == 1 else [samples.station(one) for one in range(count)]


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """The state of a model that was stored when the strategies were part of this class."""
    per_lead, with_lead = old["by_lead_"], old["names_"][-1] == "lead"
    table = InputTable(with_lead)
    table.names, table.candidates, table.reducer = old["names_"], old["candidates_"], old["reducer_"]
    method = (PerLead if per_lead else LeadAsInput)(table, old["rows"], old["seed"])
    method.models = old["fitted_"]
    if isinstance(method, PerLead):
        method.learned = np.arange(len(method.models))
    return {name: old[name] for name in ("estimator", "rows", "seed", "converged_")} | {
        "strategy": Strategy.PER_LEAD.value if per_lead else Strategy.LEAD_INPUT.value,
        "fade": not per_lead,
        "column_names": False,
        "method_": method,
        "several_leads_": per_lead or with_lead,
        "fade_": Fade(old["level_"]) if with_lead else None,
    }
