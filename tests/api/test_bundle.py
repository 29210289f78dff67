import shutil

import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from toolkit import small_network

import ozonelab
from ozonelab.api.history.bundle import bundle, repeat
from ozonelab.cli.main import main
from ozonelab.errors import DataError, SpecError

MODEL = """
from sklearn.linear_model import Ridge
from strength import ALPHA

class Mine(Ridge):
    def __init__(self, api_key=None):
        super().__init__(ALPHA)
        self.api_key = api_key
"""


@pytest.mark.slow
def test_a_launch_is_repeated_from_its_folder_and_the_data_alone(tmp_path, module_home, warm_ray, capsys):
    work, saved = tmp_path / "work", tmp_path / "saved"
    work.mkdir()
    (work / "mine.py").write_text(MODEL)
    (work / "strength.py").write_text("ALPHA = 300.0")
    (work / "inputs.py").write_text("def doubled(table):\n    return 2 * table['no2']\n")
    table = small_network(stations=1).table
    table.to_parquet(tmp_path / "site.parquet")
    models = {
        "mine": {"model": f"{work}/mine.py:Mine", "params": {"api_key": "hunter" + "2"}},
        "scaled": make_pipeline(StandardScaler(), Ridge(5.0)),
    }
    experiment = {"name": "paper", "split": {"test": "20d"}, "task": {"horizon": 2}, "models": models}
    derived = {"twice": {"function": f"{work}/inputs.py:doubled", "reads": ["no2"]}}
    experiment["feature_sets"] = {"all": {"derived": derived, "inputs": ["twice"], "ozone_lags": 2}}
    assert ozonelab.run(experiment, tmp_path / "site.parquet", quiet=True).ok
    shutil.rmtree(work)

    warnings = bundle("paper", saved).warnings
    assert any("api_key was left out" in warning for warning in warnings)
    everything = "".join(file.read_text() for file in saved.rglob("*") if file.is_file())
    assert not [text for text in ("hunter2", str(tmp_path), str(module_home)) if text in everything]
    with pytest.raises(SpecError, match="exists already"):
        bundle("paper", saved)
    with pytest.raises(SpecError, match="--data"):
        repeat(saved)

    assert main(["repeat", str(saved), "--data", str(tmp_path / "site.parquet")]) == 0
    assert "agree to within 0.1%" in capsys.readouterr().out
    changed = repeat(saved, table.assign(o3=table["o3"] * 1.1), quiet=True)
    assert not changed.agrees
    assert [change.partition(":")[0] for change in changed.changes] == list(table["station"].unique())
    assert {"mine", "scaled"} <= set(changed.differences["model"])


def test_another_folder_is_no_bundle(tmp_path):
    with pytest.raises(DataError, match="ozonelab bundle"):
        repeat(tmp_path)
