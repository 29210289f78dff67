"""Which edits to ozonelab's own code run a model again."""

import shutil
from pathlib import Path

import pytest

import ozonelab
from ozonelab.models.registry import find
from ozonelab.spec.task import Selection
from ozonelab.sweep import keys

MODELS = {name: find(name) for name in ("ridge", "rf", "lstm", "arima", "persistence")}
MODELS["selected"] = find("ridge").with_selection(Selection(method="forest"))


@pytest.fixture
def changed_by(tmp_path, monkeypatch):
    """Appends a text to a file in a copy of the package, and gives the models whose keys change."""
    shutil.copytree(Path(ozonelab.__file__).parent, tmp_path / "ozonelab", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(keys, "_ROOT", tmp_path)

    def now():
        keys.module_key.cache_clear()
        return {name: keys.code_key(model) for name, model in MODELS.items()}

    def changed_by(file, text="\nEDITED = 1\n"):
        before, path = now(), tmp_path / "ozonelab" / file
        path.write_text(path.read_text() + text)
        return {name for name, key in now().items() if key != before[name]}

    yield changed_by
    keys.module_key.cache_clear()


def test_only_the_models_that_run_the_edited_code(changed_by):
    assert changed_by("samples/preparation.py") == set(MODELS)
    assert changed_by("models/tabular/linear.py") == {"ridge", "selected"}
    assert changed_by("models/native/tree_split.py") == {"rf", "selected"}
    assert changed_by("models/tabular/selection.py") == {"selected"}
    assert changed_by("models/multistep/strategies.py") == {"ridge", "rf", "selected"}
    assert changed_by("models/deep/training.py") == {"lstm"}
    assert changed_by("models/pooled/mlp.py") == set()


def test_no_comment_version_or_new_model(changed_by):
    assert changed_by("samples/preparation.py", '\n# A comment\n"""A docstring."""\n') == set()
    assert changed_by("__init__.py", '\n__version__ = "99"\n') == set()
    assert changed_by("models/registry.py") == changed_by("models/parameters.py") == set()
