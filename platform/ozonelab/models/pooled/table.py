"""The table of features that pooled models learn from and forecast with."""

from dataclasses import dataclass, fields, replace

import numpy as np

from ozonelab.models.pooled.history import Features

_KINDS_AT_ORIGIN = ("recent", "slow", "inputs")


@dataclass(frozen=True)
class FeatureTable:
    """A row for each station and origin. Ozone is `profile + scale * departure`, and models forecast the departure."""

    station: np.ndarray
    """A station that was not trained on takes the number of the most typical one that was."""
    target: np.ndarray
    """Rows × leads: the target's row of the clock."""
    hours: np.ndarray
    """Rows × leads: from the newest known ozone to the target."""
    profile: np.ndarray
    """Rows × leads."""
    scale: np.ndarray
    """Rows × 1."""
    at_origin: np.ndarray
    """Rows × features."""
    at_leads: np.ndarray
    """Rows × leads × features."""
    widths: dict[str, int]
    """How many features there are of each kind, in their order."""

    def of_kind(self, kind: str) -> np.ndarray:
        """The part of `at_origin` or of `at_leads` that holds the features of one kind."""
        kinds = list(self.widths)
        start = sum(self.widths[one] for one in kinds[: kinds.index(kind)])
        if kind in _KINDS_AT_ORIGIN:
            return self.at_origin[:, start : start + self.widths[kind]]
        start -= self.at_origin.shape[1]
        return self.at_leads[..., start : start + self.widths[kind]]

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "widths"}

    def rows(self, rows: slice) -> "FeatureTable":
        return replace(self, widths=self.widths, **{name: array[rows] for name, array in self.arrays().items()})


def stack(kinds: dict[str, Features], shape: tuple[int, ...]) -> np.ndarray:
    """The features along a last axis."""
    columns = [values for kind in kinds.values() for values in kind.values()]
    # Writing whole features and then turning the array is several times quicker than writing along its last axis.
    features = np.empty((len(columns), *shape), "f4")
    for position, values in enumerate(columns):
        features[position] = values
    return np.ascontiguousarray(np.moveaxis(features, 0, -1))
