"""The time limit of the job that a worker is running."""

import faulthandler
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_GRACE_SECONDS = 10
_seconds: float | None = None


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    global _seconds

    def out_of_time(*_: Any) -> None:
        raise TimeoutError(f"the trial ran past its limit of {seconds:g} seconds (see `timeout`)")

    signal.signal(signal.SIGALRM, out_of_time)
    _seconds = seconds
    try:
        restart_time_limit()
        yield
    finally:
        _seconds = None
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()


def restart_time_limit() -> None:
    """For a job of several steps, each of which has the whole limit."""
    if _seconds is not None:
        signal.setitimer(signal.ITIMER_REAL, _seconds)
        # Compiled code cannot be interrupted, so a watchdog ends the whole process a little later.
        faulthandler.dump_traceback_later(_seconds + _GRACE_SECONDS, exit=True, file=2)
