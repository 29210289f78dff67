"""The archive of issued forecasts: an MLflow run for each, in an experiment of their own."""

import shutil
import uuid
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from filelock import FileLock

from ozonelab.errors import TrackingError
from ozonelab.operations.issues import Issue, IssueLabel
from ozonelab.threads import in_threads
from ozonelab.tracking.backend import Experiment, Point, Run, RunContent, RunStatus, View
from ozonelab.tracking.champions import digest, local_folder
from ozonelab.tracking.store import Store

_ARCHIVE_OF = "ozonelab.archive_of"
_LABEL = "label.json"


class Archive:
    """Adding an issue costs the same however many there are. Nothing is ever changed or removed."""

    def __init__(self, store: Store, experiment: str) -> None:
        self.store, self.experiment = store, experiment

    def add(self, issue: Issue) -> None:
        self._add(issue.label, _files(issue))

    def add_waiting(self, name: str) -> None:
        """Move in the issues that `keep_for_later` has kept on this machine under this name."""
        outbox = local_folder("outbox", name)
        if not any(outbox.glob("issue-*")):
            return
        with FileLock(outbox.with_suffix(".lock")):
            for folder in sorted(outbox.glob("issue-*")):
                files = {file.name: file.read_bytes() for file in folder.iterdir()}
                self._add(IssueLabel.from_json(files[_LABEL]), files)
                shutil.rmtree(folder.rename(folder.with_name(f"sent-{folder.name}")))

    def labels(self) -> dict[str, IssueLabel]:
        """By run, the oldest first. An issue that was deleted in the UI was issued all the same."""
        found = {}
        for run in self._runs("issue", View.ALL, RunStatus.FINISHED):
            label = IssueLabel.from_json(run.data.tags["ozonelab.issue"])
            found[label.id] = run.info.run_id, label  # a kill while it left the outbox adds an issue twice
        return dict(sorted(found.values(), key=lambda pair: pair[1].issued))

    def tables(self, run_ids: list[str], name: str) -> Iterator[pa.Table]:
        """One table of each issue, read a few at a time. The column `issue` is the position among `run_ids`."""

        def read(position: int) -> pa.Table:
            content = self.store.read(run_ids[position], f"{name}.parquet")
            table = pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
            return table.append_column("issue", pa.repeat(position, len(table)))

        return in_threads(read, range(len(run_ids)), self.store.threads)

    def log_curves(self, curves: pd.DataFrame) -> None:
        """Extend the run "Verification" by the days that it lacks. `curves` has a row per day, a column per score."""
        run = next(iter(self._runs("verification", View.ACTIVE)), None)
        tags = run.data.tags if run else {"kind": "verification", "first_day": f"{curves.index.min():%Y-%m-%d}"}
        new = curves[curves.index.strftime("%Y-%m-%d") > tags.get("last_day", "")]
        if new.empty:
            return
        points = [
            Point(str(name), value, int(day.timestamp() * 1000), (day - pd.Timestamp(tags["first_day"])).days)
            for name, curve in new.items()
            for day, value in zip(new.index, curve, strict=True)
        ]
        run_id = run.info.run_id if run else self.store.open_run(self._experiment_to_write(), "Verification", tags)
        # The day is noted after its points are in, so that an interruption loses none.
        self.store.update_run(run_id, RunContent(points=points))
        last_day = {"last_day": f"{new.index.max():%Y-%m-%d}"}
        self.store.update_run(run_id, RunContent(tags=last_day, status=RunStatus.FINISHED))

    def _add(self, label: IssueLabel, files: dict[str, bytes]) -> None:
        """The run counts once it is finished, so an interruption leaves no half of an issue."""
        tags = {"kind": "issue", "version": str(label.version), "condition": str(label.condition)}
        tags["ozonelab.issue"] = label.to_json().decode()
        content = RunContent(f"From {label.origin:%Y-%m-%d %H:%M}", tags, files=files, status=RunStatus.FINISHED)
        self.store.create_run(self._experiment_to_write(), content)

    def _runs(self, kind: str, view: View, status: RunStatus | None = None) -> list[Run]:
        experiment = self._experiment()
        return self.store.tagged(experiment.experiment_id, "kind", [kind], view, status) if experiment else []

    def _experiment(self) -> Experiment | None:
        """Found by a tag, so that it can be renamed."""
        archives = self.store.backend.experiments(_ARCHIVE_OF)
        return next((one for one in archives if one.tags[_ARCHIVE_OF] == digest(self.experiment)), None)

    def _experiment_to_write(self) -> str:
        name = f"{self.experiment} (issued forecasts)"
        if not (experiment := self._experiment()):
            tags = {_ARCHIVE_OF: digest(self.experiment), "mlflow.experimentKind": "custom_model_development"}
            self.store.backend.create_experiment(name, tags)
            experiment = self._experiment()
        if not experiment:
            raise TrackingError(f"another experiment is called '{name}'. Rename it in MLflow.")
        return experiment.experiment_id


def keep_for_later(experiment: str, issue: Issue) -> None:
    """Keep an issue on this machine until the store can be reached again."""
    draft = local_folder("outbox", experiment) / f"draft-{uuid.uuid4().hex}"
    draft.mkdir(parents=True)
    try:
        for name, content in _files(issue).items():
            (draft / name).write_bytes(content)
        draft.rename(draft.with_name(f"issue-{issue.label.issued:%Y%m%dT%H%M%S}-{issue.label.id}"))
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _files(issue: Issue) -> dict[str, bytes]:
    return {
        _LABEL: issue.label.to_json(),
        "predictions.parquet": issue.predictions.to_parquet(index=False, compression="zstd"),
        "daily.parquet": issue.daily.to_parquet(index=False, compression="zstd"),
        "notes.txt": "".join(f"{note}\n" for note in issue.notes).encode(),
    }
