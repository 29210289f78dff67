import numpy as np
import pandas as pd
import pytest
import scikit_posthocs
from evaluation.launches import persistent
from scipy import fft, stats
from statsmodels.stats import diagnostic, multitest
from statsmodels.tsa import stattools

from ozonelab.evaluation import residuals
from ozonelab.evaluation.losses import DailyLosses
from ozonelab.evaluation.significance import TESTS, diebold_mariano, friedman, holm, paired_t, wilcoxon


@pytest.mark.parametrize(
    ("horizon", "bartlett", "expected"),
    [(1, False, (-2.4905, 0.05513)), (2, False, (-1.8226, 0.128)), (2, True, (-1.9194, 0.113))],
)
def test_textbook_diebold_mariano(horizon, bartlett, expected):
    differences = np.arange(6) ** 2 - np.array([0, 2, 3, 3, 5, 6]) ** 2
    assert diebold_mariano(differences, horizon, bartlett) == pytest.approx(expected, abs=1e-4, rel=3e-3)


def test_default_variance_is_that_of_the_slowest_cosines():
    values = np.random.default_rng(0).normal(0.1, 1, 365)
    statistic = values.mean() / np.sqrt(np.mean(fft.dct(values, norm="ortho")[1:21] ** 2) / 365)
    assert diebold_mariano(values) == pytest.approx((statistic, 2 * stats.t.sf(abs(statistic), 20)))


def hourly_errors(rng, runs, days, hourly, daily):
    """Errors that persist from hour to hour, on top of a level that persists from day to day."""
    level = persistent(rng, (runs, days), daily)[..., None] if daily else 0
    return level + persistent(rng, (runs, days * 24), hourly).reshape(runs, days, 24)


@pytest.mark.parametrize("days", [7, 30, 365])
@pytest.mark.parametrize(("hourly", "daily"), [(0.8, 0), (0.97, 0), (0.8, 0.5), (0.8, 0.75)])
def test_default_test_holds_its_level(days, hourly, daily):
    rng = np.random.default_rng(days)
    shared, first, second = (hourly_errors(rng, 800 if days > 99 else 3000, days, hourly, daily) for _ in range(3))
    differences = ((shared + first) ** 2 - (shared + second) ** 2).mean(axis=2)
    assert 0.03 <= np.mean([diebold_mariano(run).p < 0.05 for run in differences]) <= 0.08


def test_paired_t_does_not_hold_its_level_but_the_default_still_finds_a_gap():
    rng = np.random.default_rng(0)
    first, second = ((hourly_errors(rng, 200, 365, 0.8, 0.75) ** 2).mean(axis=2) for _ in range(2))
    assert np.mean([paired_t(run).p < 0.05 for run in first - second]) > 0.15
    assert np.mean([diebold_mariano(run).p < 0.05 for run in first - 1.25**2 * second]) > 0.9


@pytest.mark.parametrize("days", [7, 120])
def test_bootstrap_intervals_cover_the_true_error(days):
    runs = 600
    errors = hourly_errors(np.random.default_rng(1), runs, days, 0.8, 0.5)[:, None]
    sums = {"rmse": (errors**2).sum(axis=3), "mae": np.abs(errors).sum(axis=3)}
    calendar = pd.date_range("2020", periods=days)
    losses = DailyLosses(list(map(str, range(runs))), ["a"], calendar, np.full((1, days), 24), sums, "rmse")
    ends = losses.margins({})[["rmse_low", "rmse_high"]] + losses.errors
    assert 0.88 <= ((ends["rmse_low"] < 2**0.5) & (ends["rmse_high"] > 2**0.5)).mean() <= 0.985


@pytest.mark.parametrize("size", [5, 12, 50, 200])
def test_paired_tests_match_scipy(size):
    values = np.random.default_rng(size).normal(0.3, 1, size)
    assert paired_t(values) == pytest.approx(tuple(stats.ttest_1samp(values, 0)))
    assert wilcoxon(values) == pytest.approx(tuple(stats.wilcoxon(values)))


@pytest.mark.parametrize("size", [8, 200])
def test_wilcoxon_with_ties_and_zeros(size):
    values = np.random.default_rng(size).integers(-2, 5, size)
    assert wilcoxon(values) == pytest.approx(tuple(stats.wilcoxon(values)))


@pytest.mark.parametrize("test", TESTS.values())
def test_identical_and_missing_losses(test):
    assert test(np.zeros(9)).p == 1
    assert np.isnan(test([1, np.nan]).p)


def test_holm_counts_only_defined_tests():
    p = np.random.default_rng(0).random(12) ** 4
    assert holm([np.nan, *p]) == pytest.approx([np.nan, *multitest.multipletests(p, method="holm")[1]], nan_ok=True)


def test_friedman_and_nemenyi():
    errors = pd.DataFrame((np.random.default_rng(0).normal(size=(12, 5)) + np.arange(5) * 0.7).round())
    ranking = friedman(errors)
    assert ranking[:2] == pytest.approx(tuple(stats.friedmanchisquare(*errors.to_numpy().T)))
    critical = stats.studentized_range.ppf(0.95, 5, np.inf) * np.sqrt(5 * 6 / (12 * 12))
    assert ranking.critical_difference == pytest.approx(critical, rel=1e-4)
    apart = np.abs(np.subtract.outer(*[ranking.mean_ranks.to_numpy()] * 2)) > ranking.critical_difference
    assert apart.any()
    assert (apart == (scikit_posthocs.posthoc_nemenyi_friedman(errors) < 0.05)).all(axis=None)


def test_residual_tests_match_statsmodels():
    rng = np.random.default_rng(0)
    series, predicted = persistent(rng, 300, 0.15), rng.random(300)
    correlations = residuals.autocorrelation(series, 20)
    assert correlations == pytest.approx(stattools.acf(series, nlags=20))
    assert residuals.partial_autocorrelation(correlations) == pytest.approx(stattools.pacf(series, 20, "ldb"))
    assert residuals.ljung_box(series, 10) == pytest.approx(tuple(diagnostic.acorr_ljungbox(series, [10]).iloc[0]))
    expected = diagnostic.het_breuschpagan(series - series.mean(), np.c_[np.ones(300), predicted])[:2]
    assert residuals.breusch_pagan(series, predicted) == pytest.approx(expected)


def test_robust_breusch_pagan_allows_for_correlated_errors():
    errors, predicted = persistent(np.random.default_rng(0), (2, 400, 2000), 0.9)

    def rejected(errors, robust):
        return np.mean([residuals.breusch_pagan(*run, robust).p < 0.05 for run in zip(errors, predicted, strict=True)])

    assert rejected(errors, robust=True) < 0.1 < 0.2 < rejected(errors, robust=False)
    assert rejected(errors * np.exp(predicted / 3), robust=True) > 0.9


def test_lags_follow_the_clock_across_gaps():
    rng = np.random.default_rng(0)
    values, kept = persistent(rng, 20_000, 0.8), rng.random(20_000) < 0.3
    times = pd.date_range("2020", periods=20_000, freq="h").to_numpy()
    series = residuals.on_clock(times[kept], values[kept], np.timedelta64(1, "h"))
    assert residuals.autocorrelation(series, 2) == pytest.approx([1, 0.8, 0.64], abs=0.06)
