"""Holding back Ctrl-C and its relatives for the length of one call to the store."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PATIENCE_SECONDS = 3


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A stop takes effect when the block has ended.

    A call that is cut in two can leave the database locked, or a run that is created after the others were closed.
    A second stop some seconds after the first goes through, so that nobody has to wait for a dead server.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {number: handler for number in _STOPPING if callable(handler := signal.getsignal(number))}
    held: list[tuple[int, float]] = []

    def hold(number: int, frame: FrameType | None) -> None:
        if held and time.monotonic() > held[0][1] + _PATIENCE_SECONDS:
            raise KeyboardInterrupt
        held.append((number, time.monotonic()))

    try:
        for number in handlers:
            signal.signal(number, hold)
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0][0])
