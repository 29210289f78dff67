"""Each command: a call of the Python API, and what is printed of its answer."""

import json
import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import ozonelab
from ozonelab.cli import output
from ozonelab.home import home


def _settings(options: Namespace) -> dict[str, Any]:
    from ozonelab.spec.loading import parse_settings

    return parse_settings(options.set)


def _selection(options: Namespace) -> dict[str, Any]:
    return {
        "data": options.data,
        "stations": options.stations,
        "models": options.models,
        "settings": _settings(options),
    }


def list_all(_: Namespace) -> None:
    found = ozonelab.catalogue()
    for title, entries in ("Experiments", found.experiments), ("Models", found.models), ("Data sets", found.datasets):
        output.facts(entries, title)
    print("Put bagged_ before any model to bag it, or hourly_ before a tabular one to fit each hour's own series.")


def schema(_: Namespace) -> None:
    print(json.dumps(ozonelab.schema(), indent=2, ensure_ascii=False))


def init(options: Namespace) -> None:
    path = ozonelab.init(options.data, options.out, settings=_settings(options))
    print(f"Wrote {path}. Next: ozonelab run {shlex.quote(str(path))}")


def run(options: Namespace) -> int:
    if options.dry_run:
        cells = ozonelab.dry_run(options.name, **_selection(options))
        output.table(cells)
        print(f"{len(cells):,} cells ({(cells['skipped'] != '').sum():,} skipped), {cells['trials'].sum():,} trials")
        return 0
    return output.finished(
        ozonelab.run(options.name, **_selection(options), address=options.address, workers=options.workers)
    )


def results(options: Namespace) -> None:
    output.results(ozonelab.results(options.name), options.csv)


def predictions(options: Namespace) -> None:
    ozonelab.export_predictions(options.name, options.out)
    print(options.out)


def report(options: Namespace) -> None:
    print(ozonelab.write_report(options.name, options.out))


def ui(options: Namespace) -> None:
    try:
        ozonelab.ui(options.name, options.port, browser=sys.stdout.isatty())
    except KeyboardInterrupt:
        print("The UI has stopped.", file=sys.stderr)


def show_data(options: Namespace) -> None:
    summary = ozonelab.show_data(options.data, experiment=options.experiment, settings=_settings(options))
    output.facts(summary.facts)
    output.table(summary.stations, "Stations")
    output.table(summary.coverage, "Coverage, %")
    output.table(summary.columns, "Columns")
    output.table(summary.set_aside, "Set aside")
    output.warn(summary.warnings)


def export_data(options: Namespace) -> None:
    observations = ozonelab.export_data(
        options.data, options.out, experiment=options.experiment, settings=_settings(options)
    )
    output.warn(observations.warnings)
    print(options.out)


def score(options: Namespace) -> None:
    scored = ozonelab.score(options.file, options.unit, options.standard or "who", _settings(options))
    report = scored.write_report(options.out or home() / "reports" / f"score_{Path(options.file).stem}.html")
    if options.csv:
        output.results(scored.results, csv=True)
        output.warn(scored.launch.caveats)
    else:
        output.leaderboard(scored.comparison.leaderboard, scored.results)
    print(f"Report: {report}", file=sys.stderr if options.csv else sys.stdout)


def promote(options: Namespace) -> None:
    promoted = ozonelab.promote(
        options.name,
        options.data,
        stations=options.stations,
        models=options.models,
        feature_sets=options.feature_sets,
        training_only=options.training_only,
    )
    output.warn(promoted.notes)
    output.table(promoted.cells.drop(columns="run_id"))
    print(f"Registered version {promoted.version} as {promoted.uri}")
    print(f"Next: {output.PROGRAM} forecast {shlex.quote(options.name)} --data NEWEST_FILES")


def forecast(options: Namespace) -> None:
    made = ozonelab.forecast(
        options.name,
        options.data,
        origin=options.origin,
        stations=options.stations,
        unit=options.unit,
        standard=options.standard,
        settings=_settings(options),
        out=options.out,
    )
    output.warn(made.notes)
    if not options.out:
        output.forecast(made)
    output.outlook(made)
    if options.out:
        print(options.out)


def submit(options: Namespace) -> int:
    options.job = ozonelab.submit(options.name, **_selection(options), address=options.address)
    print(options.job, flush=True)
    if options.wait:
        options.follow = True
        job_logs(options)
        return int(ozonelab.job_status(options.job, options.address)["status"].item() != "SUCCEEDED")
    print(f"Follow it with: {output.PROGRAM} job logs {options.job} --follow", file=sys.stderr)
    return 0


def job_status(options: Namespace) -> None:
    output.table(ozonelab.job_status(options.job, options.address))


def job_logs(options: Namespace) -> None:
    for text in ozonelab.job_logs(options.job, options.address, follow=options.follow):
        print(text, end="", flush=True)


def stop_job(options: Namespace) -> None:
    print("Stopped." if ozonelab.stop_job(options.job, options.address) else "The job had ended already.")
