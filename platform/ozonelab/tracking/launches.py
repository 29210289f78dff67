"""Reading launches. Each is one run, which holds its experiment file, results, leaderboard and report."""

import io
import json
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ozonelab.errors import TrackingError
from ozonelab.spec.yaml_text import parse_yaml
from ozonelab.tracking.backend import Experiment, Run, RunStatus, View, is_deleted
from ozonelab.tracking.links import LATEST, launch_tag, view_link, view_tag
from ozonelab.tracking.provenance import Provenance, changes, dotted
from ozonelab.tracking.store import Store, check_format, store_errors

KEY, NUMBER = "ozonelab.launch", "ozonelab.number"
REMOVED = "ozonelab.removed."
"""With a number after it, the experiment's tag for a launch that was removed. That number is not given again."""
_PROVENANCE_TAGS = {"station", "model", "data_fingerprint", "code_fingerprint", "versions"}


@dataclass(frozen=True)
class Overview:
    """A launch's line in the list of launches. Its run holds these as parameters, which nobody can edit."""

    data: str
    changed: str
    winner: str
    metric: str
    validation: str
    test: str

    @classmethod
    def of(cls, before: Provenance | None, own: Provenance, leaderboard: pd.DataFrame, metric: str) -> "Overview":
        best = leaderboard[leaderboard["best"]].reindex(columns=["model", "feature_set", f"val_{metric}", metric])
        winner, scores = "", ["nan", "nan"]
        if len(best):
            model, feature_set, *values = best.iloc[0]
            winner, scores = f"{model} · {feature_set}", [str(float(value)) for value in values]
        return cls(own.source, changes(before, own), winner, metric, *scores)

    def params(self) -> dict[str, str]:
        return asdict(self)


@dataclass(frozen=True)
class StoredLaunch:
    store: Store
    experiment: Experiment
    name: str
    """The experiment's, as the user gave it."""
    number: int
    runs: tuple[Run, ...]
    """Format 1 stored a run for every rerun, even with nothing new. The last of these stands for the launch."""

    @property
    def experiment_id(self) -> str:
        return str(self.experiment.experiment_id)

    @property
    def run(self) -> Run:
        return next((run for run in reversed(self.runs) if not is_deleted(run)), self.runs[-1])

    @property
    def run_id(self) -> str:
        return str(self.run.info.run_id)

    @property
    def key(self) -> str:
        return str(self.run.data.tags[KEY])

    @property
    def format(self) -> int:
        return int(self.run.data.params.get("format", 1))

    @property
    def metric(self) -> str:
        return str(self.run.data.params.get("metric") or self.table("results").attrs["metric"])

    @property
    def deleted(self) -> bool:
        return is_deleted(self.run)

    @property
    def removed(self) -> bool:
        return f"{REMOVED}{self.number}" in self.experiment.tags

    @property
    def link(self) -> str:
        view = launch_tag(self.number)
        return view_link(self.experiment_id, view if view_tag(view) in self.experiment.tags else LATEST)

    def read(self, name: str) -> bytes:
        return self.store.read(self.run_id, name)

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(self.read(f"{name}.parquet")))

    def cell_file(self, run_id: str, name: str) -> bytes:
        try:
            return self.store.read(run_id, name)
        except store_errors():
            if self.store.runs_among(self.experiment_id, [run_id], View.ALL):
                raise
            raise TrackingError(f"a cell of launch {self.number} was erased from MLflow. Run it again.") from None

    def deleted_cells(self, run_ids: Iterable[str]) -> list[Run]:
        return self.store.runs_among(self.experiment_id, sorted(set(run_ids)), View.DELETED)

    def require_cells(self, run_ids: Iterable[str]) -> None:
        """A cell that a user has deleted in the UI must not be put to work."""
        if deleted := self.deleted_cells(run_ids):
            raise TrackingError(
                f"the cell '{deleted[0].info.run_name}' of launch {self.number} was deleted in MLflow. Choose "
                f"another with --models, run the experiment again, or bring it back with `{self.restore_command}`."
            )

    @property
    def restore_command(self) -> str:
        return f"ozonelab restore {shlex.quote(self.name)} --launch {self.number}"

    @cached_property
    def provenance(self) -> Provenance:
        if self.format == 1:
            return self._provenance_from_cells()
        stored = json.loads(self.read("provenance.json"))
        return Provenance(**{name: stored[name] for name in Provenance.__match_args__ if name in stored})

    def overview(self, previous: "StoredLaunch | None") -> Overview:
        params = self.run.data.params
        if "winner" in params:
            return Overview(*(params[name] for name in Overview.__match_args__))
        before = previous.provenance if previous else None
        return Overview.of(before, self.provenance, self.table("leaderboard"), self.metric)

    def _provenance_from_cells(self) -> Provenance:
        """Format 1 kept it in the tags of its cells."""
        results, settings = self.table("results"), parse_yaml(self.read("experiment.yaml").decode(), "the experiment")
        cells = results.dropna(subset="run_id")
        # Climatology reads ozone alone, so its fingerprint does not change with the feature sets.
        telling = {*cells.loc[cells["model"] == "climatology", "run_id"], *cells.drop_duplicates("model")["run_id"]}
        runs = self.store.runs_among(self.experiment_id, sorted(telling), View.ALL)
        tags = [run.data.tags for run in runs if run.data.tags.keys() >= _PROVENANCE_TAGS]
        versions = tags[0]["versions"] if tags else ""
        return Provenance(
            format=1,
            settings=dotted(settings),
            data=dict.fromkeys(results["station"], "not recorded")
            | {one["station"]: f"ozone {one['data_fingerprint'][:8]}" for one in tags if one["model"] == "climatology"},
            code={one["model"]: one["code_fingerprint"][:8] for one in tags},
            versions=dict(entry.split(" ", 1) for entry in versions.split(", ") if " " in entry),
            source=describe_source(settings.get("data", {}).get("source", ["demo"]), results["station"].nunique()),
            unit=results["unit"].iloc[0] or None,
        )


def describe_source(sources: Iterable[str], stations: int) -> str:
    names = ", ".join(str(source).rstrip("/").rpartition("/")[2] for source in sources) or "a DataFrame"
    return f"{names[:60]}, {stations} {'station' if stations == 1 else 'stations'}"


def every_launch(store: Store, experiment: Experiment, name: str) -> list[StoredLaunch]:
    """The finished ones in order, deleted ones included. Those of format 1 are numbered by their time."""
    runs = store.tagged(experiment.experiment_id, KEY, view=View.ALL, status=RunStatus.FINISHED)
    by_number: dict[int, list[Run]] = {}
    for run in reversed(runs):
        if stored := stored_number(run):
            by_number.setdefault(stored, []).append(run)
            continue
        last = max(by_number, default=0)
        previous_key = by_number[last][-1].data.tags[KEY] if last else None
        number = last if run.data.tags[KEY] == previous_key else last + 1
        by_number.setdefault(number, []).append(run)
    return [StoredLaunch(store, experiment, name, number, tuple(by_number[number])) for number in sorted(by_number)]


def stored_number(run: Run) -> int:
    """0 if it has none yet. The tag claims the number, and the parameter makes it final."""
    text = run.data.params.get("launch") or run.data.tags.get(NUMBER, "")
    return int(text) if text.isdecimal() else 0


def highest_removed(tags: Mapping[str, str]) -> int:
    return max((int(tag.removeprefix(REMOVED)) for tag in tags if tag.startswith(REMOVED)), default=0)


def stored_launches(name: str) -> list[StoredLaunch]:
    store = Store()
    return [launch for launch in every_launch(store, store.experiment(name), name) if not launch.removed]


def stored_launch(name: str, number: int | None = None) -> StoredLaunch:
    """The launch with this number, or the latest. An earlier one never stands in for a deleted one."""
    launch = choose(stored_launches(name), name, number)
    if launch.deleted:
        which = f"launch {launch.number}" if number else f"the latest launch, {launch.number},"
        raise TrackingError(
            f"{which} of '{name}' was deleted in MLflow. Name another with --launch, or bring it back with "
            f"`{launch.restore_command}`."
        )
    check_format(launch.format, f"launch {launch.number}")
    return launch


def choose(launches: list[StoredLaunch], name: str, number: int | None) -> StoredLaunch:
    if not launches:
        raise TrackingError(f"'{name}' has no finished launch. Run it: it goes on where it stopped.")
    for launch in reversed(launches):
        if number in (None, launch.number):
            return launch
    raise TrackingError(f"'{name}' has no launch {number}. `ozonelab launches {shlex.quote(name)}` lists its launches.")


def cell_json(store: Store, run_id: str, name: str) -> Any:
    return json.loads(store.read(run_id, f"{name}.json"))
