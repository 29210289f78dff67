"""Lets any scikit-learn regressor serve any task."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from ozonelab.errors import NotApplicable
from ozonelab.models.forecaster import Forecaster
from ozonelab.samples.samples import Samples
from ozonelab.samples.table import lead_columns, past_columns

_CELLS_AT_ONCE = 4_000_000
_LEADS_PER_ORIGIN, _FEW_ROWS = 12, 10_000
"""Neighbouring leads say nearly the same, so more of them only cost time, unless rows are few."""
_FADING_HOURS = 8


class Tabular(Forecaster):
    """With several leads, a linear model is fitted for each. Any other is fitted once, with the lead as an input, on
    at most `rows` random pairs of origin and lead, or on as many as there are origins if that is more."""

    def __init__(self, estimator: Any, rows: int = 40_000, seed: int = 0) -> None:
        self.estimator, self.rows, self.seed = estimator, rows, seed

    def fit(self, samples: Samples) -> Self:
        past, targets = self._learn_columns(samples)
        if self.by_lead_:
            self.fitted_ = clone(self.estimator).fit_leads(past, partial(self._own_by_lead, samples), targets)
        else:
            self.fitted_ = [clone(self.estimator).fit(*self._training_table(samples, past, targets))]
        self.converged_ = all(getattr(model, "converged_", True) for model in self.fitted_)
        return self

    def predict(self, samples: Samples) -> np.ndarray:
        if not self.by_lead_:
            forecasts = [np.ravel(self.fitted_[0].predict(table)) for table in self._tables(samples)]
            return np.concatenate(forecasts).reshape(samples.shape) + self._carried(samples)
        past, count = self._past(samples, samples.origins), len(samples.leads)
        shared, own = np.hsplit(np.array([model.coef_ for model in self.fitted_]), [past.shape[1]])
        by_lead = [
            np.einsum("olc,lc->ol", self._own_pairs(samples, origins).reshape(len(origins), count, own.shape[1]), own)
            for origins in self._pieces(samples)
        ]
        return (past @ shared.T + [model.intercept_ for model in self.fitted_] + np.concatenate(by_lead))[None]

    def fit_predict(self, training: Samples, samples: Samples, stages: Sequence[int] | None = None) -> np.ndarray:
        """Forecasts at each number of iterations (or the estimator's own) from one fit, which is not kept."""
        shortcut = hasattr(self.estimator, "fit_predict") and type(self.estimator).__module__.startswith("ozonelab.")
        if not stages and not shortcut:
            return super().fit_predict(training, samples)
        table, target = self._training_table(training, *self._learn_columns(training))
        queries = np.concatenate(list(self._tables(samples)))
        if shortcut:
            forecasts = self.estimator.fit_predict(table, target, queries, stages)
        else:
            forecasts = clone(self.estimator).fit(table, target).predict_staged(queries, stages)
        return forecasts.reshape(-1, *samples.shape) + self._carried(samples)

    def describe(self) -> dict[str, Any]:
        facts = self.reducer_.describe(self.candidates_) if self.reducer_ else {}
        if self.by_lead_:  # one lead's equation would pass for all of them
            return facts | {"method": "a model for each lead"}
        estimator = self.fitted_[0]
        if hasattr(estimator, "describe"):
            return estimator.describe(self.names_) | facts
        if hasattr(estimator, "feature_importances_"):
            return {
                "importances": dict(zip(self.names_, map(float, estimator.feature_importances_), strict=True))
            } | facts
        return facts

    def _learn_columns(self, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
        targets = samples.targets()[0]
        self.by_lead_ = len(samples.leads) > 1 and hasattr(self.estimator, "fit_leads")
        self.level_ = float(np.nanmean(samples.truth))
        past, names = past_columns(samples, samples.origins)
        select = samples.features.select
        count = len(names) - (0 if select and select.include_ozone else samples.features.ozone_lags)
        self.candidates_, self.reducer_ = names[:count], None
        if select and count:
            from ozonelab.models.tabular.selection import make_reducer

            valid = ~np.isnan(targets).all(axis=1)
            self.reducer_ = make_reducer(select.method, select.keep, select.min_loading, self.seed)
            self.reducer_.fit(past[valid, :count], np.nanmean(targets[valid], axis=1))
            past, names = self._reduce(past), [*self.reducer_.get_feature_names_out(names[:count]), *names[count:]]
        self.names_ = [*map(str, names), *self._own_columns(samples, samples.origins[:1], samples.leads[:1])]
        if self.names_ in ([], ["lead"]):
            raise NotApplicable("the feature set gives this model no input")
        return past, targets

    def _reduce(self, past: np.ndarray) -> np.ndarray:
        count = len(self.candidates_)
        return np.hstack([self.reducer_.transform(past[:, :count]), past[:, count:]]) if self.reducer_ else past

    def _past(self, samples: Samples, origins: np.ndarray) -> np.ndarray:
        return self._reduce(past_columns(samples, origins)[0])

    def _carried(self, samples: Samples) -> np.ndarray | float:
        """The newest ozone, fading with the lead. Left to learn that too, one model for all leads blurs the first."""
        if len(samples.leads) == 1 or not samples.features.ozone_lags:
            return 0.0
        hours = (samples.leads + samples.delay) * 24 / samples.clock.per_day
        return np.outer(samples.ozone[0, samples.origins] - self.level_, np.exp(-hours / _FADING_HOURS))

    def _own_columns(self, samples: Samples, origins: np.ndarray, leads: np.ndarray) -> dict[str, np.ndarray]:
        stacked = len(samples.leads) > 1 and not self.by_lead_
        return lead_columns(samples, origins, leads) | ({"lead": leads} if stacked else {})

    def _own(self, samples: Samples, origins: np.ndarray, leads: np.ndarray) -> np.ndarray:
        return np.array([*self._own_columns(samples, origins, leads).values()], float).reshape(-1, len(origins)).T

    def _own_by_lead(self, samples: Samples, positions: slice) -> np.ndarray:
        """Leads × columns × origins."""
        leads, count = samples.leads[positions], len(samples.origins)
        table = self._own(samples, np.tile(samples.origins, len(leads)), np.repeat(leads, count))
        return table.T.reshape(table.shape[1], len(leads), count).swapaxes(0, 1)

    def _training_table(self, samples: Samples, past: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pairs = np.flatnonzero(~np.isnan(targets))
        useful = max(_LEADS_PER_ORIGIN * len(targets), _FEW_ROWS)
        if len(pairs) > (limit := max(min(self.rows, useful), len(targets))):
            pairs = np.sort(np.random.default_rng(self.seed).choice(pairs, limit, replace=False))
        origin, lead = np.divmod(pairs, len(samples.leads))
        own = self._own(samples, samples.origins[origin], samples.leads[lead])
        return np.hstack([past[origin], own]), (targets - self._carried(samples)).ravel()[pairs]

    def _pieces(self, samples: Samples) -> list[np.ndarray]:
        """The origins, in pieces whose tables have a bounded size."""
        size = max(_CELLS_AT_ONCE // (len(samples.leads) * len(self.names_)), 1)
        return np.split(samples.origins, range(size, len(samples.origins), size))

    def _own_pairs(self, samples: Samples, origins: np.ndarray) -> np.ndarray:
        return self._own(samples, np.repeat(origins, len(samples.leads)), np.tile(samples.leads, len(origins)))

    def _tables(self, samples: Samples) -> Iterator[np.ndarray]:
        """Every pair of origin and lead."""
        for origins in self._pieces(samples):
            yield np.hstack(
                [np.repeat(self._past(samples, origins), len(samples.leads), axis=0), self._own_pairs(samples, origins)]
            )
