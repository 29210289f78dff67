"""Scoring the archive of issued forecasts against the measurements that have arrived since."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ozonelab.api.champion_data import read_for
from ozonelab.api.observations import Data, Settings
from ozonelab.data.export import page_path, write_page
from ozonelab.errors import DataError, SpecError, TrackingError
from ozonelab.evaluation.comparison import compare
from ozonelab.evaluation.external import launch_from_predictions
from ozonelab.evaluation.launch import BASELINE, CELL, Launch
from ozonelab.operations.champion import CHAMPION, Champion
from ozonelab.operations.issues import Condition, IssueLabel
from ozonelab.operations.panels import Feed, Panels
from ozonelab.operations.verifying import verification
from ozonelab.operations.verifying.monitoring import alarms
from ozonelab.report.finding import headlines
from ozonelab.spec.loading import experiment_name
from ozonelab.spec.settings import refuse_other_settings
from ozonelab.standards.limits import UnitNeeded, rule_of, standard
from ozonelab.sweep.runner.workers import Workers
from ozonelab.tracking.archive import Archive
from ozonelab.tracking.champions import Registry
from ozonelab.tracking.store import Store, plain_errors

_SCORES = ["rmse", "mae", "bias", "skill", "coverage", "crps", "brier", "threat_score"]
_SHOWN = [*CELL, "origin", "time", "lead", "observed", "predicted", "lower", "upper"]


@dataclass(frozen=True)
class Verification:
    results: pd.DataFrame
    """A row per station and model, baselines included: the scores in all, as `recent_*`, and as `promised_*`."""
    summary: pd.DataFrame
    """The champion's means over stations: in all, of late, and as its launch promised."""
    predictions: pd.DataFrame
    """Each origin's first issue, with `observed`, `issued`, `version`, `late` and `degraded`."""
    metric: str
    finding: list[str]
    alarms: list[str]
    """Where the champion has fallen behind its baseline, or its intervals have stopped holding."""
    notes: list[str]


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
        observations = feed.store
        labels, hours, daily = _issued(registry, archive, champion, feed, notes)

    # A score of distributions or of days has too few cases in some weeks to tell a trend.
    metric = champion.metric if champion.metric in ("rmse", "mae") else "rmse" if "rmse" in champion.metric else "mae"
    joined = verification.with_knowledge(verification.as_one_model(hours), champion)
    daily = verification.as_one_model(daily) if len(daily) else daily
    launch = _launch(name, champion, joined, daily, metric)
    since = hours["time"][hours["observed"].notna()].max().normalize() - pd.Timedelta(days=days - 1)
    recent = _launch(name, champion, joined[joined["time"] >= since], daily[daily["day"] >= since], metric)
    results = _results(launch, recent, champion, hours, joined)
    summary = _summary(results[results["champion"]], days)

    baseline = next(iter(results["baseline"][results["champion"]].dropna()), None)
    scores = verification.daily_scores(joined, baseline, metric)
    found = alarms(scores, str(baseline), champion.coverage)
    if len(curves := verification.curves(scores, metric)):
        try:
            with plain_errors():
                archive.log_curves(curves)
        except TrackingError as error:
            notes.append(f"The scores were not added to MLflow, because {error}")

    notes += [*observations.warnings, *_archive_notes(labels, hours)]
    launch = replace(
        launch,
        description=f"The issued forecasts of {champion.model_names}, against what was measured.",
        simulated=observations.simulated or any(label.simulated for label in labels),
        caveats=[*found, *notes],
        method={str(row["period"]).capitalize(): _in_words(row) for _, row in summary.iterrows()},
    )
    comparison = compare(launch)
    finding = headlines(launch, comparison)
    if out:
        from ozonelab.report.page import render

        in_view = [f"{period}: {text}." for period, text in launch.method.items()]
        write_page(render(replace(launch, caveats=[*found, *in_view, *notes]), comparison).encode(), out)
    version = pd.Series([label.version for label in labels]).to_numpy()[hours["issue"]]
    predictions = hours[[*_SHOWN, "champion", "issued", "late", "degraded"]].assign(version=version)
    return Verification(results, summary, predictions, metric, finding, found, notes)


def _issued(
    registry: Registry, archive: Archive, champion: Champion, feed: Feed, notes: list[str]
) -> tuple[list[IssueLabel], pd.DataFrame, pd.DataFrame]:
    """The issues that forecast what the champion does, and their predictions and daily tables with measurements."""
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
    versions, calibrations = {}, {}
    for number in {label.version for label in by_run.values()}:
        with suppress(TrackingError):  # deleted in the UI
            version = registry.version(number)
            versions[number] = Champion.from_json(registry.manifest(version))
            calibrations[number] = registry.calibrations(version)
    by_run = _reaching(by_run, feed.start, [champion, *versions.values()]) or by_run
    labels, panels = list(by_run.values()), Panels(feed, rule_of(champion.standard))
    hours = verification.first_issues(archive.table(list(by_run), "predictions"))
    hours = verification.with_measurements(hours, champion, panels)
    if hours["observed"].isna().all():
        raise DataError(
            f"the data holds no ozone for the issued forecasts, which run from {hours['time'].min():%Y-%m-%d %H:%M} to "
            f"{hours['time'].max():%Y-%m-%d %H:%M}."
        )
    hours = verification.with_losses(hours, labels, versions, calibrations)
    hours = verification.marked_late(hours, labels, champion.clock_of(feed.store))

    daily, limits = archive.table(list(by_run), "daily"), None
    daily = daily[daily["issue"].isin([at for at, label in enumerate(labels) if label.standard == champion.standard])]
    with suppress(UnitNeeded):
        limits = standard(champion.standard, champion.unit)
    return labels, hours, verification.with_daily_measurements(daily, champion, panels, limits)


def _reaching(labels: dict[str, IssueLabel], start: pd.Timestamp, versions: list[Champion]) -> dict[str, IssueLabel]:
    """The issues that may forecast a time from `start` on. Years of earlier ones need not be read."""
    reach = max(fitted.task.horizon * fitted.step for version in versions for fitted in version.models.values())
    return {run_id: label for run_id, label in labels.items() if label.origin + reach >= start.normalize()}


def _launch(name: str, champion: Champion, hours: pd.DataFrame, daily: pd.DataFrame, metric: str) -> Launch:
    launch = launch_from_predictions(hours, name, champion.unit, champion.standard, metric=metric, daily=daily)
    return replace(
        launch,
        champion=(CHAMPION, verification.ISSUED),
        intervals=champion.coverage,
        target=champion.any_model.task.target,
    )


def _results(
    launch: Launch, recent: Launch, champion: Champion, hours: pd.DataFrame, joined: pd.DataFrame
) -> pd.DataFrame:
    """With the names of the models that the champion was at each station."""
    measured = joined[joined["observed"].notna()].groupby(CELL, observed=True)
    counts = measured.agg(pinball=("pinball", "mean"), late=("late", "sum"), degraded=("degraded", "sum"))
    lately = recent.results.set_index(CELL).reindex(columns=["n", *_SCORES]).add_prefix("recent_")
    table = launch.results.reindex(columns=list(dict.fromkeys([*launch.results, *_SCORES])))
    table = table.join(counts, on=CELL).join(lately, on=CELL).astype(dict.fromkeys(CELL, "str"))
    own = table["model"] == CHAMPION
    promises = {station: fitted.serves[station].scores for station, fitted in champion.model_at.items()}
    for score in _SCORES:
        promised = table["station"].map({station: scores.get(score) for station, scores in promises.items()})
        table[f"promised_{score}"] = promised.astype(float).where(own)
    cells = hours.loc[hours["champion"], CELL].drop_duplicates().astype("str").groupby("station")
    for column in ("model", "feature_set"):
        names = cells[column].agg(lambda names: ", ".join(names.unique())).replace(BASELINE, verification.ISSUED)
        table[column] = table[column].mask(own, table["station"].map(names))
    table = table.assign(champion=own, unit=champion.unit or "")
    table = table.astype(dict.fromkeys(["n", "recent_n", "late", "degraded"], "Int64"))
    return table.sort_values(["station", "champion"], ascending=[True, False], kind="stable", ignore_index=True)


def _summary(own: pd.DataFrame, days: int) -> pd.DataFrame:
    periods = {"in all": "", f"last {days} days": "recent_", "the launch promised": "promised_"}
    return pd.DataFrame(
        {"period": period} | {score: own[prefix + score].mean() for score in _SCORES}
        for period, prefix in periods.items()
    )


def _in_words(row: pd.Series) -> str:
    formats = {"rmse": "RMSE {:.3g}", "mae": "MAE {:.3g}", "skill": "skill {:.0%}", "coverage": "coverage {:.0%}"}
    formats |= {"brier": "Brier score {:.3f}", "threat_score": "threat score {:.2f}"}
    return ", ".join(text.format(row[name]) for name, text in formats.items() if pd.notna(row[name]))


def _archive_notes(labels: list[IssueLabel], hours: pd.DataFrame) -> list[str]:
    notes, own = [], hours[hours["champion"] & hours["observed"].notna()]
    if late := own["late"].sum():
        notes.append(f"{late:,} of {len(own):,} scored forecasts are late: they were issued after their target time.")
    if degraded := sum(label.condition != Condition.COMPLETE for label in labels):
        notes.append(f"{degraded:,} of {len(labels):,} issues were degraded, or left out a station.")
    return notes
