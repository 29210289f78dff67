"""One cell's runs in MLflow: a top-level run per station, with the tuning trials under the first."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from mlflow.entities import Run

from ozonelab.tracking.links import comparison_link

if TYPE_CHECKING:
    from ozonelab.tracking.experiment_runs import ExperimentRuns

PARENT = "mlflow.parentRunId"


@dataclass(slots=True)
class TrialRecord:
    key: str
    params: dict[str, Any]
    status: str
    metrics: dict[str, float] = field(default_factory=dict)
    curve: list[float] = field(default_factory=list)
    run_id: str = ""
    parent: str = ""


@dataclass(slots=True)
class CellRun:
    run_id: str
    station: str
    status: str = "unfinished"
    reason: str = ""
    result_key: str = ""
    search_key: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    failed_trials: int = 0

    @classmethod
    def of(cls, run: Run) -> "CellRun":
        tags = run.data.tags
        if run.info.status != "FINISHED":
            return cls(run.info.run_id, tags["station"])
        metrics = {
            name: value for name, value in run.data.metrics.items() if name != "skill" and not name.endswith("_loss")
        }
        return cls(
            run.info.run_id,
            tags["station"],
            tags["outcome"],
            tags.get("reason", ""),
            tags.get("ozonelab.result", ""),
            tags.get("ozonelab.search", ""),
            json.loads(tags.get("ozonelab.params", "{}")),
            metrics,
        )


class CellRecorder:
    """Every run is marked as finished last, so one that was cut short is never taken for a result."""

    def __init__(
        self, runs: "ExperimentRuns", key: str, stations: Sequence[str], names: dict[str, str], facts: dict[str, str]
    ) -> None:
        self._runs, self._store, self._key, self._stations = runs, runs.store, key, stations
        self._names, self._facts = names, facts
        self._earlier = runs.earlier.get(key, [])
        self._open: dict[str, str] = {}
        self._final: dict[str, CellRun] = {}
        self._stored_trials: list[TrialRecord] = []

    @property
    def concluded(self) -> bool:
        return len(self._final) == len(self._stations)

    def earlier_trials(self) -> dict[str, TrialRecord]:
        """Those that finished. The others are tried again, so their runs go."""
        runs = (
            self._store.runs(self._runs.experiment_id, f"tags.`ozonelab.trial_of` = '{self._key}'")
            if self._earlier
            else ()
        )
        unfinished = []
        for run in runs:
            tags = run.data.tags
            if run.info.status != "FINISHED":
                unfinished.append(run.info.run_id)
                continue
            params, curve = json.loads(tags["ozonelab.params"]), json.loads(tags.get("ozonelab.curve", "[]"))
            self._stored_trials.append(
                TrialRecord(
                    tags["ozonelab.key"],
                    params,
                    tags["outcome"],
                    run.data.metrics,
                    curve,
                    run.info.run_id,
                    tags[PARENT],
                )
            )
        for run_id in unfinished:
            self._store.client.delete_run(run_id)
        return {record.key: record for record in self._stored_trials}

    def record_trial(
        self, record: TrialRecord, tuned: Sequence[str], curves: Mapping[str, list[float]], host: str, traceback: str
    ) -> None:
        record.parent = self._run_of(self._stations[0])
        tags = {
            PARENT: record.parent,
            "kind": "trial",
            "outcome": record.status,
            "host": host,
            "ozonelab.owner": self._runs.owner,
        }
        tags |= {
            "ozonelab.trial_of": self._key,
            "ozonelab.key": record.key,
            "ozonelab.params": json.dumps(record.params),
        }
        tags |= {"ozonelab.curve": json.dumps(record.curve)} if record.curve else {}
        name = " ".join(f"{name}={record.params[name]}" for name in tuned)
        record.run_id = self._store.open_run(self._runs.experiment_id, name, tags)
        self._store.log(record.run_id, record.metrics, record.params, curves=curves)
        if traceback:
            self._store.save(record.run_id, {"traceback.txt": traceback})
        self._store.client.set_terminated(record.run_id, "FAILED" if record.status == "failed" else "FINISHED")
        self._stored_trials.append(record)

    def reuse(self, result_key: str) -> bool:
        """Whether this setting was tested already."""
        self._final = {run.station: run for run in reversed(self._earlier) if run.result_key == result_key}
        return self.concluded

    def record_result(
        self,
        station: str,
        result_key: str,
        params: dict[str, Any],
        metrics: dict[str, float],
        details: dict[str, Any],
        files: Mapping[str, bytes],
        host: str,
    ) -> None:
        if station in self._final:
            return
        run_id, status = self._run_of(station), "not converged" if details.get("converged") is False else "ok"
        tags = {"outcome": status, "host": host, "ozonelab.result": result_key, "ozonelab.params": json.dumps(params)}
        tags |= {name: str(details[name]) for name in ("method", "equation") if name in details}
        tags |= {name: ", ".join(details[name]) for name in ("inputs", "selected") if details.get(name)}
        diagnostics = {
            name: value
            for name, value in (details | details.get("pca", {})).items()
            if name in ("kmo", "bartlett_p", "ks_p")
        }
        metrics = metrics | {name: value for name, value in diagnostics.items() if value is not None}
        self._store.log(run_id, metrics, params | self._names | {"station": station}, tags, details.get("loss_curve"))
        self._store.save(run_id, {**files, "details.json": json.dumps(details, indent=1)})
        self._store.client.set_terminated(run_id)
        self._final[station] = CellRun(run_id, station, status, "", result_key, "", params, metrics)

    def record_problem(self, error: str, traceback: str, skipped: str) -> None:
        for station in self._stations:
            self.record_no_result(station, "skipped" if skipped else "failed", skipped or error, traceback)

    def record_no_result(self, station: str, status: str, reason: str, traceback: str = "") -> None:
        run = self._final[station] = CellRun(self._run_of(station), station, status, reason)
        self._store.log(
            run.run_id, params=self._names | {"station": station}, tags={"outcome": status, "reason": reason}
        )
        if traceback:
            self._store.save(run.run_id, {"traceback.txt": traceback})
        self._store.client.set_terminated(run.run_id, "FAILED" if status == "failed" else "FINISHED")

    def close(self, trials: Sequence[TrialRecord], search_key: str, metric: str) -> None:
        """Gather the trials under the cell's run, and drop the runs that only stood in for it."""
        client, first = self._store.client, self._final[self._stations[0]]
        for record in self._stored_trials:
            if record.parent != first.run_id:
                client.set_tag(record.run_id, PARENT, first.run_id)
        kept = {run.run_id for run in self._final.values()}
        for run_id in {
            *self._open.values(),
            *(run.run_id for run in self._earlier if run.status == "unfinished"),
        } - kept:
            client.delete_run(run_id)
        first.failed_trials = sum(record.status == "failed" for record in trials)
        if trials:
            table = [
                {"status": one.status, "params": one.params} | {f"val_{metric}": one.metrics.get(f"val_{metric}")}
                for one in trials
            ]
            self._store.save(first.run_id, {"trials.json": json.dumps(table)})
        best_first = sorted(trials, key=lambda one: one.metrics.get(f"val_{metric}", math.inf))
        for run in self._final.values():
            # A cell with a failure gets no search key, so the next launch looks at it again.
            run.search_key = "" if first.failed_trials or run.status == "failed" else search_key
            tags = {"ozonelab.search": run.search_key}
            if trials:
                link = comparison_link(self._runs.experiment_id, [one.run_id for one in best_first])
                tags["mlflow.note.content"] = f"[Compare this cell's tuning trials]({link})"
            self._store.log(run.run_id, tags=tags)
            self._runs.current[self._key, run.station] = run

    def _run_of(self, station: str) -> str:
        if station not in self._open:
            tags = self._names | self._facts | {"kind": "cell", "station": station}
            tags |= {"ozonelab.cell": self._key, "ozonelab.owner": self._runs.owner}
            self._open[station] = self._store.open_run(
                self._runs.experiment_id, " · ".join([*self._names.values(), station]), tags
            )
        return self._open[station]
