"""Writes a small store in the current format, with what it should give. Run it once for each new format."""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import pandas as pd

import ozonelab
from ozonelab.tracking.store import FORMAT

MODELS = {
    "rf": {"trees": 2, "max_depth": 3},
    "lightgbm": {"trees": 3},
    "var": {},
    "cnn": {"epochs": 1, "filters": 2},
    "ridge": {},
}

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    os.environ["OZONELAB_HOME"] = str(folder / "home")
    table = ozonelab.read_data("demo", settings={"start": "2023-06-01", "end": "2023-07-10"}).table
    one = table.loc[table["station"] == "demo_urban", ["station", "time", "o3", "temperature"]]
    network = pd.concat([one.assign(station=name) for name in MODELS])
    settings = {
        "name": "old",
        "test": "2d",
        "validation": "5d",
        "sampler": "none",
        "horizon": 3,
        "models": [{name: {"params": params}} for name, params in MODELS.items()],
    }
    settings["feature_sets"] = [{"all": {"inputs": "temperature", "ozone_lags": 4, "yearly_cycle": True}}]
    ozonelab.run("functional_ar", network, settings=settings | {"refit_every": None})
    for name in MODELS:
        ozonelab.promote("old", network, stations=name, models=name)
    network.to_parquet(folder / "observations.parquet")
    ozonelab.results("old").to_csv(folder / "results.csv", index=False)
    ozonelab.predictions("old").to_csv(folder / "predictions.csv", index=False)
    ozonelab.forecast("old", network).predictions.to_csv(folder / "forecast.csv", index=False)

    # The report's chart library and the models' copies of the package would make it megabytes.
    for bulky in [folder / "home/reports", *folder.glob("home/artifacts/*/artifacts/model/code/ozonelab")]:
        shutil.rmtree(bulky)
    for report in folder.rglob("report.html"):
        report.write_text("<p>The report</p>")
    with tarfile.open(Path(__file__).with_name(f"{FORMAT}.tar.xz"), "w:xz") as archive:
        archive.add(folder, ".")
