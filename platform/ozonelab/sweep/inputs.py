"""An experiment's feature sets on its data: what each reads at a station, checked for look-ahead."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from ozonelab.errors import NotApplicable, SpecError
from ozonelab.evaluation.launch import BASELINE
from ozonelab.models.own import own_code
from ozonelab.samples.ablations import Ablation, ablations
from ozonelab.samples.columns import Columns, chemistry_forecasts, column_of, members, named_columns
from ozonelab.samples.derived.inputs import OwnFunction
from ozonelab.samples.look_ahead import check_column, check_function, supplied_columns
from ozonelab.samples.network import Network
from ozonelab.samples.panel import Panel
from ozonelab.samples.splits import Splits
from ozonelab.spec.task import FeatureSet
from ozonelab.sweep.keys import key, own_code_key

_ENOUGH_AHEAD = 0.8


class ResolvedInputs:
    """The feature sets with their ablations, and the code of their derived inputs."""

    def __init__(self, feature_sets: dict[str, FeatureSet], network: Network) -> None:
        self._task, self._forecast_columns = network.task, network.forecast_columns
        self.feature_sets: dict[str, FeatureSet] = {}
        """The experiment's, each followed by its ablations."""
        self.ablations: dict[str, Ablation] = {}
        self.columns: list[str] = []
        """The data's columns that any set may read."""
        for name, features in feature_sets.items():
            self.columns += named_columns(features, network.columns, network.forecast_columns)
            reduced = ablations(name, features, network)
            if taken := [one.name for one in reduced if one.name in feature_sets]:
                raise SpecError(f"feature_sets.{name}.ablate makes a set '{taken[0]}'. Give yours another name.")
            self.ablations |= {one.name: one for one in reduced}
            self.feature_sets |= {name: features} | {one.name: rest for one, rest in reduced.items()}
        self.archived = [column for name in feature_sets for column in self.archive_columns(name)]
        derived = [one for features in feature_sets.values() for one in features.derived.values()]
        self.own_code = {one.function: own_code(one.function, kind="function") for one in derived if one.function}
        """The code of each function that a derived input names."""

    def archive_columns(self, feature_set: str) -> list[str]:
        archived = self._forecast_columns
        named = [name for entry in self.feature_sets[feature_set].known_ahead for name in members(entry, archived)]
        return [name for name in named if name in archived]

    def at(self, feature_set: str, panel: Panel, splits: Splits) -> Columns:
        functions = {
            path: OwnFunction(code.path, code.sources, code.files, code.folders) for path, code in self.own_code.items()
        }
        return Columns.of(self.feature_sets[feature_set], panel, splits.training_rows, functions)

    def check_look_ahead(self, sets: Sequence[Columns], panel: Panel) -> None:
        functions = {key(one): one for columns in sets for one in columns.derived if one.function}
        supplied = dict.fromkeys(one for columns in sets for one in supplied_columns(columns))
        for position in range(len(panel.stations)):
            for derived in functions.values():
                check_function(derived, panel, position)
            for name, ahead in supplied:
                check_column(name, ahead, panel, position, self._task)

    def beside_chemistry(self, panel: Panel, splits: Splits) -> tuple[str, ...]:
        """The forecasts that all sets with a chemistry forecast read, so that no baseline knows more than those."""
        sets = []
        for name in self.feature_sets:
            with suppress(NotApplicable):
                issued = self.at(name, panel, splits).issued
                if chemistry_forecasts(issued):
                    sets.append(issued)
        if not sets:
            raise NotApplicable("no feature set reads a chemistry forecast that the training period has here")
        shared = tuple(name for name in sets[0] if all(name in issued for issued in sets))
        return shared if chemistry_forecasts(shared) else sets[0]

    def code_keys(self, features: FeatureSet) -> list[str]:
        return [own_code_key(self.own_code[one.function]) for one in features.derived.values() if one.function]


def notes_on_inputs_ahead(feature_set: str, columns: Columns, panel: Panel, splits: Splits) -> Iterator[str]:
    if measured := [column_of(variable) for variable in columns.ahead if variable not in columns.issued]:
        yield (
            f"Feature set {feature_set} reads {', '.join(dict.fromkeys(measured))} ahead without issue times, so its "
            "results are a perfect-forecast upper bound."
        )
    origins, leads = splits.test_origins[:, None], splits.leads[[0, len(splits.leads) // 2, -1]]
    scarce = [
        column_of(variable)
        for variable in columns.ahead
        if np.mean(~np.isnan(panel.ahead(variable, origins, leads))) < _ENOUGH_AHEAD
    ]
    if scarce and feature_set != BASELINE:
        yield (
            f"Under {_ENOUGH_AHEAD:.0%} of some stations' test forecasts have {', '.join(dict.fromkeys(scarce))} "
            "ahead. The others do without, so the scores understate what a full supply would be worth."
        )
