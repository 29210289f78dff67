"""A large network's survey is kept beside its stations, so that a relaunch opens none of them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ozonelab.samples.network import Network
from ozonelab.spread import Spread
from ozonelab.sweep.keys import key, module_key, own_code_key, versions
from ozonelab.sweep.survey import Survey, Surveyor

LARGE_ROWS = 4_000_000
"""A smaller network is surveyed in less time than Ray takes to start."""
_KEPT = 8


def survey_of(surveyor: Surveyor, network: Network, stations: Sequence[str], spread: Spread) -> Survey:
    store = network.store
    if sum(store.index[station].rows for station in stations) < LARGE_ROWS:
        return surveyor.survey(network, stations, map)
    if store.folder is None:
        return surveyor.survey(network, stations, spread)
    form, file = TypeAdapter(Survey), store.folder / f"survey-{_key(surveyor, network, stations)}.json"
    with suppress(OSError, ValidationError):
        return form.validate_json(file.read_bytes())
    survey = surveyor.survey(network, stations, spread)
    with suppress(OSError):  # it only saves time
        _keep(file, form.dump_json(survey))
    return survey


def _key(surveyor: Surveyor, network: Network, stations: Sequence[str]) -> str:
    """The folder stands for the data."""
    inputs = surveyor.inputs
    settings = {name: value for name, value in vars(surveyor).items() if name != "inputs"}
    own_code = [(own_code_key(code), code.sources, code.folders) for code in inputs.own_code.values()]
    code = module_key(Surveyor.__module__), versions(), own_code
    return key(settings, list(inputs.feature_sets.items()), network.task, stations, code)


def _keep(file: Path, content: bytes) -> None:
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_bytes(content)
    draft.replace(file)
    for old in sorted(file.parent.glob("survey-*"), key=lambda one: one.stat().st_mtime)[:-_KEPT]:
        old.unlink()
