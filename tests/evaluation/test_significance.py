import numpy as np
import pandas as pd
import pytest
import scikit_posthocs
from evaluation.launches import persistent
from scipy import fft, stats
from statsmodels.stats import diagnostic
from statsmodels.stats.multitest import multipletests
from statsmodels.tsa import stattools

from ozonelab.evaluation import residuals
from ozonelab.evaluation.losses import DailyLosses
from ozonelab.evaluation.significance import (
    TESTS,
    capped_diebold_mariano,
    diebold_mariano,
    friedman,
    holm,
    mean_interval,
    paired_t,
    wilcoxon,
)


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
    shared, first, second = (hourly_errors(rng, 600 if days > 99 else 1500, days, hourly, daily) for _ in range(3))
    differences = ((shared + first) ** 2 - (shared + second) ** 2).mean(axis=2)
    assert 0.025 <= np.mean([capped_diebold_mariano(run).p < 0.05 for run in differences]) <= 0.08


@pytest.mark.parametrize("days", [30, 123])
def test_it_holds_its_level_when_one_model_loses_seldom_but_by_much(days):
    """The two are equally good on average, though one of them wins most days."""
    rng = np.random.default_rng(days)
    differences = rng.lognormal(size=(1500, days)) - np.exp(0.5) + rng.normal(size=(1500, days))
    assert (differences < 0).mean() > 0.6
    assert np.mean([capped_diebold_mariano(run).p < 0.05 for run in differences]) <= 0.08


def test_a_blunder_does_not_hide_a_loss_and_the_interval_agrees_with_the_test():
    rng = np.random.default_rng(0)
    losing = np.append(rng.uniform(1, 2, 122), 1e5)
    assert diebold_mariano(losing).p > 0.2 > 0.001 > capped_diebold_mariano(losing).p
    for values in [losing, -losing, *(0.6 + rng.standard_t(1.5, size=(200, 30)))]:
        low, high = mean_interval(values)
        assert low < values.mean() < high
        assert (low > 0 or high < 0) == (capped_diebold_mariano(values).p < 0.05)


def test_paired_t_does_not_hold_its_level_but_the_default_still_finds_a_gap():
    rng = np.random.default_rng(0)
    first, second = ((hourly_errors(rng, 200, 365, 0.8, 0.75) ** 2).mean(axis=2) for _ in range(2))
    assert np.mean([paired_t(run).p < 0.05 for run in first - second]) > 0.15
    assert np.mean([capped_diebold_mariano(run).p < 0.05 for run in first - 1.25**2 * second]) > 0.9


@pytest.mark.parametrize("days", [7, 120])
def test_bootstrap_intervals_cover_the_true_error(days):
    runs = 600
    errors = hourly_errors(np.random.default_rng(1), runs, days, 0.8, 0.5)[:, None]
    sums = (errors**2).sum(axis=3)
    calendar = pd.date_range("2020", periods=days)
    losses = DailyLosses(list(map(str, range(runs))), ["a"], calendar, np.full((1, days), 24), sums, "rmse")
    ends = losses.margins() + losses.errors
    assert 0.88 <= ((ends["low"] < 2**0.5) & (ends["high"] > 2**0.5)).mean() <= 0.985


def test_paired_tests_give_published_values():
    """Student's sleep data. Nine of nine signs agree, so Wilcoxon's exact p-value is that of nine coins."""
    differences = [1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4, np.nan]
    assert paired_t(differences) == pytest.approx((4.0621, 0.002833), rel=1e-3)
    assert wilcoxon(differences) == pytest.approx((0, 2 / 2**9))


@pytest.mark.parametrize("test", TESTS.values())
def test_identical_and_missing_losses(test):
    assert test(np.zeros(9)).p == 1
    assert np.isnan(test([1, np.nan]).p)


@pytest.mark.parametrize(("size", "decimals"), [(2, 6), (7, 0), (9, 1), (14, 0), (14, 6), (50, 6), (51, 6), (365, 1)])
def test_paired_tests_and_holm_match_the_libraries(size, decimals):
    differences = np.random.default_rng(size).normal(0.3, 2, size).round(decimals)
    assert wilcoxon(differences) == pytest.approx(tuple(stats.wilcoxon(differences)))
    assert paired_t(differences) == pytest.approx(tuple(stats.ttest_1samp(differences, 0)))
    p = np.exp(-4 * np.abs(differences))
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])


@pytest.mark.parametrize("models", [2, 6, 60])
def test_nemenyis_critical_difference_matches_scipy(models):
    ranking = friedman(pd.DataFrame(np.random.default_rng(0).random((12, models))))
    expected = stats.studentized_range.ppf(0.95, models, np.inf) * np.sqrt(models * (models + 1)) / 12
    assert ranking.critical_difference == pytest.approx(expected)


def test_holm_counts_only_defined_tests():
    assert holm([np.nan, 0.04, 0.01, 0.03]) == pytest.approx([np.nan, 0.06, 0.03, 0.06], nan_ok=True)


def test_friedman_and_nemenyi():
    errors = pd.DataFrame((np.random.default_rng(0).normal(size=(12, 5)) + np.arange(5) * 0.7).round())
    ranking = friedman(errors)
    assert ranking[:2] == pytest.approx(tuple(stats.friedmanchisquare(*errors.to_numpy().T)))
    assert ranking.critical_difference == pytest.approx(2.728 * np.sqrt(5 * 6 / (6 * 12)), rel=1e-3)  # Demšar's table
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
