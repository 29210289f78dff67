import math

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from ozonelab.evaluation.metrics import METRICS, j2, scores, skill


@pytest.mark.parametrize("seed", range(6))
def test_scores_match_libraries_and_loops(seed):
    rng = np.random.default_rng(seed)
    observed = rng.gamma(3, 20, (20, 6))
    predicted = observed + rng.normal(3, 5 * 3**seed, observed.shape)
    observed[rng.random(observed.shape) < 0.2] = np.nan
    o, p = observed[~np.isnan(observed)], predicted[~np.isnan(observed)]
    missed, spread = sum(abs(p - o)), 2 * sum(abs(o - o.mean()))
    assert scores(observed, predicted, predicted - 9, predicted + 7) == pytest.approx(
        {
            "n": len(o),
            "rmse": sk.root_mean_squared_error(o, p),
            "mse": sk.mean_squared_error(o, p),
            "mae": sk.mean_absolute_error(o, p),
            "mape": sk.mean_absolute_percentage_error(o, p),
            "r2": sk.r2_score(o, p),
            "r": stats.pearsonr(o, p).statistic,
            "bias": p.mean() - o.mean(),
            "nmb": p.sum() / o.sum() - 1,
            "nmge": missed / o.sum(),
            "fac2": np.mean([a / 2 <= b <= 2 * a for a, b in zip(o, p, strict=True)]),
            "ia": 1 - sum((p - o) ** 2) / sum((abs(p - o.mean()) + abs(o - o.mean())) ** 2),
            "ia_refined": 1 - missed / spread if missed <= spread else spread / missed - 1,
            "pep": 100 * (1 - max(p) / max(o)),
            "coverage": np.mean([b - 9 <= a <= b + 7 for a, b in zip(o, p, strict=True)]),
            "width": 16,
        }
    )


@pytest.mark.parametrize(
    ("observed", "predicted", "undefined"),
    [
        ([], [], set(METRICS)),
        ([np.nan], [1], set(METRICS)),
        ([1, 2], [1, np.inf], set(METRICS)),
        ([0.1] * 7, range(7), {"r2", "r", "ia", "ia_refined"}),
        (range(1, 8), [0.1] * 7, {"r"}),
        ([0, 0], [0, 0], {"r2", "r", "ia", "ia_refined", "nmb", "nmge", "fac2", "pep"}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_undefined_scores_are_nan(observed, predicted, undefined):
    assert {name for name, value in scores(observed, predicted).items() if not math.isfinite(value)} == undefined


def test_skill_and_j2():
    assert (skill(6, 8), j2(6, 3)) == (0.25, 4)
    assert np.isnan([skill(1, 0), skill(1, np.nan), j2(1, 0)]).all()
