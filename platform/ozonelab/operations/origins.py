"""Times to forecast from: as people type them, and as rows of a task's clock."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd

from ozonelab.errors import DataError, SpecError
from ozonelab.samples.clock import Clock
from ozonelab.samples.timing import delay, in_scope, is_origin
from ozonelab.spec.task import DAY, Task
from ozonelab.spec.values import moment

Origin = str | date | datetime
Period = str | tuple[Origin, Origin]

HOUR = timedelta(hours=1)
_END_OF_DAY = pd.Timedelta("23:59:59")
_LONGEST_PERIOD = timedelta(days=3660)
_LATE_FEED, _LATE_ON_THE_DAY = 6 * HOUR, 12 * HOUR
"""If the data stops this little short of a day's origin, stepping back would forecast a day that is over."""
_RUNNING_FEED = 2 * DAY
"""Data that ends no longer ago is a feed that is still running, and the time of day decides the origin."""
_WESTERNMOST = -12 * HOUR


def parse_origins(given: Origin | Sequence[Origin] | None) -> list[pd.Timestamp]:
    """A day without a time means its end."""
    if given is None:
        return []
    origins = []
    for text in map(str, [given] if isinstance(given, Origin) else given):
        try:
            time = pd.Timestamp(moment(text))
        except ValueError as error:
            raise SpecError(f"the origin {error}.") from None
        origins.append(time if ":" in text else time + _END_OF_DAY)
    return origins


def parse_period(given: Period) -> list[pd.Timestamp]:
    """`FIRST..LAST` as an origin on each of its days, at the first one's time of day."""
    ends = parse_origins([end.strip() for end in given.split("..")] if isinstance(given, str) else given)
    if len(ends) != 2 or ends[0].date() > ends[1].date():
        raise SpecError(f"a period is its first and its last day, as in 2024-06-01..2024-08-31, and not '{given}'.")
    if ends[1] - ends[0] > _LONGEST_PERIOD:
        raise SpecError("a replay covers at most ten years.")
    return list(pd.date_range(ends[0], ends[1].normalize() + _END_OF_DAY))


def earliest_present(utc_offset: timedelta | None) -> pd.Timestamp:
    """The time now on the stations' clock. Where that is unknown, the earliest that it can be anywhere."""
    return pd.Timestamp(datetime.now(UTC).replace(tzinfo=None) + (_WESTERNMOST if utc_offset is None else utc_offset))


def due_times(task: Task, clock: Clock, rows: np.ndarray) -> np.ndarray:
    """When the last reading that belongs to each row is complete."""
    length = task.hours[1] * np.timedelta64(1, "h") if task.target == "daily_max" else clock.step
    return clock.times(rows) + length


def replay_origins(task: Task, clock: Clock, length: int, times: Sequence[pd.Timestamp]) -> np.ndarray:
    """The task's newest origin up to each time. A time stands for the step, or at least the hour, that it lies in."""
    step = min(clock.step, np.timedelta64(1, "h"))
    return _newest(task, clock, length, np.array(times, "datetime64[us]") + step)


def live_origin(task: Task, clock: Clock, length: int, data_end: pd.Timestamp, present: pd.Timestamp) -> np.ndarray:
    """The one origin of a real forecast, from the time at which the newest reading is complete."""
    now = data_end + pd.Timedelta(clock.step) * (delay(task, clock, "o3") if task.horizon else 0)
    if task.origin_hour is not None:
        now = max(now + _LATE_FEED, min(now + _LATE_ON_THE_DAY, now.ceil("D")))
    elif task.daily:
        now += min(_LATE_FEED, (task.hours[1] - task.hours[0]) * HOUR / 2)
    if (task.daily or task.origin_hour is not None) and present - data_end <= _RUNNING_FEED:
        now = max(now, present)
    return _newest(task, clock, length, np.array([now], "datetime64[us]"))


def _newest(task: Task, clock: Clock, length: int, times: np.ndarray) -> np.ndarray:
    rows = np.arange(length)
    rows = rows[is_origin(task, clock, rows)]
    if task.scope_text:
        rows = rows[in_scope(task, clock, rows[:, None] + task.leads).any(axis=1)]
    found = np.searchsorted(due_times(task, clock, rows), times, side="right") - 1
    if found.min() < 0:
        raise DataError(
            f"the data starts on {clock.start.item():%Y-%m-%d}, and holds no origin{task.scope_text} up to the time "
            "asked for."
        )
    return np.unique(rows[found])
