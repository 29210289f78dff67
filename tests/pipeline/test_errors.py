"""Distributions from out-of-sample errors, on simulated errors whose true distribution is known."""

import numpy as np
import pytest
from scipy import stats

from ozonelab.evaluation.probability import SCORED_LEVELS, crps_and_pinball
from ozonelab.pipeline.errors import Cases, DayErrors, StepErrors
from ozonelab.pipeline.quantiles import KNOTS, at_levels, chance_above
from ozonelab.pipeline.shapes import level_groups
from ozonelab.pipeline.warnings import DEFAULT_PROBABILITY, Choice, Threshold


def cases(first_day, days, error, per_day=24, seed=0):
    rng = np.random.default_rng(seed)
    day = np.arange(first_day, first_day + days).repeat(per_day)
    point, lead = rng.uniform(20, 150, len(day)), rng.integers(1, 4, len(day))
    measured = point + error(rng, point, lead, day)
    return Cases(point, measured, lead, day, day - 1, np.zeros(len(day)), np.ones(len(day), bool))


def inside(errors, fresh, coverage=0.9):
    levels = [(1 - coverage) / 2, (1 + coverage) / 2]
    lower, upper = errors.quantiles(fresh.point, fresh.horizon, errors.drift(fresh), levels).T
    return (lower <= fresh.measured) & (fresh.measured <= upper)


def skewed(rng, point, lead, _):
    return (rng.gamma(2, size=len(point)) - 2) * point * 0.03 * lead


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_fresh_errors_are_covered_at_every_lead_and_level(coverage):
    errors, fresh = StepErrors.fit(cases(0, 365, skewed)), cases(365, 700, skewed, seed=1)
    held = inside(errors, fresh, coverage)
    groups = [fresh.horizon == 1, fresh.horizon == 3, fresh.point < 50, fresh.point > 120]
    np.testing.assert_allclose([held[group].mean() for group in groups], coverage, atol=0.03)


def test_quantiles_follow_a_skew_and_never_cross():
    errors, fresh = StepErrors.fit(cases(0, 365, skewed)), cases(365, 30, skewed, seed=1)
    quantiles = errors.quantiles(fresh.point, fresh.horizon, errors.drift(fresh), np.arange(1, 1000) / 1000)
    assert (np.diff(quantiles, axis=1) >= 0).all()
    low, median, high = quantiles[:, [49, 499, 949]].T
    true = stats.gamma(2).ppf([0.05, 0.5, 0.95])
    assert np.mean((high - median) / (median - low)) == pytest.approx(np.divide(*np.diff(true)[::-1]), rel=0.15)


@pytest.mark.parametrize(("kind", "per_day"), [(StepErrors, 24), (DayErrors, 3)])
def test_intervals_from_a_calm_season_hold_in_a_wild_and_biased_one(kind, per_day):
    def seasonal(rng, point, lead, day):
        summer = (1 - np.cos(2 * np.pi * day / 365)) / 2
        return rng.normal(15 * summer, 10 + 20 * summer)

    held = [
        inside(kind.fit(cases(-60, 120, seasonal, per_day, seed)), cases(60, 200, seasonal, per_day, seed + 50)).mean()
        for seed in range(6)
    ]
    assert 0.85 < np.mean(held) < 0.93  # intervals that stayed as they were would cover about a half


def test_an_error_counts_only_once_it_is_known():
    errors, fresh = StepErrors.fit(cases(0, 100, skewed)), cases(100, 30, skewed, seed=1)
    before = errors.drift(fresh)
    fresh.measured[fresh.day >= 110] += 80
    after, early = errors.drift(fresh), fresh.known_day < 110
    np.testing.assert_array_equal(np.array(before)[:, early], np.array(after)[:, early])
    assert (after.shift[~early] > before.shift[~early]).all()


def test_one_outlier_in_a_short_validation_does_not_set_its_leads_bound():
    past = cases(0, 20, lambda rng, point, *_: rng.uniform(-5, 5, len(point)))
    past.measured[3] += 400
    errors, fresh = StepErrors.fit(past), cases(20, 5, skewed)
    assert np.max(errors.quantiles(fresh.point, fresh.horizon, errors.drift(fresh), [0.95])[:, 0] - fresh.point) < 15


def test_forecasts_without_their_weather_get_wider_intervals():
    past, fresh = cases(0, 365, skewed), cases(365, 1, skewed)
    fresh.unaided[::2] = 1
    scale = StepErrors.fit(past, unaided_factor=1.4).drift(fresh).scale
    assert scale[0] / scale[1] == pytest.approx(1.4)


def test_nothing_measured_gives_no_distribution():
    nothing = cases(0, 10, lambda *_: np.nan)
    assert StepErrors.fit(nothing) is None
    assert DayErrors.fit(nothing) is None


def test_quantiles_and_probabilities_agree_with_a_normal_distribution():
    normal = stats.norm(100, 20)
    quantiles, levels = normal.ppf(KNOTS)[None], [0.03, 0.25, 0.77, 0.96]
    np.testing.assert_allclose(at_levels(quantiles, levels)[0], normal.ppf(levels), atol=0.1)
    for limit in (20, 70, 100, 133, 200):
        assert chance_above(quantiles, limit).item() == pytest.approx(normal.sf(limit), abs=0.002)


def test_the_crps_is_that_of_the_closed_form():
    z = np.random.default_rng(0).normal(size=5000)
    crps, pinball = crps_and_pinball(z, np.tile(stats.norm.ppf(SCORED_LEVELS), (len(z), 1)))
    exact = z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi)
    assert crps.mean() == pytest.approx(exact.mean(), rel=0.01)
    from sklearn.metrics import mean_pinball_loss

    deciles = [mean_pinball_loss(z, np.full_like(z, stats.norm.ppf(d / 10)), alpha=d / 10) for d in range(1, 10)]
    assert pinball.mean() == pytest.approx(np.mean(deciles))


def test_the_threshold_gives_the_best_threat_score_or_is_the_default():
    rng = np.random.default_rng(0)
    probability = rng.beta(0.4, 1.5, 20_000)
    happened, days = rng.random(len(probability)) < probability, np.arange(len(probability))

    def threat_score(above):
        return (happened & (probability > above)).sum() / (happened | (probability > above)).sum()

    chosen = Threshold.choose(probability, happened, days)
    assert chosen.choice == Choice.VALIDATION
    assert threat_score(chosen.probability) > max(map(threat_score, np.arange(0.01, 1, 0.01))) - 0.005
    assert Threshold.choose(probability, happened, days % 9) == Threshold(DEFAULT_PROBABILITY, Choice.DEFAULT)


@pytest.mark.parametrize("seed", range(4))
def test_drift_is_that_of_a_loop_over_the_known_days(seed):
    rng = np.random.default_rng(seed)
    errors, fresh = StepErrors.fit(cases(0, 60, skewed, seed=seed)), cases(55, 150, skewed, per_day=3, seed=9)
    fresh.measured[(rng.random(450) < 0.3) | (np.abs(fresh.day - 140) < 25)] = np.nan
    fresh.teaches[rng.random(450) < 0.2] = False
    relative = np.clip((fresh.measured - fresh.point) / errors.spread(fresh.point, fresh.horizon), -10, 10)
    usable = fresh.teaches & ~np.isnan(relative)
    by_day = {day: relative[usable & (fresh.day == day)] for day in set(fresh.day[usable])}
    history = {day: (own.mean(), np.mean(own**2)) for day, own in by_day.items()} | errors.recent
    for known, shift, scale in list(zip(fresh.known_day, *errors.drift(fresh), strict=True))[::7]:
        weights = {day: 0.5 ** ((known - day) / 14) for day in history if known - 42 < day <= known}
        total = sum(weights.values()) + 2
        bias = sum(weight * history[day][0] for day, weight in weights.items()) / total
        square = (sum(weight * history[day][1] for day, weight in weights.items()) + 2 * 1.3**2) / total
        assert shift == pytest.approx(bias**3 / (bias**2 + 0.09 * square))
        assert scale**2 == pytest.approx(square - 2 * shift * bias + shift**2)


def test_levels_are_grouped_by_numpys_quantiles_even_where_many_forecasts_are_equal():
    point = np.random.default_rng(0).normal(0, 20, 2001).round().clip(0)
    edges = np.quantile(point, np.arange(1, 10) / 10)
    expected = np.unique(np.searchsorted(edges, point), return_inverse=True)[1]
    np.testing.assert_array_equal(level_groups(point, np.arange(2001) // 5), expected)
    assert expected.max() < 9
