from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from ozonelab.errors import SpecError
from ozonelab.operations.origins import live_origin, parse_period
from ozonelab.samples.clock import Clock
from ozonelab.spec.task import Task

YEARS_LATER = "2030-01-01"


@pytest.mark.parametrize(
    ("task", "data_end", "present", "origin"),
    [
        ({"origin_hour": 23}, "07-05 00:00", YEARS_LATER, "07-04 23:00"),
        ({"origin_hour": 23}, "07-04 20:00", YEARS_LATER, "07-04 23:00"),  # four hours late
        ({"origin_hour": 23}, "07-04 13:00", YEARS_LATER, "07-04 23:00"),
        ({"origin_hour": 23}, "07-04 08:00", YEARS_LATER, "07-03 23:00"),
        ({"origin_hour": 23}, "07-04 08:00", "2024-07-05 00:15", "07-04 23:00"),  # the time of day shows it to be late
        ({"origin_hour": 7}, "07-05 00:00", YEARS_LATER, "07-04 07:00"),
        ({"origin_hour": 7}, "07-05 04:00", YEARS_LATER, "07-05 07:00"),
        ({"origin_hour": 7}, "07-04 20:00", "2024-07-05 08:15", "07-05 07:00"),
        ({"origin_hour": 7, "delay": "2h"}, "07-05 06:00", YEARS_LATER, "07-05 07:00"),
        ({}, "07-04 15:00", "2024-07-04 19:00", "07-04 14:00"),
        ({"target": "mda8"}, "07-04 20:00", YEARS_LATER, "07-04 00:00"),
        ({"target": "mda8"}, "07-04 09:00", YEARS_LATER, "07-03 00:00"),
        ({"target": "daily_max", "hours": (12, 16)}, "07-04 11:00", YEARS_LATER, "07-03 00:00"),
    ],
)
def test_the_origin_of_a_real_forecast(task, data_end, present, origin):
    task = Task(horizon=2, **task)
    clock = Clock(np.datetime64("2024-07-01T00", "s"), np.timedelta64(timedelta(hours=24 if task.daily else 1), "s"))
    rows = live_origin(task, clock, 10 * clock.per_day, pd.Timestamp(f"2024-{data_end}"), pd.Timestamp(present))
    assert clock.times(rows).tolist() == [pd.Timestamp(f"2024-{origin}")]


def test_a_period_is_each_of_its_days():
    assert [f"{time:%d %H}" for time in parse_period("2024-02-28 07:00 .. 2024-03-01")] == ["28 07", "29 07", "01 07"]
    for wrong in ("2024-06-01", "2024-06-02..2024-06-01", "june..july", "1990-01-01..2020-01-01"):
        with pytest.raises(SpecError):
            parse_period(wrong)
