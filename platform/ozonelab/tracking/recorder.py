"""Writes one cell to MLflow: a top-level run per station, with the tuning trials under the first."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ozonelab.evaluation.explanation import Explanation
from ozonelab.evaluation.launch import SCORED, Status
from ozonelab.tracking.backend import Dataset, RunContent, RunStatus, View
from ozonelab.tracking.background import Background
from ozonelab.tracking.links import SUMMARY, comparison_link, summary
from ozonelab.tracking.records import CELL_KEY, OWNER, PARENT, TRIAL_OF, CellRun, Setting, TrialRecord, pack
from ozonelab.tracking.store import DESCRIPTION, Store

_DIAGNOSTICS = ("kmo", "bartlett_p", "ks_p")
_EXPLANATION, _NO_EXPLANATION = "explanation.json", "explanation_error.txt"
_LOGGED_IMPORTANCES = 10


@dataclass(frozen=True)
class CellLabel:
    """What a cell's runs are called and tagged with."""

    key: str
    stations: Sequence[str]
    model: str
    feature_set: str
    metric: str
    facts: Mapping[str, str]
    data: str = ""
    """Its unit, and whether it is simulated."""

    def name(self, station: str) -> str:
        return f"{self.model} · {self.feature_set} · {station}"


@dataclass(frozen=True)
class Destination:
    """Where a sweep's cells are recorded."""

    store: Store
    writers: Background
    experiment_id: str
    owner: str
    sweep_tags: Mapping[str, str]


@dataclass(frozen=True)
class _Outcome:
    """A station's run, before it is written."""

    run: CellRun
    tags: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    curves: Mapping[str, list[float]] = field(default_factory=dict)


class CellRecorder:
    """A run is marked as finished last, so one that was cut short is never taken for a result.

    A finished run may belong to an earlier launch, so neither its scores, its files nor its trials change again.

    The public methods only queue their work. The store is used by those whose names begin with `_write`, in the
    writers' threads.
    """

    def __init__(
        self,
        place: Destination,
        label: CellLabel,
        earlier: Sequence[CellRun],
        trials: Future[Mapping[str, list[TrialRecord]]] | None,
    ) -> None:
        self._place, self._store, self._label = place, place.store, label
        self._earlier = earlier
        self.reading = trials
        """The trials that cells have in the store, while they are read. None if this cell cannot have any."""
        self._earlier_trials: list[TrialRecord] = []
        self._new_trials: list[TrialRecord] = []
        self._trials: Sequence[TrialRecord] = ()
        self._trials_key = ""
        self._parent: Future[str] | None = None
        self._writes: list[Future[None]] = []
        # Each station ends up in one of these three.
        self._kept: dict[str, CellRun] = {}
        self._copied: dict[str, CellRun] = {}
        self._new: dict[str, _Outcome] = {}

    @property
    def concluded(self) -> bool:
        return all(map(self._has_outcome, self._label.stations))

    def earlier_trials(self) -> dict[str, TrialRecord]:
        """Those that finished, by their keys."""
        if self.reading:
            self._earlier_trials, self.reading = self.reading.result().get(self._label.key, []), None
        return {record.key: record for record in self._earlier_trials}

    def record_trial(
        self,
        record: TrialRecord,
        tuned: Sequence[str],
        curves: Mapping[str, list[float]],
        host: str,
        traceback: str,
        stored: Callable[[], None],
    ) -> None:
        label, place, station = self._label, self._place, self._label.stations[0]
        if self._parent is None:
            self._parent = place.writers.submit(partial(self._write_cell, station, RunContent()))
        tags, files = pack({"params": record.params} | ({"curve": record.curve} if record.curve else {}))
        tags |= {"kind": "trial", "outcome": record.status, "host": host, OWNER: place.owner}
        tags |= {TRIAL_OF: label.key, "ozonelab.key": record.key, SUMMARY: self._summary(record.metrics, record.status)}
        if traceback:
            files["traceback.txt"] = traceback
        # The cell is named too, since the UI shows a trial by itself in a search, or if its parent is deleted.
        setting = " ".join(f"{name}={str(record.params[name])[:40]}" for name in tuned)
        name, status = f"{setting} ({label.name(station)})", _run_status(record.status)
        content = RunContent(name, tags, record.params, record.metrics, curves, files, status=status)
        self._new_trials.append(record)
        write = partial(self._write_trial, record, content, self._parent)
        self._writes.append(place.writers.submit(write, _size(files), lambda _: stored()))

    def end_tuning(self, trials: Sequence[TrialRecord]) -> None:
        """The trials from which the setting is chosen."""
        self._trials = trials
        keys = sorted(f"{record.key} {record.status}" for record in trials)
        self._trials_key = hashlib.sha256(" ".join(keys).encode()).hexdigest()[:24]

    def reuse(self, result_key: str) -> bool:
        """Whether this setting was tested already. If it won among other trials then, its result is copied."""
        tested = [run for run in reversed(self._earlier) if run.result_key == result_key]
        self._kept |= {run.station: run for run in tested if run.trials_key == self._trials_key}
        for station, run in {run.station: run for run in tested}.items():
            if station not in self._kept and run.status in SCORED:
                self._copied[station] = run
        return self.concluded

    def record_result(
        self,
        station: str,
        result_key: str,
        params: Setting,
        metrics: Mapping[str, float],
        details: Mapping[str, Any],
        files: Mapping[str, bytes],
        host: str,
    ) -> None:
        if self._has_outcome(station):
            return
        if not metrics["n"]:
            self._record_no_result(station, Status.SKIPPED, "no valid ozone in the test period", result_key=result_key)
            return
        run = CellRun("", station, result_key=result_key, params=params, metrics=dict(metrics), is_new=True)
        self._new[station] = self._scored(run, details, files, host)

    def record_problem(self, status: Status, reason: str, traceback: str = "") -> None:
        """For every station that has no result."""
        for station in self._label.stations:
            if not self._has_outcome(station):
                self._record_no_result(station, status, reason, traceback)

    def close(self, search_key: str, stored: Callable[[list[CellRun]], None]) -> None:
        """Write each station's run, after the trials. `stored` is given them when the store has them all."""
        writers, (*others, last) = self._place.writers, self._label.stations
        write = partial(self._write_station, search_key, writers.submit(self._write_stray_trials))
        sizes = {station: _size(outcome.files) for station, outcome in self._new.items()}
        runs = [writers.submit(partial(write, station), sizes.get(station, 0)) for station in others]
        writers.submit(lambda: [*(run.result() for run in runs), write(last)], sizes.get(last, 0), stored)

    def _has_outcome(self, station: str) -> bool:
        return station in self._kept or station in self._copied or station in self._new

    def _scored(self, run: CellRun, details: Mapping[str, Any], files: Mapping[str, bytes], host: str) -> _Outcome:
        status = Status.NOT_CONVERGED if details.get("converged") is False else Status.OK
        tags = {"host": host} | {name: str(details[name]) for name in ("method", "equation") if name in details}
        tags |= {name: ", ".join(details[name]) for name in ("inputs", "selected") if details.get(name)}
        found = {**details, **details.get("pca", {})}
        # The UI's Compare page plots the metric that was logged first.
        first = [name for name in (f"val_{self._label.metric}", self._label.metric) if name in run.metrics]
        scores = {name: run.metrics[name] for name in (*first, *run.metrics)}
        scores |= {name: found[name] for name in _DIAGNOSTICS if found.get(name) is not None}
        all_files: dict[str, str | bytes] = {**files, "details.json": json.dumps(details, indent=1)}
        return _Outcome(replace(run, status=status, metrics=scores), tags, all_files, details.get("loss_curve") or {})

    def _record_no_result(
        self, station: str, status: Status, reason: str, traceback: str = "", result_key: str = ""
    ) -> None:
        for run in self._earlier:
            if (run.station, run.status, run.reason, run.trials_key) == (station, status, reason, self._trials_key):
                self._kept[station] = run
                return
        run = CellRun("", station, status, reason, result_key)
        self._new[station] = _Outcome(run, {"reason": reason}, {"traceback.txt": traceback} if traceback else {})

    def _write_trial(self, record: TrialRecord, content: RunContent, parent: Future[str]) -> None:
        record.parent = parent.result()
        content = replace(content, tags={**content.tags, PARENT: record.parent})
        record.run_id = self._store.create_run(self._place.experiment_id, content)

    def _write_stray_trials(self) -> str | None:
        """Gather them under the cell's run, and drop the runs that stood in for it. Return that run, if any."""
        for write in self._writes:
            write.result()
        first, own = self._label.stations[0], self._parent.result() if self._parent else None
        stand_ins = {run.run_id for run in self._earlier if run.status == Status.UNFINISHED}
        if first in self._kept:
            stand_ins |= {own} if own else set()
            own = self._kept[first].run_id
        trials = [*self._earlier_trials, *self._new_trials]
        others = {record.parent for record in trials} - stand_ins - {own}
        present = {run.info.run_id for run in self._store.runs_among(self._place.experiment_id, sorted(others))}
        for record in trials:
            if record.parent != own and record.parent not in present:
                own = own or self._write_cell(first, RunContent())
                self._store.log(record.run_id, tags={PARENT: own}, revive=False)
        for run_id in stand_ins:
            self._store.discard(run_id)
        return own

    def _write_station(self, search_key: str, first_run: Future[str | None], station: str) -> CellRun:
        is_first, run_id = station == self._label.stations[0], first_run.result()
        failed_trials = sum(record.status == Status.FAILED for record in self._trials)
        if station in self._kept:
            outcome = _Outcome(self._kept[station])
        elif station in self._copied:
            outcome = self._read_copy(self._copied[station])
        else:
            outcome = self._new.pop(station)
        run, tags = outcome.run, dict(self._place.sweep_tags)
        run.failed_trials = failed_trials if is_first else 0
        # A cell with a failure gets no search key, so the next launch looks at it again.
        if not failed_trials and run.status != Status.FAILED:
            tags["ozonelab.search"] = search_key
        if station in self._kept:
            self._store.log(run.run_id, tags=tags, revive=False)
        elif is_first and run_id:
            opened = self._store.runs_among(self._place.experiment_id, [run_id], View.ALL)
            typed = opened[0].data.tags.get(DESCRIPTION, "") if opened else ""
            self._store.update_run(run_id, self._content(outcome, tags, typed))
            run.run_id = run_id
        else:
            run.run_id = self._write_cell(station, self._content(outcome, tags, ""))
        return run

    def _write_cell(self, station: str, content: RunContent) -> str:
        label = self._label
        tags = {"kind": "cell", "model": label.model, "feature_set": label.feature_set, "station": station}
        tags |= {**label.facts, CELL_KEY: label.key, OWNER: self._place.owner, **content.tags}
        # The UI's default columns have the data set, and neither parameters nor tags.
        dataset = Dataset.of(f"{station}, {label.data}", label.facts.get("data_fingerprint", ""))
        content = replace(content, name=label.name(station), tags=tags, dataset=dataset)
        return self._store.create_run(self._place.experiment_id, content)

    def _read_copy(self, run: CellRun) -> _Outcome:
        files = {name: self._store.read(run.run_id, name) for name in self._store.files(run.run_id)}
        files.pop("trials.json", None)
        details, host = json.loads(files["details.json"]), self._store.run(run.run_id).data.tags.get("host", "")
        copy = CellRun("", run.station, result_key=run.result_key, params=run.params, metrics=run.metrics)
        return self._scored(copy, details, files, host)

    def _content(self, outcome: _Outcome, marks: Mapping[str, str], typed: str) -> RunContent:
        """`typed` is the description that a user gave the run while it was open."""
        label, run = self._label, outcome.run
        tags, files = pack({"params": run.params})
        tags |= {"outcome": run.status, "ozonelab.result": run.result_key, "ozonelab.trials": self._trials_key}
        tags[SUMMARY] = self._summary(run.metrics, run.status)
        if self._trials:
            files["trials.json"] = self._trials_table()
            tags[DESCRIPTION] = f"{typed}\n\n[Compare this cell's tuning trials]({self._trials_link()})".lstrip()
        return RunContent(
            tags={**outcome.tags, **tags, **marks},
            params=run.params | {"model": label.model, "feature_set": label.feature_set, "station": run.station},
            metrics=run.metrics,
            curves=outcome.curves,
            files={**outcome.files, **files},
            status=_run_status(run.status),
        )

    def _trials_table(self) -> str:
        score = f"val_{self._label.metric}"
        return json.dumps(
            [
                {"status": one.status, "params": one.params, "run_id": one.run_id, score: one.metrics.get(score)}
                for one in self._trials
            ]
        )

    def _trials_link(self) -> str:
        scored = [one for one in self._trials if one.status != Status.FAILED] or self._trials
        best_first = sorted(scored, key=lambda one: one.metrics.get(f"val_{self._label.metric}", math.inf))
        return comparison_link(self._place.experiment_id, [one.run_id for one in best_first])

    def _summary(self, metrics: Mapping[str, float], status: Status) -> str:
        metric = self._label.metric
        return summary(metric, metrics.get(f"val_{metric}"), metrics.get(metric)) or status


def _run_status(status: Status) -> RunStatus:
    return RunStatus.FAILED if status == Status.FAILED else RunStatus.FINISHED


def _size(files: Mapping[str, str | bytes]) -> int:
    return sum(map(len, files.values()))


def is_explained(store: Store, run_id: str) -> bool:
    """Whether that was tried, with or without success."""
    return not store.files(run_id).keys().isdisjoint([_EXPLANATION, _NO_EXPLANATION])


def record_explanation(store: Store, run_id: str, explanation: Explanation | None, problem: str) -> None:
    if explanation is None:
        store.save(run_id, {_NO_EXPLANATION: problem})
        return
    leading = sorted(explanation.inputs, key=explanation.inputs.__getitem__, reverse=True)[:_LOGGED_IMPORTANCES]
    # MLflow allows few characters in a metric's name. The file has every input as it is called.
    keys = {name: re.sub(r"[^\w -]", "_", name)[:200] for name in leading}
    metrics = {f"importance.{keys[name]}": explanation.inputs[name] for name in leading}
    store.update_run(run_id, RunContent(metrics=metrics, files={_EXPLANATION: explanation.to_json()}), revive=False)


def read_explanation(store: Store, run_id: str) -> Explanation | None:
    return Explanation.from_json(store.read(run_id, _EXPLANATION)) if _EXPLANATION in store.files(run_id) else None
