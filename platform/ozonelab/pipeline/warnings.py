"""The probability above which a warning is given."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

DEFAULT_PROBABILITY = 0.3
FEWEST_EXCEEDANCES = 10
"""Days above the limit that validation must hold for the probability to be chosen there."""
_CANDIDATES = np.arange(10, 71) / 100
_SOFTNESS = 0.04
"""The threat score jumps with every day that crosses the threshold, so it is smoothed over about this width."""


class Choice(StrEnum):
    VALIDATION = "chosen on validation"
    DEFAULT = "the default"
    USER = "set by the user"


@dataclass(frozen=True)
class Threshold:
    probability: float = DEFAULT_PROBABILITY
    choice: Choice = Choice.DEFAULT

    @classmethod
    def choose(cls, probability: np.ndarray, happened: np.ndarray, days: np.ndarray) -> "Threshold":
        """The one with the best threat score. `days` gives each case's day, as several may share one."""
        if len(np.unique(days[happened])) < FEWEST_EXCEEDANCES:
            return cls()
        warned = 1 / (1 + np.exp((_CANDIDATES[:, None] - probability) / _SOFTNESS))
        threat_scores = warned[:, happened].sum(axis=1) / (happened.sum() + warned[:, ~happened].sum(axis=1))
        return cls(float(_CANDIDATES[threat_scores.argmax()]), Choice.VALIDATION)
