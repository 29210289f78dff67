"""The example notebook runs as written. Its own cells check its results."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient


@pytest.mark.slow
def test_the_paper_notebook_runs(home, tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "examples" / "paper.ipynb", as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": str(tmp_path)}}).execute()
    shown = [output["data"] for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]
    assert sum("application/vnd.plotly.v1+json" in one for one in shown) == 2
    assert sum("<table" in one.get("text/html", "") for one in shown) >= 4
