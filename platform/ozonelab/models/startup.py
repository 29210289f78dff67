"""One-off work of a process, such as loading compiled kernels, which must not count as a fit's time."""

from collections.abc import Callable

_waiting: list[Callable[[], None]] = []


def before_first_fit(work: Callable[[], None]) -> Callable[[], None]:
    """Decorates a function that `Model.load_all` calls once, after it has imported the function's module."""
    _waiting.append(work)
    return work


def finish() -> None:
    while _waiting:
        _waiting.pop(0)()
