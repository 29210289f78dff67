"""Ablations: a feature set without each of its groups in turn."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ozonelab.errors import SpecError, unknown
from ozonelab.samples.columns import FORECASTS, columns_read, members, named_columns
from ozonelab.samples.network import Network
from ozonelab.spec.task import FeatureSet

OZONE = "ozone"


class Ablation(NamedTuple):
    of: str
    """The feature set that it is taken from."""
    without: str

    @property
    def name(self) -> str:
        return f"{self.of}-without-{self.without}"


def ablations(name: str, features: FeatureSet, network: Network) -> dict[Ablation, FeatureSet]:
    """Those that `ablate` asks for. A group that the data lacks gives none, as it would equal the whole set."""
    if not features.ablate:
        return {}
    changes = dict(_without_each(features, network))
    wanted = list(changes) if features.ablate is True else features.ablate
    changes[FORECASTS] = {
        "known_ahead": tuple(entry for entry in features.known_ahead if not _reads_archive(entry, network))
    }

    def what_it_reads(candidate: FeatureSet) -> tuple[FeatureSet, list[str]]:
        columns = named_columns(candidate, network.columns, network.forecast_columns)
        return candidate.model_copy(update={"inputs": (), "rolling": {}, "known_ahead": ()}), columns

    found = {}
    for group in wanted:
        if group not in changes:
            raise SpecError(f"feature_sets.{name}.ablate: " + unknown("group", group, changes))
        reduced = features.model_copy(update=changes[group])
        if what_it_reads(reduced) != what_it_reads(features):
            found[Ablation(name, group)] = reduced
    return found


def _without_each(features: FeatureSet, network: Network) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each group's name, and the keys that change when it is left out."""
    for entry in dict.fromkeys([*features.inputs, *features.rolling]):
        if columns := set(members(entry)) - {"o3", *features.derived}:
            yield _label(entry), _without_columns(features, columns, network)
    for name in features.derived:
        yield name, _without_columns(features, {name}, network)
    for entry in features.known_ahead:
        label = FORECASTS if _label(entry) == FORECASTS else f"{_label(entry)}_ahead"
        yield label, {"known_ahead": tuple(other for other in features.known_ahead if other != entry)}
    if features.reads_ozone:
        yield OZONE, _without_columns(features, {"o3"}, network) | {"ozone_lags": 0, "same_hour": 0}
    for switch in ("calendar", "yearly_cycle"):
        if getattr(features, switch):
            yield switch, {switch: False}


def _without_columns(features: FeatureSet, columns: set[str], network: Network) -> dict[str, Any]:
    """A column must not come back through a group that holds it too, its rolling mean or an input derived from it."""
    derived = {name: one for name, one in features.derived.items() if columns.isdisjoint([name, *columns_read(one)])}
    columns = columns | (features.derived.keys() - derived.keys())

    def rest(entry: str) -> str:
        if not columns.intersection(members(entry)):
            return entry
        kept = [name for name in members(entry) if name not in columns and name in network.columns]
        return "|".join(kept) + "?" if kept else ""

    return {
        "derived": derived,
        "inputs": tuple(filter(None, map(rest, features.inputs))),
        "rolling": {rest(entry): sizes for entry, sizes in features.rolling.items() if rest(entry)},
    }


def _reads_archive(entry: str, network: Network) -> bool:
    return any(name in network.forecast_columns for name in members(entry, network.forecast_columns))


def _label(entry: str) -> str:
    return "-".join(name.strip() for name in entry.removesuffix("?").split("|"))
