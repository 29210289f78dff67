"""Making each station's best cell the champion, and going back to an earlier one."""

import math
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ozonelab.api.launch import Names
from ozonelab.api.observations import Data, sources
from ozonelab.api.office.promoted_cells import Candidates
from ozonelab.api.office.winners import winners_of
from ozonelab.errors import SpecError, some
from ozonelab.evaluation.launch import CELL
from ozonelab.operations.champion import Champion
from ozonelab.operations.issuing import LoadedChampion
from ozonelab.operations.storage.zip_files import Calibrations, FitFiles, ZipWriter
from ozonelab.operations.verifying.challenge import Challenge, challenge, start_of_contest
from ozonelab.spec.loading import experiment_name
from ozonelab.spec.stations import choose_stations
from ozonelab.spec.values import each_name
from ozonelab.sweep.runner.workers import Workers
from ozonelab.tracking.champions import ALIAS, FOLDER, Registry
from ozonelab.tracking.launches import StoredLaunch, stored_launch
from ozonelab.tracking.store import Store, plain_errors


@dataclass(frozen=True)
class Promoted:
    uri: str
    """For `mlflow.pyfunc.load_model` and `mlflow models serve`."""
    version: int
    cells: pd.DataFrame
    notes: list[str]
    is_champion: bool = True
    """If not, the version was registered, but did worse than the champion, which stays."""
    challenge: Challenge | None = None
    """How it did against the champion, where it was promoted on newer data."""


@plain_errors()
def promote(
    experiment: str | Path,
    data: Data = None,
    *,
    stations: Names = (),
    models: Names = (),
    feature_sets: Names = (),
    training_only: bool = False,
    launch: int | None = None,
    drop: Names = (),
    force: bool = False,
    version: int | None = None,
) -> Promoted:
    """Refit each station's best cell on validation, on the launch's data or on `data`, and register them together.

    The champion's other stations are kept, unless they are in `drop`. On newer data, the new version becomes the
    champion only if it is not worse, or with `force`. `version` makes an earlier version the champion instead.
    """
    name = experiment_name(experiment)
    if version is not None:
        if sources(data) or any(map(each_name, (stations, models, feature_sets, drop))) or training_only or launch:
            raise SpecError("--version makes a stored version the champion as it is, so it takes no other option.")
        return _go_back(Registry(Store(create=True), name), version)

    stored = stored_launch(name, launch)
    registry = Registry(Store(create=True), name)
    dropped = _dropped(drop, stored, registry)
    winners = winners_of(stored, stations, models, feature_sets, dropped)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, FOLDER)
        with Workers() as workers:
            candidates = Candidates(stored, winners, data, training_only, workers.map)
            notes = candidates.notes()
            challenger, outcome = _refit_and_contest(candidates, registry, folder, notes)
        with registry.locked():
            champion = _with_other_stations(challenger, registry, dropped, folder, notes)
            champion = replace(champion, network=candidates.network_calibrations(champion, Calibrations(folder)))
            champion.save(folder)
            Champion.read(folder)  # what cannot be read back must not become the champion
            registered = registry.register(stored, champion, folder, str(outcome or ""))
            if accepted := force or not (outcome and outcome.is_worse):
                registry.make_champion(registered)
    uri = f"models:/{registry.name}" + (f"@{ALIAS}" if accepted else f"/{registered.version}")
    cells = winners[[*CELL, f"val_{stored.metric}", stored.metric, "skill", "run_id"]]
    return Promoted(uri, registered.version, cells, list(dict.fromkeys(notes)), accepted, outcome)


def _go_back(registry: Registry, number: int) -> Promoted:
    version = registry.version(number)
    with registry.downloaded(version) as folder:
        loaded = LoadedChampion(folder)
    champion = loaded.champion
    for file in champion.models | champion.baselines:
        loaded.pipeline(file)  # a model that cannot be read must not become the champion
    with registry.locked():
        registry.make_champion(version)
    scores = [f"val_{champion.metric}", champion.metric, "skill"]
    cells = pd.DataFrame(
        dict(zip(CELL, (station, fitted.model, fitted.feature_set), strict=True))
        | {name: fitted.serves[station].scores.get(name, math.nan) for name in scores}
        | {"run_id": fitted.serves[station].run_id}
        for station, fitted in sorted(champion.model_at.items())
    )
    return Promoted(f"models:/{registry.name}@{ALIAS}", number, cells, [])


def _dropped(drop: Names, launch: StoredLaunch, registry: Registry) -> list[str]:
    """Any station that the launch or a version has had may be named, so that the same command can be repeated."""
    if not each_name(drop):
        return []
    known = set(launch.table("results")["station"])
    for version in registry.versions():
        known |= set(Champion.from_json(registry.manifest(version)).stations)
    return list(choose_stations(drop, sorted(known)))


def _refit_and_contest(
    candidates: Candidates, registry: Registry, folder: Path, notes: list[str]
) -> tuple[Champion, Challenge | None]:
    """Only data that is newer than the champion's holds days that neither has been trained on."""
    version, until, contest_folder = registry.champion(), candidates.data_until, folder.with_name("contest")
    if not version or until <= pd.Timestamp(Champion.from_json(registry.manifest(version)).data_until):
        return candidates.refit(folder, contest_folder, None).champion, None
    with registry.downloaded(version) as earlier:
        champion = LoadedChampion(earlier)
    start = start_of_contest(champion.champion, until)
    refits = candidates.refit(folder, contest_folder, start)
    refits.for_contest.save(contest_folder)
    feed = candidates.feed(refits.champion.any_model)
    if not (outcome := challenge(LoadedChampion(contest_folder), champion, feed, start, until)):
        notes.append(f"There was no contest with version {version.version}: they share no forecast of the new days.")
    return refits.champion, outcome


def _with_other_stations(
    new: Champion, registry: Registry, dropped: list[str], folder: Path, notes: list[str]
) -> Champion:
    """The champion's stations that this promotion does not replace keep their models."""
    if not (version := registry.champion()):
        return new
    old = Champion.from_json(registry.manifest(version))
    kept = old.only({*old.stations} - {*new.stations, *dropped})
    if not kept.models:
        return new
    names = some(kept.stations)
    if kept.product != new.product:
        raise SpecError(
            f"the champion forecasts {kept.product} at {names}, and this launch {new.product}. One version "
            "cannot do both. Run the experiment on all stations, or leave those out with --drop."
        )
    with registry.downloaded(version) as earlier, ZipWriter(folder) as writer:
        files, calibrations = FitFiles(earlier), Calibrations(earlier)
        for file, fitted in (kept.models | kept.baselines).items():
            writer.add_fit(file, files.read(file))
            for served in fitted.serves.values():
                if calibration := calibrations.stored(served):
                    writer.add_calibration(served.run_id, calibration)
    notes.append(f"Version {version.version}'s models are kept at {names}. --drop would remove a station.")
    return replace(
        new,
        models=kept.models | new.models,
        baselines=kept.baselines | new.baselines,
        places=kept.places | new.places,
    )
