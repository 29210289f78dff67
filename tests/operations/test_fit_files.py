"""What a fit's file may hold."""

import gzip
import io
import pickle

import numpy as np
import pytest
from models.fitting import fit
from toolkit import small_network

from ozonelab.errors import TrackingError
from ozonelab.operations.storage.fit_files import fit_from_bytes, fit_to_bytes


@pytest.fixture(scope="module")
def ridge():
    return fit(small_network(days=40, stations=1), {"model": "ridge"})


def test_arrays_come_back_as_they_were(ridge):
    table = np.arange(6, dtype=np.float32).reshape(2, 3)
    arrays = [table, table.T, table[:, ::2], np.empty((0, 3), bool), np.array(1.5), np.array(["2024-07-01"], "M8[D]")]
    ridge.pipeline.model.kept_ = [*arrays, np.int16(3), table]
    content = fit_to_bytes(ridge.pipeline, ridge.cell.recipe)
    loaded = fit_from_bytes(content, ridge.cell.recipe)
    assert gzip.decompress(content)
    for found, given in zip(loaded.model.kept_, ridge.pipeline.model.kept_, strict=True):
        np.testing.assert_array_equal(found, given, strict=True)
        assert type(found) is type(given)
    assert loaded.model.kept_[0] is loaded.model.kept_[-1]
    assert loaded.model.kept_[1].flags.writeable
    np.testing.assert_array_equal(loaded.predict(ridge.panel, ridge.fold.test), ridge.predict())


@pytest.mark.parametrize("name", [None, "fractions:Fraction", "sklearn.base:clone", "ozonelab:Store"])
def test_a_plain_file_that_names_anything_but_a_model_is_refused(ridge, name):
    class Naming(pickle.Pickler):
        def persistent_id(self, obj):
            return ("class", name) if name and obj is len else None

    Naming(stream := io.BytesIO()).dump({"model": len})
    with pytest.raises(TrackingError, match="was not loaded"):
        fit_from_bytes(gzip.compress(stream.getvalue()), ridge.cell.recipe)
