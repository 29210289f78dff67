"""Writes one cell to MLflow: a top-level run per station, with the tuning trials under the first."""

import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ozonelab.evaluation.explanation import Explanation
from ozonelab.evaluation.launch import SCORED, Status
from ozonelab.tracking.links import SUMMARY, comparison_link, summary
from ozonelab.tracking.records import CELL_KEY, OWNER, PARENT, TRIAL_OF, CellRun, Setting, TrialRecord, pack, read_trial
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


class CellRecorder:
    """A run is marked as finished last, so one that was cut short is never taken for a result.

    A finished run may belong to an earlier launch, so neither its scores, its files nor its trials change again.
    """

    def __init__(
        self, store: Store, experiment_id: str, label: CellLabel, earlier: Sequence[CellRun], owner: str
    ) -> None:
        self._store, self._experiment_id, self._label = store, experiment_id, label
        self._earlier, self._owner = earlier, owner
        self._open: dict[str, str] = {}
        self._final: dict[str, CellRun] = {}
        self._stored_trials: list[TrialRecord] = []
        self._trials: Sequence[TrialRecord] = ()
        self._trials_key = ""

    @property
    def concluded(self) -> bool:
        return len(self._final) == len(self._label.stations)

    def earlier_trials(self) -> dict[str, TrialRecord]:
        """Those that finished, by their keys. Failed ones are tried again, so their runs go."""
        for run in self._store.runs(self._experiment_id, f"tags.`{TRIAL_OF}` = '{self._label.key}'"):
            if run.info.status == "FINISHED" and (record := read_trial(self._store, run)):
                self._stored_trials.append(record)
            elif run.info.status in ("FAILED", "KILLED"):
                self._store.discard(run.info.run_id)
        return {record.key: record for record in self._stored_trials}

    def record_trial(
        self, record: TrialRecord, tuned: Sequence[str], curves: Mapping[str, list[float]], host: str, traceback: str
    ) -> None:
        label, station = self._label, self._label.stations[0]
        record.parent = self._run_of(station)
        tags, files = pack({"params": record.params} | ({"curve": record.curve} if record.curve else {}))
        tags |= {PARENT: record.parent, "kind": "trial", "outcome": record.status, "host": host, OWNER: self._owner}
        tags |= {TRIAL_OF: label.key, "ozonelab.key": record.key, SUMMARY: self._summary(record.metrics, record.status)}
        if traceback:
            files["traceback.txt"] = traceback
        # The cell is named too, since the UI shows a trial by itself in a search, or if its parent is deleted.
        setting = " ".join(f"{name}={str(record.params[name])[:40]}" for name in tuned)
        record.run_id = self._store.open_run(self._experiment_id, f"{setting} ({label.name(station)})", tags)
        self._store.log(record.run_id, record.metrics, record.params, curves=curves)
        if files:
            self._store.save(record.run_id, files)
        self._store.close_run(record.run_id, "FAILED" if record.status == Status.FAILED else "FINISHED")
        self._stored_trials.append(record)

    def end_tuning(self, trials: Sequence[TrialRecord]) -> None:
        """The trials from which the setting is chosen."""
        self._trials = trials
        keys = sorted(f"{record.key} {record.status}" for record in trials)
        self._trials_key = hashlib.sha256(" ".join(keys).encode()).hexdigest()[:24]

    def reuse(self, result_key: str) -> bool:
        """Whether this setting was tested already. If it won among other trials then, its result is copied."""
        for station in self._label.stations:
            tested = [run for run in self._earlier if (run.station, run.result_key) == (station, result_key)]
            if same := [run for run in tested if run.trials_key == self._trials_key]:
                self._final[station] = same[0]
            elif tested and tested[0].status in SCORED:
                self._copy(tested[0])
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
        if station in self._final:
            return
        if not metrics["n"]:
            self._record_no_result(station, Status.SKIPPED, "no valid ozone in the test period", result_key=result_key)
            return
        status = Status.NOT_CONVERGED if details.get("converged") is False else Status.OK
        tags = {"host": host} | {name: str(details[name]) for name in ("method", "equation") if name in details}
        tags |= {name: ", ".join(details[name]) for name in ("inputs", "selected") if details.get(name)}
        found = {**details, **details.get("pca", {})}
        # The UI's Compare page plots the metric that was logged first.
        first = [name for name in (f"val_{self._label.metric}", self._label.metric) if name in metrics]
        scores = {name: metrics[name] for name in (*first, *metrics)}
        scores |= {name: found[name] for name in _DIAGNOSTICS if found.get(name) is not None}
        run = CellRun(self._run_of(station), station, status, result_key=result_key, params=params, metrics=scores)
        self._finish(run, tags, {**files, "details.json": json.dumps(details, indent=1)}, details.get("loss_curve"))

    def record_problem(self, status: Status, reason: str, traceback: str = "") -> None:
        """For every station that has no result."""
        for station in self._label.stations:
            if station not in self._final:
                self._record_no_result(station, status, reason, traceback)

    def close(self, search_key: str) -> list[CellRun]:
        """Gather stray trials under the cell's run, drop the runs that only stood in for it, and return its runs."""
        runs = [self._final[station] for station in self._label.stations]
        stand_ins = {*self._open.values(), *(run.run_id for run in self._earlier if run.status == Status.UNFINISHED)}
        stand_ins -= {run.run_id for run in runs}
        others = {record.parent for record in self._stored_trials} - stand_ins - {runs[0].run_id}
        present = {run.info.run_id for run in self._store.runs_among(self._experiment_id, sorted(others))}
        lost = stand_ins | (others - present)
        for record in self._stored_trials:
            if record.parent in lost:
                self._store.log(record.run_id, tags={PARENT: runs[0].run_id}, revive=False)
        for run_id in stand_ins:
            self._store.discard(run_id)
        runs[0].failed_trials = sum(record.status == Status.FAILED for record in self._trials)
        for run in runs:
            # A cell with a failure gets no search key, so the next launch looks at it again.
            if not runs[0].failed_trials and run.status != Status.FAILED:
                self._store.log(run.run_id, tags={"ozonelab.search": search_key}, revive=False)
        return runs

    def _copy(self, run: CellRun) -> None:
        files = {name: self._store.read(run.run_id, name) for name in self._store.files(run.run_id)}
        files.pop("trials.json", None)
        details, host = json.loads(files["details.json"]), self._store.run(run.run_id).data.tags.get("host", "")
        self.record_result(run.station, run.result_key, run.params, run.metrics, details, files, host)

    def _record_no_result(
        self, station: str, status: Status, reason: str, traceback: str = "", result_key: str = ""
    ) -> None:
        for run in self._earlier:
            if (run.station, run.status, run.reason, run.trials_key) == (station, status, reason, self._trials_key):
                self._final[station] = run
                return
        run = CellRun(self._run_of(station), station, status, reason, result_key)
        self._finish(run, {"reason": reason}, {"traceback.txt": traceback} if traceback else {})

    def _finish(
        self,
        run: CellRun,
        tags: Mapping[str, str],
        files: Mapping[str, str | bytes],
        curves: Mapping[str, list[float]] | None = None,
    ) -> None:
        label = self._label
        own_tags, own_files = pack({"params": run.params})
        own_tags |= {"outcome": run.status, "ozonelab.result": run.result_key, "ozonelab.trials": self._trials_key}
        own_tags[SUMMARY] = self._summary(run.metrics, run.status)
        if self._trials:
            own_files["trials.json"] = self._trials_table()
            typed = self._store.run(run.run_id).data.tags.get(DESCRIPTION, "")
            own_tags[DESCRIPTION] = f"{typed}\n\n[Compare this cell's tuning trials]({self._trials_link()})".lstrip()
        names = {"model": label.model, "feature_set": label.feature_set, "station": run.station}
        self._store.log(run.run_id, run.metrics, run.params | names, {**tags, **own_tags}, curves)
        if files or own_files:
            self._store.save(run.run_id, {**files, **own_files})
        self._store.close_run(run.run_id, "FAILED" if run.status == Status.FAILED else "FINISHED")
        self._final[run.station] = run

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
        return comparison_link(self._experiment_id, [one.run_id for one in best_first])

    def _summary(self, metrics: Mapping[str, float], status: Status) -> str:
        metric = self._label.metric
        return summary(metric, metrics.get(f"val_{metric}"), metrics.get(metric)) or status

    def _run_of(self, station: str) -> str:
        if station not in self._open:
            label = self._label
            tags = {"kind": "cell", "model": label.model, "feature_set": label.feature_set, "station": station}
            tags |= {**label.facts, CELL_KEY: label.key, OWNER: self._owner}
            self._open[station] = self._store.open_run(self._experiment_id, label.name(station), tags)
            # The UI's default columns have the data set, and neither parameters nor tags.
            self._store.log_dataset(
                self._open[station], f"{station}, {label.data}", label.facts.get("data_fingerprint", "")
            )
        return self._open[station]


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
    store.log(run_id, {f"importance.{keys[name]}": explanation.inputs[name] for name in leading}, revive=False)
    store.save(run_id, {_EXPLANATION: explanation.to_json()})


def read_explanation(store: Store, run_id: str) -> Explanation | None:
    return Explanation.from_json(store.read(run_id, _EXPLANATION)) if _EXPLANATION in store.files(run_id) else None
