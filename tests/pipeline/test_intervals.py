import numpy as np
import pytest

from ozonelab.pipeline.intervals import Intervals


def draw(rng, origins):
    predicted = rng.uniform(20, 150, (origins, 3))
    return predicted + rng.standard_t(5, predicted.shape) * predicted * [0.03, 0.06, 0.1], predicted


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_fresh_errors_are_covered_at_every_lead_and_at_low_and_high_ozone(coverage):
    rng = np.random.default_rng(0)
    intervals = Intervals.calibrate(*draw(rng, 5000), coverage)
    observed, predicted = draw(rng, 20_000)
    lower, upper = intervals.around(predicted)
    inside = (lower <= observed) & (observed <= upper)
    np.testing.assert_allclose(
        [*inside.mean(axis=0), inside[predicted < 50].mean(), inside[predicted > 120].mean()], coverage, atol=0.025
    )
    assert lower.min() >= 0


def test_few_rows_give_the_conformal_order_statistic():
    errors = np.arange(1.0, 20)[:, None]
    lower, upper = Intervals.calibrate(50 + errors, np.full_like(errors, 50), 0.9).around(np.array([[50.0]]))
    assert (lower.item(), upper.item()) == pytest.approx((32, 68))  # the 18th of 19: ceil(20 × 0.9)


def test_one_outlier_in_a_short_validation_does_not_set_its_leads_bound():
    predicted = np.full((10, 24), 50.0)
    observed = predicted + np.random.default_rng(0).uniform(-5, 5, predicted.shape)
    observed[3, 7] = 400
    assert Intervals.calibrate(observed, predicted, 0.9).around(predicted)[1].max() <= 55
