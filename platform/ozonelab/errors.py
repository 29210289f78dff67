"""The errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class OzonelabError(Exception):
    """The root of every error that ozonelab raises on purpose."""


class SpecError(OzonelabError):
    """A mistake in an experiment file or an option."""


class DataError(OzonelabError):
    """Data that cannot be read, or not without guessing."""


class ClusterError(OzonelabError):
    """Ray cannot be started or reached."""


class TrackingError(OzonelabError):
    """MLflow cannot be reached or written to, or lacks what was asked for."""


class NotApplicable(OzonelabError):
    """A model or feature set that cannot serve this task at this station. The cell is skipped."""


def some(names: Sequence[str], separator: str = ", ", most: int = 12) -> str:
    """A list for a message, which stays short however large the network is."""
    return separator.join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Name a wrong value, the nearest valid one and, if they are few, all of them."""
    names = {option.lower(): option for option in valid}
    message = f"unknown {kind} '{name}'."
    typed = str(name).lower()
    if nearest := [option for option in names if option.endswith(f".{typed}")] or get_close_matches(typed, names, 1, 0):
        message += f" The nearest is '{names[nearest[0]]}'."
    if 1 < len(names) <= 20:
        message += f" Choose from: {', '.join(names.values())}."
    return message
