"""Match the station names that a user typed with those in the data."""

from collections.abc import Sequence

from ozonelab.errors import SpecError, unknown


def choose_stations(wanted: Sequence[str] | str, stations: Sequence[str]) -> list[str]:
    """All, if none is wanted. Names are separated by commas, unless the commas belong to a name."""
    if not wanted:
        return list(stations)
    by_folded = {station.casefold(): station for station in stations}
    chosen = set()
    for entry in [wanted] if isinstance(wanted, str) else wanted:
        for name in [entry] if entry.casefold() in by_folded else [part.strip() for part in entry.split(",")]:
            if name.casefold() not in by_folded:
                raise SpecError(unknown("station", name, stations))
            chosen.add(name if name in stations else by_folded[name.casefold()])
    return [station for station in stations if station in chosen]
