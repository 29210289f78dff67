"""When each variable is known, and which rows a task forecasts."""

import math
from datetime import timedelta

import numpy as np

from ozonelab.samples.clock import Clock
from ozonelab.samples.columns import members, variables
from ozonelab.spec.task import Task


def latency(task: Task, variable: str) -> timedelta:
    """How late a variable's measurements arrive."""
    if not isinstance(task.delay, dict):
        return task.delay
    spans = [span for entry, span in task.delay.items() if variable in variables(members(entry))]
    return max(spans, default=timedelta(0))


def no_is_late(task: Task) -> bool:
    """Then NO cannot show a forecaster in time that an ozone analyser has failed."""
    return latency(task, "no") > latency(task, "o3")


def delay(task: Task, clock: Clock, variable: str) -> int:
    """How many steps before an origin the variable's newest known value lies."""
    is_the_target = variable == "o3" and task.horizon == 0
    return max(clock.steps(latency(task, variable)), 1 if is_the_target else 0)


def in_scope(task: Task, clock: Clock, rows: np.ndarray) -> np.ndarray:
    """Whether the rows lie in the task's months and hours."""
    if len(set(task.months)) == 12 and task.hours == (0, 24):
        return np.ones(rows.shape, bool)
    inside = np.isin(np.arange(13), task.months)[clock.month(rows)]
    if clock.per_day == 1:
        return inside
    hour = clock.hour(rows)
    return inside & (hour >= task.hours[0]) & (hour < task.hours[1])


def is_origin(task: Task, clock: Clock, rows: np.ndarray) -> np.ndarray:
    if task.origin_hour is None:
        return np.ones(len(rows), bool)
    last_step_of_hour = math.ceil((task.origin_hour + 1) * clock.per_day / 24) - 1
    return rows % clock.per_day == last_step_of_hour
