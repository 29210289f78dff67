"""The adapters, on tiny models with random weights."""

import importlib.util
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from models.fitting import cell_of, fit
from toolkit import scramble_after, small_network

from ozonelab.errors import SpecError
from ozonelab.operations.storage.fit_files import fit_from_bytes, fit_to_bytes

needs_extra = pytest.mark.skipif(not importlib.util.find_spec("chronos"), reason="the extra is not installed")
LEVELS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
TASK = {"origin_hour": 7, "delay": {"o3": "2h"}}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    import torch
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model
    from chronos.chronos_bolt import ChronosBoltModelForForecasting
    from transformers import T5Config

    torch.manual_seed(0)
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2, "initializer_factor": 1.0}
    patches = {"context_length": 64, "input_patch_size": 8, "input_patch_stride": 8, "quantiles": LEVELS}
    patches["use_reg_token"] = True
    two = Chronos2CoreConfig(**sizes, chronos_config=patches | {"output_patch_size": 8, "max_output_patches": 4})
    bolt = T5Config(**sizes, decoder_start_token_id=0, chronos_config=patches | {"prediction_length": 16})
    two.chronos_pipeline_class, bolt.chronos_pipeline_class = "Chronos2Pipeline", "ChronosBoltPipeline"
    root = tmp_path_factory.mktemp("weights")
    Chronos2Model(two).save_pretrained(root / "chronos2")
    ChronosBoltModelForForecasting(bolt).save_pretrained(root / "chronos_bolt")
    return root


def entry(name, folder, **params):
    return {"model": name, "weights": str(folder), "params": {"context": 48} | params}


@needs_extra
@pytest.mark.slow
@pytest.mark.parametrize("name", ["chronos2", "chronos_bolt"])
def test_it_gives_the_librarys_quantiles_at_the_right_leads(name, folders):
    import torch
    from chronos import BaseChronosPipeline

    fitted = fit(small_network(40, 1), entry(name, folders / name), {}, **TASK)
    samples = fitted.pipeline.preparation.samples(fitted.panel, fitted.fold.test)
    forecast, origin = fitted.pipeline.model.predict(samples), fitted.fold.test[1]
    past = torch.tensor(fitted.panel.values["o3"][0, origin - 49 : origin - 1], dtype=torch.float32)
    expected = BaseChronosPipeline.from_pretrained(folders / name).predict([past], prediction_length=8)[0]
    given = np.array([forecast.quantiles[level][0, 1] for level in LEVELS])
    np.testing.assert_allclose(given, np.sort(expected.reshape(9, 8)[:, 2:], axis=0), rtol=1e-3, atol=1e-2)
    np.testing.assert_array_equal(forecast.point, forecast.quantiles[0.5])
    assert "may have seen public data" in fitted.pipeline.model.describe()["pretrained"]

    content = fit_to_bytes(fitted.pipeline, fitted.cell.recipe)
    again = fit_from_bytes(content, fitted.cell.recipe).predict(fitted.panel, fitted.fold.test)
    np.testing.assert_array_equal(again, fitted.predict())


@needs_extra
@pytest.mark.slow
def test_chronos2_reads_inputs_and_neighbours_but_not_the_future(folders):
    features, observations = {"inputs": ["no2"], "known_ahead": ["temperature"]}, small_network(40, 2)

    def forecast(data, features=features, **params):
        fitted = fit(data, entry("chronos2", folders / "chronos2", **params), features, **TASK)
        samples = fitted.pipeline.preparation.samples(fitted.panel, fitted.fold.test)
        return fitted.pipeline.model.predict(samples).point[:, 0], fitted.panel.clock.times(fitted.fold.test)[0]

    whole, origin = forecast(observations)
    origin = pd.Timestamp(origin)
    changed = scramble_after(observations, origin, origin - pd.Timedelta(hours=1), keep=["temperature"])
    np.testing.assert_allclose(forecast(changed)[0], whole, rtol=1e-5)
    assert not np.allclose(forecast(scramble_after(observations, origin))[0], whole, rtol=1e-5)
    assert not np.allclose(forecast(observations, neighbours=0)[0], whole, rtol=1e-5)
    assert not np.allclose(forecast(observations, features | {"inputs": []})[0], whole, rtol=1e-5)


@needs_extra
@pytest.mark.slow
def test_the_key_follows_the_weights_and_not_their_folder(folders, tmp_path):
    def cell(folder):
        return cell_of(small_network(40, 1), entry("chronos_bolt", folder))[1]

    copy = shutil.copytree(folders / "chronos_bolt", tmp_path / "copy")
    before = cell(copy)
    assert before.key == cell(folders / "chronos_bolt").key
    shutil.copy(folders / "chronos2/model.safetensors", copy)
    assert cell(copy).key != before.key
    with pytest.raises(SpecError, match="have the revision"):
        before.recipe.model.load_all()
    with pytest.raises(SpecError, match="needs ChronosBoltPipeline"):
        cell(folders / "chronos2").recipe.model.load_all()
    with pytest.raises(SpecError, match="is no folder with"):
        cell(tmp_path / "absent")


def test_without_the_extra_the_message_says_what_to_install():
    program = """
import sys
sys.modules["chronos"] = None
from ozonelab.errors import SpecError
from ozonelab.models.resolve import resolve
from ozonelab.spec.models import ModelEntry
from ozonelab.spec.task import Task
try:
    resolve("chronos2", ModelEntry(), Task())
except SpecError as error:
    print(error, {"torch", "transformers", "huggingface_hub"} & sys.modules.keys())
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "pip install 'ozonelab[pretrained]' set()" in printed
