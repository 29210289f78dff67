"""Times to forecast from, as people type them."""

from collections.abc import Sequence
from datetime import date, datetime

import pandas as pd

from ozonelab.errors import SpecError

Origin = str | date | datetime


def parse_origins(given: Origin | Sequence[Origin] | None) -> list[pd.Timestamp]:
    """A day without a time means its end."""
    origins = []
    for text in map(str, [given] if isinstance(given, Origin) else [] if given is None else given):
        try:
            time = pd.Timestamp(datetime.fromisoformat(text.strip()))
        except ValueError:
            time = None
        if time is None or time.tzinfo:
            raise SpecError(
                f"the origin '{text}' is not a day or a time in the station's standard time, "
                "such as 2024-07-31 or '2024-07-31 15:00'."
            )
        origins.append(time + pd.Timedelta("23:59:59") if len(text.strip()) <= len("2024-07-31") else time)
    return origins
