"""A user's own model: what it declares, and what makes it run again."""

import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from models.fitting import cell_of, fit
from toolkit import small_network

from ozonelab.errors import SpecError

CONSTANT = """
import sys
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator

sys.path.append(str(Path(__file__).parent.parent / "library"))
from elsewhere import FAR
from tools.numbers import NEAR


class Constant(BaseEstimator):
    capabilities = {"files": ["../tables/offset.txt"], "transform": "none"}

    def fit(self, X, y):
        self.level_ = NEAR + FAR + float((Path(__file__).parent / "../tables/offset.txt").read_text())
        return self

    def predict(self, X):
        return np.full(len(X), self.level_)
"""
PROJECT = {
    "study/constant.py": CONSTANT,
    "study/tools/__init__.py": "BASE = 1",
    "study/tools/numbers.py": "from . import BASE\nNEAR = BASE + 1",
    "library/elsewhere.py": "FAR = 1",
    "tables/offset.txt": "1",
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(files):
        for name, text in files.items():
            (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "project" / name).write_text(text)
        return tmp_path / "project"

    return write


@pytest.mark.parametrize("edited", list(PROJECT)[1:])
def test_an_edit_to_anything_that_it_imports_or_declares_runs_it_again(write, edited):
    entry = {"model": f"{write(PROJECT)}/study/constant.py:Constant"}
    before = fit(small_network(30, 1), entry)
    assert (before.predict() == 4).all()
    write({edited: PROJECT[edited].replace("1", "11")})
    after = fit(small_network(30, 1), entry)
    assert (after.predict() == 14).all()
    assert after.cell.key != before.cell.key


def test_comments_and_docstrings_do_not(write):
    entry = {"model": f"{write(PROJECT)}/study/constant.py:Constant"}
    before = cell_of(small_network(30, 1), entry)[1].key
    write({"study/constant.py": '"""Mine."""\n# a note\n' + CONSTANT.replace("y):\n", 'y):\n        """Fit."""\n')})
    assert cell_of(small_network(30, 1), entry)[1].key == before


def test_its_code_and_files_travel(write):
    folder = write(PROJECT)
    model = cell_of(small_network(30, 1), {"model": f"{folder}/study/constant.py:Constant"})[1].recipe.model
    shutil.rmtree(folder)
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).build({}).fit(0, 0).level_)"
    done = subprocess.run([sys.executable, "-c", program], input=pickle.dumps(model), capture_output=True)
    assert done.stdout.strip() == b"4.0", done.stderr


def test_a_regressor_can_ask_for_column_names_and_an_instance_is_a_model(write):
    text = """
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

NEWEST = make_pipeline(make_column_transformer(("passthrough", ["o3_lag1"])), LinearRegression())
"""
    entry = {"model": f"{write({'named.py': text})}/named.py:NEWEST", "column_names": True}
    expected = fit(small_network(30, 1), {"model": "linear"}, {"ozone_lags": 1}).predict()
    np.testing.assert_allclose(fit(small_network(30, 1), entry).predict(), expected, rtol=1e-6)


def test_a_forecaster_declares_what_a_shipped_one_can(write):
    text = """
import numpy as np
from ozonelab.models.forecaster import Forecaster


class NetworkMean(Forecaster):
    capabilities = {"pooled": True, "learns": False, "gpu": True, "revision": "v1"}

    def fit(self, samples):
        return self

    def predict(self, samples):
        return np.broadcast_to(samples.ozone[:, samples.origins, None].mean(axis=0), samples.shape)
"""
    entry = {"model": f"{write({'network_mean.py': text})}/network_mean.py:NetworkMean"}
    fitted = fit(small_network(30), entry, refit_every="1d")
    assert (len(fitted.cell.stations), fitted.cell.refits) == (2, 1)
    assert fitted.cell.recipe.model.gpu
    assert fitted.cell.recipe.reads_ozone
    np.testing.assert_array_equal(*fitted.predict())
    assert cell_of(small_network(30), entry | {"revision": "v2"}, refit_every="1d")[1].key != fitted.cell.key

    write({"network_mean.py": text.replace('"pooled"', '"poled"')})
    with pytest.raises(SpecError, match="nearest is 'pooled'"):
        cell_of(small_network(30), entry)


def test_a_declared_file_must_exist(write):
    with pytest.raises(SpecError, match=r"absent\.csv does not exist"):
        cell_of(small_network(30, 1), {"model": f"{write(PROJECT)}/study/constant.py:Constant", "files": "absent.csv"})
