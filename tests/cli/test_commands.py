import ast
import io
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from toolkit import ozonelab_cli

import ozonelab
from ozonelab.cli.main import main

ROOT = Path(__file__).parents[2]
LAYERS = "spec standards data evaluation samples models pipeline operations report tracking sweep api cli".split()  # noqa: SIM905


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run baged_rf", "The nearest is 'bagged_rf'"),
        ("run bagged_rf --data nowhere.csv", "nowhere.csv"),
        ("run bagged_rf --set trials", "key=value"),
        ("run bagged_rf --set tuning.trails=3", "The nearest is 'trials'"),
        ("run bagged_rf --stations demo_urbn", "The nearest is 'demo_urban'"),
        ("run bagged_rf --set standard=whom", "The nearest is 'who'"),
        ("results bagged_rf", "nothing has been run"),
        ("forecast bagged_rf --data demo --origin 1/2/2024", "not one clear date"),
    ],
)
def test_a_mistake_gives_one_line_and_stores_nothing(home, capsys, words, message):
    assert main(words.split()) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n"), home.exists()) == ("", 1, False)


def test_list_and_help_load_no_heavy_library():
    code = "import sys; from ozonelab.cli.main import main; main(['list']); main([]); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert all(name in printed for name in ("best_48h", "bagged_reptree", "istanbul", "promote"))
    assert not {"numpy", "pandas", "pydantic", "mlflow", "ray"} & set(printed.splitlines()[-1].split())


def test_dry_run_counts_cells_and_trials(home, capsys):
    assert main(["run", "bagged_rf_paper", "--dry-run", "--stations", "demo_urban"]) == 0
    assert "20 cells (0 skipped), 212 trials" in capsys.readouterr().out  # 2 × (4 × 25 + 4) and 4 baselines


def test_a_launch_is_quiet_and_a_second_starts_no_ray(home):
    words = "run", "daily_max", "--models", "linear", "--stations", "demo_urban"
    first = ozonelab_cli(*words)
    assert all(re.match(r"daily_max: |\d+ of \d+ done|Quality checks", line) for line in first.stderr.splitlines()), (
        first.stderr
    )
    assert "SIMULATED" in first.stdout
    code = f"import sys; from ozonelab.cli.main import main; main({words}); print('ray' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("False\n")
    table = pd.read_csv(io.StringIO(ozonelab_cli("results", "daily_max", "--csv").stdout))
    assert table["rmse"].tolist() == pytest.approx(ozonelab.results("daily_max")["rmse"].tolist())


def test_the_reference_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "docs/make_reference.py"], text=True)
    assert made == (ROOT / "docs/reference.md").read_text(), "run: make reference"


def test_imports_point_one_way_and_each_library_has_one_home():
    homes = {"mlflow": "tracking/", "ray": "sweep/runner/", "optuna": "sweep/search.py"}
    package = Path(ozonelab.__file__).parent
    for path in package.glob("*/**/*.py"):
        file = path.relative_to(package)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                top, below, *_ = (getattr(node, "module", None) or node.names[0].name).split(".") + [""]  # noqa: RUF005
                assert file.as_posix().startswith(homes.get(top, "")), file
                if top == "ozonelab" and below in LAYERS:
                    assert LAYERS.index(below) <= LAYERS.index(file.parts[0]), file
