"""A first experiment file, fitted to the user's data."""

import json
import os
from datetime import timedelta
from pathlib import Path

import pandas as pd

from ozonelab.api.catalogue import schema
from ozonelab.api.observations import Data, Settings, read_store, sources
from ozonelab.data.sources.datasets import DATASETS
from ozonelab.data.store import StationStore
from ozonelab.data.variables import GROUPS
from ozonelab.errors import SpecError
from ozonelab.home import user_path
from ozonelab.spec.experiment import Experiment
from ozonelab.spec.loading import load_experiment, with_settings
from ozonelab.spec.settings import settings_under
from ozonelab.spec.task import DAY
from ozonelab.spec.values import spell
from ozonelab.spec.yaml_text import parse_yaml, rewritten, to_yaml
from ozonelab.standards.limits import standard

_SCHEMA_FILE = "ozonelab.schema.json"
_HOUR = timedelta(hours=1)
_SHORTEST_TEST_DAYS = 30
_TEMPLATE = """\
# yaml-language-server: $schema={schema}
# Made for {stations} station(s), {first:%Y-%m-%d} to {last:%Y-%m-%d}, a value every {measured}.
description: Which model forecasts tomorrow's ozone best?

# Paths are relative to this file.
{data}
task:
{task}

split:
  test: {test}  # scored once, and never used to choose
  # The year before it, as far as the data allows, chooses settings and calibrates intervals.

# Every model runs on every feature set. The data also has: {columns}
feature_sets:
  ozone:
    ozone_lags: {lags}  # the newest values
    same_hour: 7  # the target's clock time on each of the last days
    calendar: true
{feature_sets}
# `ozonelab list` shows them all. The baselines always run.
models:
  ridge:
  lightgbm:
  # mine: {{model: "my_model.py:MyModel", search: {{depth: [2, 4, 8]}}}}

tuning:
  trials: 10  # per model, station and feature set
  metric: mae  # or rmse, crps, and for warnings brier, mda8_rmse or mda8_mae

standard: who  # who, eu, us, india, china, or an 8-hour limit
"""
_INPUTS = """\
  all:
    inputs: [{groups}]  # the members of each group that a station has
    ozone_lags: {lags}
    same_hour: 7
    calendar: true
"""
_FORECASTS = """\
    known_ahead: [forecasts]  # from the archives: {ahead}
    ablate: [forecasts]  # also run without them, to see what they are worth
"""
_NO_UNIT = "  # unit: ppb  # or ug/m3: the files do not say, and exceedances need it\n"
_HOURLY_TASK = """\
  step: {step}  # finer data is averaged to this
  horizon: {horizon}  # steps ahead: a shorter step needs more of them
  origin_hour: 23  # one forecast a day, when this hour is in"""
_DAILY_TASK = """\
  horizon: 1  # days ahead
  # target: daily_max  # or mda8, if that is what the values are: exceedances need it"""


def init(data: Data, out: str | Path = "experiment.yaml", *, settings: Settings = None) -> Path:
    """Write a commented experiment that forecasts a day ahead, and beside it the schema that editors use.

    `settings` are written into it.
    """
    path = user_path(out)
    if path.exists():
        raise SpecError(f"{path} exists already. Name another file with --out.")
    if path.suffix not in (".yaml", ".yml"):
        raise SpecError(f"the name of {path} must end in .yaml.")
    asked = load_experiment(None, settings_under(settings, ("data", "standard", "task.target", "task.step")))
    store = read_store(asked, data)
    text = _fitted_text(store, asked, _data_section(store, asked, data, path.parent))
    reading = settings_under(settings, ("data",))
    if others := {key: value for key, value in (settings or {}).items() if key not in reading}:
        content = with_settings(parse_yaml(text, path.name), others)
        text = rewritten(text, json.loads(json.dumps(content, default=str)))
    written = load_experiment(parse_yaml(text, path.name))
    standard(written.standard, "ppb")  # stops at a name that is no standard
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    path.with_name(_SCHEMA_FILE).write_text(json.dumps(schema(), indent=1), encoding="utf-8")
    return path


def _data_section(store: StationStore, asked: Experiment, data: Data, folder: Path) -> str:
    files = [
        str(one) if str(one) in DATASETS else os.path.relpath(user_path(one), folder)
        for one in sources(data) or asked.data.source
        if isinstance(one, str | Path)
    ]
    reading = {"source": files} | asked.data.model_dump(mode="json", exclude_unset=True, exclude={"source"})
    stations = list(store.index)
    if len(files) == 1 and stations == [Path(files[0]).name.split(".")[0]]:
        reading["station_name"] = stations[0]  # so that tomorrow's file may have another name
    return to_yaml({"data": reading}) + ("" if store.unit else _NO_UNIT)


def _fitted_text(store: StationStore, asked: Experiment, data_section: str) -> str:
    spans = [entry.ozone_span for entry in store.index.values() if entry.ozone_span]
    first, last = min(first for first, _ in spans), max(last for _, last in spans)
    measured = store.step.to_pytimedelta()
    step = DAY if asked.task.daily else asked.task.step or max(measured, _HOUR)
    lags = DAY // step if step < DAY else 3
    columns = [name for name in store.variables if name != "o3" and any(e.counts[name] for e in store.index.values())]
    groups = ", ".join(f'"{group}?"' for group, members in GROUPS.items() if set(members) & set(columns))
    feature_sets = _INPUTS.format(groups=groups, lags=lags) if groups or store.archives else ""
    if store.archives:
        feature_sets += _FORECASTS.format(ahead=", ".join(store.forecast_variables))
    return _TEMPLATE.format(
        schema=_SCHEMA_FILE,
        stations=len(spans),
        first=first,
        last=last,
        measured=spell(measured),
        data=data_section,
        task=_HOURLY_TASK.format(step=spell(step), horizon=DAY // step) if step < DAY else _DAILY_TASK,
        test=_test_period(store, first, last),
        columns=", ".join(columns) or "nothing else",
        lags=lags,
        feature_sets=feature_sets,
    )


def _test_period(store: StationStore, first: pd.Timestamp, last: pd.Timestamp) -> str:
    """A year if there are three, or else a quarter of the data. Most of a short archive is left to learn from."""
    has_three_years = last - first >= timedelta(days=3 * 364)
    if store.archives:
        third_of_archive = (last - store.issue_times()[0]).days // 3
        if _SHORTEST_TEST_DAYS <= third_of_archive < (364 if has_three_years else (last - first).days // 4):
            return f"{third_of_archive}d"
    return "365d" if has_three_years else "0.25"
