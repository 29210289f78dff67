"""Work that may be spread over processes."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Spread(Protocol):
    """Like the built-in `map`, which is its form for small work: the results come lazily and in order.

    The function and the items may be pickled and sent to a machine that shares no disk with this one.
    """

    def __call__(self, function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]: ...
