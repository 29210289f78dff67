"""The pooled models with archives of forecasts that are short, biased or have holes."""

from dataclasses import replace

import numpy as np
import pytest
from models.pooled.networks import blend, network, points, prepared

from ozonelab.models.pooled.features import StationTables, examples
from ozonelab.models.pooled.network import NetworkPast
from ozonelab.pipeline.pipeline import Pipeline
from ozonelab.samples.archive import ForecastRows, Issued
from ozonelab.samples.panel import take

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

DAYS, TASK = 110, {"horizon": 16, "origin_hour": 7}
PANEL = network(stations=2, days=DAYS)
LEADS = np.arange(1, 17)


def with_archive(name, series, days):
    """An issue at 07:00 on each of the days, for the rest of that day."""
    issues = np.repeat(np.array(days) * 24 + 7, 17)
    rows = issues + np.tile(np.arange(17), len(days))
    forecasts = [ForecastRows(issued=PANEL.clock.times(issues), rows=rows, values=one[rows]) for one in series]
    return replace(PANEL, issued={name: tuple(Issued.of(one, PANEL.clock) for one in forecasts)})


def chemistry(days, last_day_times=1):
    """It follows the true ozone, but with noise and a large bias."""
    series = 0.7 * PANEL.observed + 50 + np.random.default_rng(1).normal(0, 2, PANEL.observed.shape)
    series[:, -24:] *= last_day_times
    return with_archive("model_o3", series, days)


def fitted(panel, *known_ahead):
    preparation, fold = prepared(panel, task=TASK, known_ahead=known_ahead)
    return Pipeline(preparation, blend()).fit(panel, fold), fold.test


def errors(pipeline, origins, panel):
    observed = take(PANEL.observed, origins[:, None] + LEADS)
    return np.nanmean(np.abs(points(pipeline, panel, origins) - observed), axis=(1, 2, 3))


@pytest.fixture(scope="module")
def without_forecasts():
    return errors(*fitted(PANEL), PANEL)


@pytest.fixture(scope="module")
def corrected():
    return fitted(chemistry(range(45, DAYS)), "model_o3")


def test_each_part_corrects_a_chemistry_forecast_that_covers_half_of_training(corrected, without_forecasts):
    assert (errors(*corrected, chemistry(range(45, DAYS))) < 0.7 * without_forecasts).all()


def test_without_any_issue_each_part_is_as_good_as_one_that_never_had_them(corrected, without_forecasts):
    assert (errors(*corrected, chemistry(range(45, 80))) < 1.15 * without_forecasts).all()


def test_the_newest_issue_is_used_without_any_earlier_one(corrected):
    pipeline, origins = corrected
    high, low = (points(pipeline, chemistry([DAYS - 1], times), origins[-1:]) for times in (1.3, 0.7))
    assert (high - low).mean() > 5


def test_doubling_the_chemistry_forecast_raises_each_part(corrected):
    pipeline, origins = corrected
    usual, doubled = (points(pipeline, chemistry(range(45, DAYS), times), origins[-1:]) for times in (1, 2))
    assert (doubled.mean(axis=(1, 2, 3)) > 1.15 * usual.mean(axis=(1, 2, 3))).all()


def test_a_later_issue_changes_no_forecast(corrected):
    pipeline, origins = corrected
    usual, doubled = (points(pipeline, chemistry(range(45, DAYS), times), origins) for times in (1, 2))
    np.testing.assert_array_equal(usual[:, :, :-1], doubled[:, :, :-1])


def test_an_archive_that_training_has_hardly_seen_is_not_read(without_forecasts):
    panel = chemistry(range(85, DAYS))
    # As in an early validation fold of a longer archive.
    preparation, fold = prepared(chemistry(range(DAYS)), task=TASK, known_ahead=["model_o3"])
    pipeline = Pipeline(preparation, blend()).fit(panel, fold)
    np.testing.assert_allclose(errors(pipeline, fold.test, panel), without_forecasts)


def test_measured_weather_stands_in_before_the_archive_in_training_alone():
    panel = with_archive("temperature", PANEL.values["temperature"], range(60, 95))
    preparation, fold = prepared(panel, task=TASK, known_ahead=["temperature"])
    training = NetworkPast.fit(preparation.fit(panel, fold))
    table, departure = examples(training, rows=10_000, leads=16, seed=0, hidden_share=0)
    early = table.target < 60 * 24
    assert not table.of_kind("issued")[early][:, 0].any()
    assert np.corrcoef(table.of_kind("ahead")[early][:, 1], np.nan_to_num(departure[early]))[0, 1] > 0.6

    origins = fold.test[-5:]
    later = NetworkPast(training.context, preparation.samples(panel, origins))
    tables = StationTables(later, origins, np.tile(LEADS, (5, 1)))
    assert not any(tables.of(station).of_kind("ahead").any() for station in later.stations())
