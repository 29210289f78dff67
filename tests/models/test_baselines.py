import numpy as np
import pandas as pd
import pytest
from toolkit import plan_of, small_network

from ozonelab.sweep.trial import splits_of


@pytest.mark.parametrize(("horizon", "delay"), [(0, 0), (48, 0), (30, 3)])
def test_baselines_equal_a_naive_loop_over_a_series_with_gaps(horizon, delay):
    observations = small_network(days=50, stations=1)
    table = observations.table
    table.loc[np.random.default_rng(1).random(len(table)) < 0.2, "o3"] = np.nan
    task = {"horizon": horizon, "hours": [7, 18]} | ({"delay": f"{delay}h"} if delay else {})
    plan = plan_of(observations, task=task, **{"split.test": "5d", "quality.enabled": False})
    ozone = table.set_index("time")["o3"].dropna()
    late = pd.Timedelta(hours=max(delay, int(horizon == 0)))
    for cell in plan.cells:
        panel = plan.panel(cell.stations)
        fold = splits_of(cell, panel).test_fold(0)
        forecast = cell.recipe.pipeline({}, 0).fit(panel, fold).predict(panel, fold.test)[0]
        origins = pd.DatetimeIndex(panel.clock.times(fold.test))
        training = ozone[: origins[0] - late]
        for row in range(0, len(origins), 9):
            known = ozone[: origins[row] - late]
            for column, lead in list(enumerate(cell.recipe.task.leads))[::5]:
                time = origins[row] + pd.Timedelta(hours=lead)
                same_hour = known[known.index.hour == time.hour]
                expected = {
                    "persistence": known.iloc[-1],
                    "yesterday": same_hour.iloc[-1],
                    "recent_mean": same_hour.iloc[-7:].mean(),
                    "climatology": training[
                        (training.index.hour == time.hour) & (training.index.month == time.month)
                    ].mean(),
                }[cell.model]
                assert forecast[row, column] == pytest.approx(max(expected, 0))
