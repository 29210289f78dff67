"""`verify --check` is asked every day, and must seldom raise an alarm by chance."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from ozonelab.operations.verifying.monitoring import DailyScores, alarms

STATIONS, DAYS = 4, 28


def weather(rng, correlation=0.4):
    """Standard normal days × stations, which last for days and are half shared by the stations."""
    shocks = (rng.normal(size=(DAYS + 20, 1)) + rng.normal(size=(DAYS + 20, STATIONS))) / np.sqrt(2)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], shocks, axis=0)[20:]


def month(rng, factor=1.0):
    """The champion's errors are `factor` times its baseline's, and its intervals hold 90% at a factor of 1."""
    hard_days = np.exp(0.3 * weather(rng))
    ours, theirs = (20 * hard_days * np.exp(0.25 * weather(rng)) for _ in range(2))
    ours = ours * factor
    covered = (np.abs(rng.normal(size=(24, DAYS, STATIONS))) * ours < 39).mean(axis=0)
    return DailyScores(*map(pd.DataFrame, (ours, theirs, covered)))


def share_of_alarms(months, factor):
    rng = np.random.default_rng(0)
    return np.mean([bool(alarms(month(rng, factor), "yesterday", 0.9)) for _ in range(months)])


def test_a_champion_that_only_equals_its_baseline_seldom_raises_an_alarm():
    assert share_of_alarms(300, 1.0) <= 0.015


@pytest.mark.slow
def test_a_champion_that_is_a_fifth_better_hardly_ever_does():
    assert share_of_alarms(2000, 0.8) <= 0.001


@pytest.mark.parametrize("growth", [np.repeat([1, 2.5], 14), np.linspace(1, 3, DAYS)], ids=["jump", "drift"])
def test_one_stations_failure_is_found(growth):
    factor = np.full((DAYS, STATIONS), 0.8)
    factor[:, 2] = growth
    assert share_of_alarms(50, factor) >= 0.8


def test_an_alarm_ends_with_the_failure():
    mended = np.repeat([3, 0.8], [DAYS - 5, 5])[:, None]
    assert share_of_alarms(50, mended) <= 0.1
