"""Times to forecast from, as people type them."""

from collections.abc import Sequence
from datetime import date, datetime

import pandas as pd

from ozonelab.errors import SpecError
from ozonelab.spec.values import moment

Origin = str | date | datetime


def parse_origins(given: Origin | Sequence[Origin] | None) -> list[pd.Timestamp]:
    """A day without a time means its end."""
    origins = []
    for text in map(str, [given] if isinstance(given, Origin) else [] if given is None else given):
        try:
            origins.append(pd.Timestamp(moment(text)) + pd.Timedelta(0 if ":" in text else "23:59:59"))
        except ValueError as error:
            raise SpecError(f"the origin {error}.") from None
    return origins
