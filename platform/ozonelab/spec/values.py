"""Durations, dates and lists of names, as an experiment file may spell them."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Annotated, Any

from dateutil.parser import parse
from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "min": 60, "s": 1}
_DEFAULT_DAYS = datetime(2000, 1, 1), datetime(2004, 3, 2)
_DURATION = re.compile(r"(\d{1,5})\s*(w|weeks?|d|days?|h|hours?|min|minutes?|s|seconds?)", re.IGNORECASE)


def duration(given: Any) -> timedelta:
    if isinstance(given, timedelta):
        return given
    match = _DURATION.fullmatch(str(given).strip())
    if not match or not int(match[1]):
        raise ValueError(f"'{given}' is not a duration such as 15min, 1h or 365d")
    seconds = next(size for unit, size in _SECONDS.items() if match[2].lower().startswith(unit))
    return timedelta(seconds=int(match[1]) * seconds)


def spell(span: timedelta) -> str:
    seconds = int(span.total_seconds())
    return next(f"{seconds // size}{unit}" for unit, size in _SECONDS.items() if unit != "w" and seconds % size == 0)


def moment(given: Any) -> datetime:
    """A date or a time in any spelling that has one reading."""
    text = str(given).strip()
    orders = [False] if re.match(r"\d{4}", text) else [False, True]
    try:
        # A part that is left out takes the default's value, so two defaults show it.
        readings = {parse(text, default=default, dayfirst=order) for order in orders for default in _DEFAULT_DAYS}
    except (ValueError, OverflowError):
        readings = set()
    if len(readings) != 1 or (found := readings.pop()).tzinfo:
        raise ValueError(
            f"'{given}' is not one clear date in standard time. Write it as 2024-07-31 or 2024-07-31 15:00"
        )
    return found


def _period(given: Any) -> float | timedelta | datetime:
    text = str(given).strip()
    if isinstance(given, timedelta) or _DURATION.fullmatch(text):
        return duration(given)
    if re.search(r"\d{4}", text) and not re.fullmatch(r"\d*\.?\d*", text):
        return moment(text)
    if re.fullmatch(r"0?\.\d*[1-9]\d*", text):
        return float(text)
    raise ValueError(f"'{given}' is not a share such as 0.2, a duration such as 365d or a date such as 2019-01-01")


def spell_period(period: float | timedelta | datetime) -> float | str:
    if isinstance(period, timedelta):
        return spell(period)
    return period if isinstance(period, float) else str(period)


def listed(given: Any) -> Any:
    """Let people write `a` or `a, b` for `[a, b]`."""
    if isinstance(given, str):
        return [part.strip() for part in given.split(",")]
    return [given] if isinstance(given, int) else given


def each_name(given: Sequence[str] | str) -> list[str]:
    """Names from options that may be repeated, each with several."""
    return [name.lower() for entry in listed(given) for name in listed(entry)]


def lowered(given: Any) -> Any:
    return given.strip().lower() if isinstance(given, str) else given


Duration = Annotated[timedelta, BeforeValidator(duration), PlainSerializer(spell), WithJsonSchema({"type": "string"})]
Period = Annotated[
    float | timedelta | datetime,
    BeforeValidator(_period),
    PlainSerializer(spell_period),
    WithJsonSchema({"type": ["number", "string"]}),
]
Day = Annotated[date, BeforeValidator(lambda given: moment(given).date())]
Listed = BeforeValidator(listed)
Lowered = BeforeValidator(lowered)
Names = Annotated[tuple[Annotated[str, Lowered], ...], Listed]
