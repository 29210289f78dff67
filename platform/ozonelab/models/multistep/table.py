"""The input columns of a tabular model, after feature selection."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ozonelab.errors import NotApplicable
from ozonelab.models.definition import REDUCER
from ozonelab.own_sources import load
from ozonelab.samples.samples import Samples
from ozonelab.samples.table import lead_columns, past_columns

_CELLS_AT_ONCE = 4_000_000


class InputTable:
    """A row is one station's origin and lead. The columns of the past come first, then those of the target's time."""

    def __init__(self, with_lead: bool, named: bool = False) -> None:
        self.with_lead, self.named = with_lead, named
        self.names: list[str] = []
        self.candidates: list[str] = []
        """The leading columns of the past, which feature selection chooses from."""
        self.reducer: Any = None

    def fit(self, stations: list[Samples], seed: int) -> Self:
        first = stations[0]
        names, select = past_columns(first, first.origins[:1])[1], first.features.select
        count = len(names) - (0 if select and select.include_ozone else first.features.ozone_lags)
        self.candidates = names[:count]
        if select and count:
            past = np.concatenate([past_columns(one, one.origins)[0][:, :count] for one in stations])
            targets = np.concatenate([one.targets()[0] for one in stations])
            valid = ~np.isnan(targets).all(axis=1)
            self.reducer = load(REDUCER)(select.method, select.keep, select.min_loading, seed)
            self.reducer.fit(past[valid], np.nanmean(targets[valid], axis=1))
            names = [*self.reducer.get_feature_names_out(self.candidates), *names[count:]]
        self.names = [*map(str, names), *self._lead_columns(first, first.origins[:1], first.leads[:1])]
        if self.names in ([], ["lead"]):
            raise NotApplicable("the feature set gives this model no input")
        return self

    def past(self, samples: Samples, origins: np.ndarray, ozone_lags: np.ndarray | None = None) -> np.ndarray:
        """The columns that all leads share. `ozone_lags` takes the place of those known at the origins."""
        table, count = past_columns(samples, origins)[0], len(self.candidates)
        if ozone_lags is not None:
            table[:, -ozone_lags.shape[1] :] = ozone_lags
        return np.hstack([self.reducer.transform(table[:, :count]), table[:, count:]]) if self.reducer else table

    def at_target(self, samples: Samples, origins: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """The other columns, for pairs of origin and lead."""
        columns = self._lead_columns(samples, origins, leads)
        return np.array([*columns.values()], float).reshape(len(columns), len(origins)).T

    def at_every_lead(self, samples: Samples, origins: np.ndarray) -> np.ndarray:
        return self.at_target(samples, np.repeat(origins, len(samples.leads)), np.tile(samples.leads, len(origins)))

    def join(self, past: np.ndarray, at_target: np.ndarray) -> Any:
        """What the regressor is given."""
        table = np.hstack([past, at_target])
        return pd.DataFrame(table, columns=self.names, copy=False) if self.named else table

    def batches(self, samples: Samples) -> list[np.ndarray]:
        """The origins, in batches whose tables have a bounded size."""
        size = max(_CELLS_AT_ONCE // (len(samples.leads) * len(self.names)), 1)
        return np.split(samples.origins, range(size, len(samples.origins), size))

    def describe(self) -> dict[str, Any]:
        return self.reducer.describe(self.candidates) if self.reducer else {}

    def _lead_columns(self, samples: Samples, origins: np.ndarray, leads: np.ndarray) -> dict[str, np.ndarray]:
        return lead_columns(samples, origins, leads) | ({"lead": leads} if self.with_lead else {})
