"""Scoring the archive of issued forecasts against the measurements that have arrived since."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from ozonelab.api.champion_data import read_for
from ozonelab.api.observations import Data, Settings
from ozonelab.data.export import page_path, write_page
from ozonelab.errors import SpecError, TrackingError
from ozonelab.evaluation.launch import CELL
from ozonelab.operations.champion import Champion
from ozonelab.operations.issues import Condition, IssueLabel
from ozonelab.operations.verifying import verification
from ozonelab.operations.verifying.measured import Group, Measured
from ozonelab.operations.verifying.monitoring import alarms
from ozonelab.operations.verifying.scoring import SCORES, Scorer
from ozonelab.operations.verifying.spool import IssuedRows, Spool
from ozonelab.operations.verifying.verification import Version
from ozonelab.report.finding import headlines
from ozonelab.spec.loading import experiment_name
from ozonelab.spec.settings import refuse_other_settings
from ozonelab.sweep.runner.workers import Workers
from ozonelab.tracking.archive import Archive
from ozonelab.tracking.champions import Registry
from ozonelab.tracking.store import Store, plain_errors

_SHOWN = [*CELL, "origin", "time", "lead", "observed", "predicted", "lower", "upper"]


@dataclass(frozen=True)
class Verification:
    results: pd.DataFrame
    """A row per station and model, baselines included: the scores in all, as `recent_*`, and as `promised_*`."""
    summary: pd.DataFrame
    """The champion's means over stations: in all, of late, and as its launch promised."""
    metric: str
    finding: list[str]
    alarms: list[str]
    """Where the champion has fallen behind its baseline, or its intervals have stopped holding."""
    notes: list[str]
    _groups: list[Group] = field(repr=False)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Each origin's first issue, with `observed`, `issued`, `version`, `late` and `degraded`."""
        columns = [*_SHOWN, "champion", "issued", "late", "degraded", "version"]
        return pd.concat([read()[0][columns] for read in self._groups], ignore_index=True)


def verify(
    experiment: str | Path,
    data: Data,
    *,
    unit: str | None = None,
    settings: Settings = None,
    days: int = 28,
    out: str | Path | None = None,
) -> Verification:
    """Score the issued forecasts, in all and over the last `days`, in the champion's unit. `out` gets the report."""
    refuse_other_settings(settings, ("data",), "verify")
    if days < 1:
        raise SpecError("days must be at least 1.")
    name, notes = experiment_name(experiment), list[str]()
    if out:
        page_path(out)
    with plain_errors():
        registry = Registry(Store(), name)
        champion = Champion.from_json(registry.manifest(registry.version()))
        archive = Archive(registry.store, registry.experiment)
        if not registry.store.read_only:
            archive.add_waiting(name)
        with Workers() as workers:
            feed = read_for(champion, data, unit, settings, workers.map)
        by_run, versions = _issues(registry, archive, champion, feed.start, notes)
        labels, spool = list(by_run.values()), Spool()
        predictions, daily = (archive.tables(list(by_run), table) for table in ("predictions", "daily"))
        issued = IssuedRows(predictions, daily, len(labels), spool)

    measured = Measured(issued, labels, versions, champion, feed, spool)
    scorer = Scorer(name, champion, measured.last_time.normalize() - pd.Timedelta(days=days - 1), spool)
    for read in measured.groups:
        scorer.add(*read())
    launch, metric = scorer.launch(), scorer.metric
    results = scorer.results(launch)
    summary = _summary(results[results["champion"]], days)

    baseline = next(iter(results["baseline"][results["champion"]].dropna()), None)
    scores = scorer.daily_scores(baseline)
    found = alarms(scores, str(baseline), champion.coverage)
    if len(curves := verification.curves(scores, metric)):
        try:
            with plain_errors():
                archive.log_curves(curves)
        except TrackingError as error:
            notes.append(f"The scores were not added to MLflow, because {error}")

    notes += [*feed.store.warnings, *_archive_notes(labels, results[results["champion"]])]
    launch = replace(
        launch,
        description=f"The issued forecasts of {champion.model_names}, against what was measured.",
        simulated=feed.store.simulated or any(label.simulated for label in labels),
        caveats=[*found, *notes],
        method={str(row["period"]).capitalize(): _in_words(row) for _, row in summary.iterrows()},
    )
    comparison = scorer.comparison(launch, measured.network)
    finding = headlines(launch, comparison)
    if out:
        from ozonelab.report.page import render

        in_view = [f"{period}: {text}." for period, text in launch.method.items()]
        write_page(render(replace(launch, caveats=[*found, *in_view, *notes]), comparison).encode(), out)
    return Verification(results, summary, metric, finding, found, notes, measured.groups)


def _issues(
    registry: Registry, archive: Archive, champion: Champion, start: pd.Timestamp, notes: list[str]
) -> tuple[dict[str, IssueLabel], dict[int, Version]]:
    """By run, the issues that forecast what the champion does, and by number the versions that made them."""
    every, fitted = archive.labels(), champion.any_model
    by_run = {
        run_id: label
        for run_id, label in every.items()
        if (label.unit, label.target, label.step) == (champion.unit, fitted.task.target, fitted.step)
    }
    if not by_run:
        raise TrackingError(
            f"no forecast of '{registry.experiment}' has been issued yet. `ozonelab forecast` archives each one that "
            "is not a replay."
        )
    if other := len(every) - len(by_run):
        notes.append(f"{other:,} issue(s) with another unit, target or step than the champion's are left out.")
    # Years of issues that end before the data starts need not be read.
    versions, reaching = {}, {}
    for number in {label.version for label in by_run.values()}:
        reach = fitted.task.horizon * fitted.step
        with suppress(TrackingError):  # deleted in the UI
            stored = registry.version(number)
            versions[number] = Version.of(Champion.from_json(registry.manifest(stored)), registry.calibrations(stored))
            reach = versions[number].reach
        reaching[number] = start.normalize() - reach
    recent = {run_id: label for run_id, label in by_run.items() if label.origin >= reaching[label.version]}
    return recent or by_run, versions


def _summary(own: pd.DataFrame, days: int) -> pd.DataFrame:
    periods = {"in all": "", f"last {days} days": "recent_", "the launch promised": "promised_"}
    return pd.DataFrame(
        {"period": period} | {score: own[prefix + score].mean() for score in SCORES}
        for period, prefix in periods.items()
    )


def _in_words(row: pd.Series) -> str:
    formats = {"rmse": "RMSE {:.3g}", "mae": "MAE {:.3g}", "skill": "skill {:.0%}", "coverage": "coverage {:.0%}"}
    formats |= {"brier": "Brier score {:.3f}", "threat_score": "threat score {:.2f}"}
    return ", ".join(text.format(row[name]) for name, text in formats.items() if pd.notna(row[name]))


def _archive_notes(labels: list[IssueLabel], own: pd.DataFrame) -> list[str]:
    notes = []
    if late := own["late"].sum():
        notes.append(
            f"{late:,} of {own['n'].sum():,} scored forecasts are late: they were issued after their target time."
        )
    if degraded := sum(label.condition != Condition.COMPLETE for label in labels):
        notes.append(f"{degraded:,} of {len(labels):,} issues were degraded, or left out a station.")
    return notes
