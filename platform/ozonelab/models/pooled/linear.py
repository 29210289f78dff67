"""Ridge regression in two steps: on what was measured, and then on the forecasts, where there are any."""

import numpy as np
from sklearn.linear_model import Ridge

_PENALTIES = {"recent": 0.5, "slow": 10, "inputs": 3, "same_hour": 0.5, "timing": 1, "carried": 0.05}
_PENALTIES |= {"days": 0.5, "tendencies": 3, "ahead": 0.6, "chemistry": 0.2}
"""By kind of feature. Slow ones get the most, because they tell the date and little else."""
_FIRST_STEP_PENALTY = 0.02
_USUAL_DAYS = 300
"""The penalties are for so many days of training. They grow with fewer, and shrink with more."""
_LARGEST_SCORE = 5
_FEWEST_ROWS = 10


class ScaledRidge:
    """Ridge regression on standardised features, each with its own penalty."""

    def __init__(self, features: np.ndarray, target: np.ndarray, weights: np.ndarray, penalties: np.ndarray) -> None:
        self.mean, self.spread = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float) + 0.01
        shrinkage = (penalties**-0.5).astype("f4")
        ridge = Ridge(alpha=1, copy_X=False).fit(self._scores(features) * shrinkage, target, weights / weights.sum())
        self.slopes, self.intercept = (ridge.coef_ * shrinkage).astype(float), float(ridge.intercept_)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self._scores(features) @ self.slopes + self.intercept

    def _scores(self, features: np.ndarray) -> np.ndarray:
        scores = (features - self.mean.astype("f4")) / self.spread.astype("f4")
        return scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE, out=scores)


class TwoStepRidge:
    """The first step learns from every row. The second corrects it, and learns from the rows that had forecasts.

    So a short archive need only teach what the forecasts add, and a missing issue leaves the first step's forecast.
    Features come by kind, each as rows × features.
    """

    def __init__(self, kinds: dict[str, np.ndarray], target: np.ndarray, weights: np.ndarray, days: np.ndarray) -> None:
        """`days` gives each row's day, since the rows of one day say much the same."""
        measured, forecasts, issued = _by_step(kinds)
        self.first = ScaledRidge(_joined(measured), target, weights, _penalties(measured, days))
        self.second = None
        if issued.sum() >= _FEWEST_ROWS:
            first = self.first.predict(_joined(measured))
            features = np.column_stack([_joined(forecasts), first])[issued].astype("f4")
            penalties = np.append(_penalties(forecasts, days[issued]), _FIRST_STEP_PENALTY)
            self.second = ScaledRidge(features, (target - first)[issued], weights[issued], penalties)

    def predict(self, kinds: dict[str, np.ndarray]) -> np.ndarray:
        measured, forecasts, issued = _by_step(kinds)
        first = self.first.predict(_joined(measured))
        if self.second is None:
            return first
        return first + np.where(issued, self.second.predict(np.column_stack([_joined(forecasts), first])), 0)


def _by_step(kinds: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray], np.ndarray]:
    """The features of each step, and whether each row had a forecast."""
    measured = dict(kinds)
    forecasts = {kind: measured.pop(kind) for kind in ("ahead", "chemistry")}
    issued = measured.pop("issued")[:, :1].sum(axis=1) > 0
    return measured, forecasts, issued


def _joined(kinds: dict[str, np.ndarray]) -> np.ndarray:
    return np.hstack([*kinds.values()], dtype="f4")


def _penalties(kinds: dict[str, np.ndarray], days: np.ndarray) -> np.ndarray:
    by_feature = np.repeat([_PENALTIES[kind] for kind in kinds], [one.shape[1] for one in kinds.values()])
    return by_feature * np.sqrt(_USUAL_DAYS / len(np.unique(days)))
