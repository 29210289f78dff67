"""What an earlier release stored must open whole. Never remake these stores: add a migration."""

import io
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import ozonelab
from ozonelab.tracking.store import FORMAT, Store


@pytest.fixture
def unpacked(home):
    with tarfile.open(Path(__file__).with_name("stores") / "1.tar.xz") as archive:
        archive.extractall(home.parent, filter="data")
    return home.parent


def test_results_predictions_report_and_champion_open(unpacked):
    tables = {
        "results": ozonelab.results("old"),
        "predictions": ozonelab.predictions("old"),
        "forecast": ozonelab.forecast("old", unpacked / "observations.parquet").predictions,
    }
    for name, table in tables.items():
        expected = pd.read_csv(unpacked / f"{name}.csv")
        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(table.to_csv()))[expected.columns], expected, rtol=1e-4)
    assert tables["forecast"]["model"].nunique() == 5
    assert "The report" in ozonelab.write_report("old", unpacked / "report.html").read_text()


def test_a_newer_format_is_refused(unpacked):
    store = Store()
    store.client.set_experiment_tag(store.experiment("old").experiment_id, "ozonelab.format", FORMAT + 1)
    with pytest.raises(ozonelab.OzonelabError, match="newer ozonelab"):
        ozonelab.results("old")
