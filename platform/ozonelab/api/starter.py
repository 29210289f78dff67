"""A first experiment file, fitted to the user's data."""

import json
import os
from datetime import timedelta
from pathlib import Path

from ozonelab.api.catalogue import schema
from ozonelab.api.observations import Data, Settings, observations_for, sources
from ozonelab.data.sources.datasets import DATASETS
from ozonelab.data.variables import GROUPS
from ozonelab.errors import SpecError
from ozonelab.spec.loading import load_experiment
from ozonelab.spec.task import DAY
from ozonelab.spec.values import spell
from ozonelab.spec.yaml_text import to_yaml

_SCHEMA_FILE = "ozonelab.schema.json"
_HOUR = timedelta(hours=1)
_TEMPLATE = """\
# yaml-language-server: $schema={schema}
# Made for {stations} station(s), {first:%Y-%m-%d} to {last:%Y-%m-%d}, a value every {measured}.
description: Which model forecasts tomorrow's ozone best?

# Paths are relative to this file.
{data}{unit}
task:
{task}

split:
  test: {test}  # scored once, and never used to choose
  validation: 0.25  # the end of the rest chooses settings and calibrates intervals

# Every model runs on every feature set. The data also has: {columns}
feature_sets:
  ozone:
    ozone_lags: {lags}  # the newest values
    same_hour: 7  # the target's clock time on each of the last days
    calendar: true
{inputs}
# `ozonelab list` shows them all. Four baselines always run.
models:
  ridge:
  lightgbm:
  # mine: {{model: "my_model.py:MyModel", search: {{depth: [2, 4, 8]}}}}

tuning:
  trials: 10  # per model, station and feature set
  metric: mae

standard: who  # or eu, us, india, china, or an 8-hour limit
"""
_INPUTS = """\
  all:
    inputs: [{groups}]  # the members of each group that a station has
    ozone_lags: {lags}
    same_hour: 7
    calendar: true
    # known_ahead: [temperature]  # if your files hold a forecast of it
"""
_HOURLY_TASK = """\
  step: {step}  # finer data is averaged to this
  horizon: {horizon}  # steps ahead: a shorter step needs more of them
  origin_hour: 23  # one forecast a day, when this hour is in"""
_DAILY_TASK = """\
  horizon: 1  # days ahead
  # target: daily_max  # or mda8, if that is what the values are: exceedances need it"""


def init(data: Data, out: str | Path = "experiment.yaml", *, settings: Settings = None) -> Path:
    """Write a commented experiment that forecasts a day ahead, and beside it the schema that editors use."""
    path, experiment = Path(out), load_experiment(None, settings)
    if path.exists():
        raise SpecError(f"{path} exists already. Name another file with --out.")
    if path.suffix not in (".yaml", ".yml"):
        raise SpecError(f"the name of {path} must end in .yaml.")
    observations = observations_for(experiment, data)
    ozone = observations.table.dropna(subset="o3")
    first, last, measured = ozone["time"].min(), ozone["time"].max(), observations.step.to_pytimedelta()
    step = max(measured, _HOUR)
    lags = DAY // step if step < DAY else 3
    columns = [
        name for name in observations.table.columns[2:] if name != "o3" and observations.table[name].notna().any()
    ]
    groups = [group for group, members in GROUPS.items() if set(members) & set(columns)]
    files = [
        str(one) if str(one) in DATASETS else os.path.relpath(one, path.parent)
        for one in sources(data)
        if isinstance(one, str | Path)
    ]
    reading = {"source": files} | experiment.data.model_dump(mode="json", exclude_unset=True, exclude={"source"})
    if [Path(file).name.split(".")[0] for file in files] == list(ozone["station"].unique()[:2]) and len(files) == 1:
        reading["station_name"] = ozone["station"].iloc[0]  # so that tomorrow's file may have another name
    text = _TEMPLATE.format(
        schema=_SCHEMA_FILE,
        stations=ozone["station"].nunique(),
        first=first,
        last=last,
        measured=spell(measured),
        data=to_yaml({"data": reading}),
        unit="" if observations.unit else "  # unit: ppb  # or ug/m3: the files do not say, and exceedances need it\n",
        task=_HOURLY_TASK.format(step=spell(step), horizon=DAY // step) if step < DAY else _DAILY_TASK,
        test="365d" if last - first >= timedelta(days=3 * 364) else 0.25,
        columns=", ".join(columns) or "nothing else",
        lags=lags,
        inputs=_INPUTS.format(groups=", ".join(f'"{group}?"' for group in groups), lags=lags) if groups else "",
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    path.with_name(_SCHEMA_FILE).write_text(json.dumps(schema(), indent=1), encoding="utf-8")
    return path
