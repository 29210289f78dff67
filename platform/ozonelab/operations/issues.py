"""An issued forecast, as the archive keeps it."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum

import pandas as pd
from pydantic import TypeAdapter


class Condition(StrEnum):
    """How complete a forecast is."""

    COMPLETE = "complete"
    DEGRADED = "degraded"
    """Every station has a forecast, but something was late or missing."""
    PARTIAL = "partial"
    """Some station has none."""


@dataclass(frozen=True)
class IssueLabel:
    version: int
    origin: datetime
    condition: Condition
    unit: str | None
    target: str
    step: timedelta
    standard: str | float
    """What the probabilities and warnings refer to."""
    simulated: bool
    issued: datetime = field(default_factory=lambda: datetime.now(UTC))
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def issued_on_clock(self, utc_offset: timedelta | None) -> datetime:
        """The issue time on the stations' clock or, where that is unknown, on this machine's."""
        local = self.issued.astimezone() if utc_offset is None else self.issued + utc_offset
        return local.replace(tzinfo=None)

    def to_json(self) -> bytes:
        return _ADAPTER.dump_json(self)

    @staticmethod
    def from_json(text: str | bytes) -> "IssueLabel":
        return _ADAPTER.validate_json(text)


_ADAPTER = TypeAdapter(IssueLabel)


@dataclass(frozen=True)
class Issue:
    label: IssueLabel
    predictions: pd.DataFrame
    """The models' rows and the baselines'. The column `champion` tells them apart, as a baseline may be promoted."""
    daily: pd.DataFrame
    notes: list[str]
