"""A champion of every model family, as earlier releases stored it, forecasts as it did."""

import gzip
import io
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ozonelab
from ozonelab.operations.champion import Champion
from ozonelab.operations.issuing import LoadedChampion
from ozonelab.operations.origins import parse_origins
from ozonelab.operations.panels import Feed
from ozonelab.operations.storage.fit_files import fit_from_bytes, fit_to_bytes
from ozonelab.operations.storage.zip_files import FitFiles
from ozonelab.tracking.champions import Registry
from ozonelab.tracking.store import Store

STORES = sorted(Path(__file__).with_name("stores").glob("*_families.tar.xz"))
VALUES = ["observed", "predicted", "lower", "upper"]
ORIGIN = "2023-07-08"


@pytest.fixture(scope="module", params=STORES, ids=lambda path: path.name.partition("_families")[0])
def unpacked(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    with tarfile.open(request.param) as archive, pytest.MonkeyPatch.context() as patch:
        archive.extractall(folder, filter="data")
        patch.setenv("OZONELAB_HOME", str(folder / "home"))
        yield folder


def each_version(unpacked):
    store = Store()
    for (name, number), expected in pd.read_csv(unpacked / "forecasts.csv").groupby(["experiment", "version"]):
        registry = Registry(store, name)
        with registry.downloaded(registry.version(number)) as folder:
            yield folder, expected


def test_every_family_forecasts_as_it_did(unpacked):
    observations, wrong = ozonelab.read_data(unpacked / "observations.csv"), {}
    for folder, expected in each_version(unpacked):
        try:
            loaded = LoadedChampion(folder)
            feed = Feed.of(observations, loaded.champion.any_model)
            table = loaded.forecast(feed, parse_origins(ORIGIN)).models.predictions
            np.testing.assert_allclose(table[VALUES], expected[VALUES], rtol=2e-4, atol=1e-3)
        except Exception as error:  # one report names every family that broke
            wrong["/".join(expected[["experiment", "model"]].iloc[0])] = repr(error)[:300]
    assert not wrong, "\n".join(f"{name}: {error}" for name, error in wrong.items())


def test_what_is_saved_now_names_no_module_of_ours(unpacked, tmp_path):
    for folder, _ in each_version(unpacked):
        champion = Champion.read(folder)
        champion.save(tmp_path)
        for file, fitted in champion.models.items():
            content = fit_to_bytes(fit_from_bytes(FitFiles(folder).read(file), fitted.recipe), fitted.recipe)
            fit_from_bytes(content, fitted.recipe)
            if content.startswith(b"PK"):
                content = zipfile.ZipFile(io.BytesIO(content)).read("schema.json")
            elif content.startswith(b"\x1f\x8b"):
                content = gzip.decompress(content)
            assert b"ozonelab." not in content, f"a class in {fitted.model} shares its name with another"
        assert '"path":"ozonelab.' not in (tmp_path / "champion.json").read_text()


def test_results_and_predictions_open_whole(unpacked):
    for name in pd.read_csv(unpacked / "forecasts.csv")["experiment"].unique():
        for kind, table in ("results", ozonelab.results(name)), ("predictions", ozonelab.predictions(name)):
            expected = pd.read_csv(unpacked / f"{name}_{kind}.csv")
            found = pd.read_csv(io.StringIO(table.to_csv()))[expected.columns]
            pd.testing.assert_frame_equal(found, expected, rtol=1e-4, check_dtype=False)


@pytest.mark.parametrize("name", ["hourly", "ahead", "daily"])
def test_the_outlook_is_as_it_was_and_comes_with_a_bulletin(unpacked, name):
    expected = pd.read_csv(unpacked / "outlooks.csv").query("experiment == @name")
    expected = expected[expected["version"] == expected["version"].min()]
    made = ozonelab.forecast(
        name,
        unpacked / "observations.csv",
        origin=ORIGIN,
        version=int(expected["version"].min()),
        bulletin=unpacked / "bulletin.html",
    )
    found = made.outlook.drop(columns="origin").astype({"day": "str", "exceedance": "str"})
    pd.testing.assert_frame_equal(found, expected[found.columns].reset_index(drop=True), rtol=2e-4, check_dtype=False)
    assert made.daily["category"].iloc[-1] in (unpacked / "bulletin.html").read_text()


def test_an_old_champion_is_listed_issued_and_verified(unpacked):
    listed = ozonelab.versions("ahead")
    assert listed[["version", "champion", "model"]].to_numpy().tolist() == [[1, True, "ridge"]]
    assert listed["rmse"][0] == pytest.approx(ozonelab.results("ahead").query("model == 'ridge'")["rmse"].iloc[0])
    table = ozonelab.read_data(unpacked / "observations.csv").table
    ozonelab.forecast("ahead", table.assign(o3=table["o3"].where(table["time"] < "2023-07-07 08:00")))
    results = ozonelab.verify("ahead", table).results
    assert {"ridge", "yesterday"} <= set(results["model"])
    assert results["n"].min() >= 35
