"""Forecasts by origin and lead, as rows of the predictions table."""

import numpy as np
import pandas as pd

from ozonelab.samples.clock import Clock


def predictions_table(
    cell: tuple[str, str, str],
    clock: Clock,
    origins: np.ndarray,
    leads: np.ndarray,
    kept: np.ndarray,
    **values: np.ndarray,
) -> pd.DataFrame:
    """`kept` and the values (observed, predicted, lower, upper) are origins × leads."""
    origin, lead = np.nonzero(kept)
    names = {
        column: pd.Categorical.from_codes(np.zeros(len(origin), np.int8), pd.Index([name]))
        for column, name in zip(("station", "model", "feature_set"), cell, strict=True)
    }
    times = {
        "origin": clock.times(origins)[origin],
        "time": clock.times(origins[origin] + leads[lead]),
        "lead": leads[lead],
    }
    return pd.DataFrame(names | times | {column: array[kept] for column, array in values.items()}, copy=False)
