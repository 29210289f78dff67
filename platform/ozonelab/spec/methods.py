"""The ways to use a model. They stand apart from `models`, so that listing models does not load pydantic."""

from enum import StrEnum


class Strategy(StrEnum):
    """How a tabular model forecasts several leads."""

    LEAD_INPUT = "lead_input"
    PER_LEAD = "per_lead"
    RECURSIVE = "recursive"


class Transform(StrEnum):
    """What a model learns in place of ozone itself."""

    LOG = "log"
    SQRT = "sqrt"
    FADE = "fade"
    ANOMALY = "anomaly"


DEPARTURES = frozenset({Transform.FADE, Transform.ANOMALY})
"""The transforms that take a simple forecast off the targets of a task with several leads."""
