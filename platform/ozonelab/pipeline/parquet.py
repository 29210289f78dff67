"""A cell's tables as Parquet, straight from their arrays."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ozonelab.evaluation.launch import CELL


def cell_parquet(labels: Sequence[str], tables: Sequence[Mapping[str, Any]]) -> bytes:
    """The tables' rows, after columns with the station, the model and the feature set, which `labels` names."""
    schema = _schema(tuple((name, column.dtype) for name, column in tables[0].items()))
    batches = []
    for table in tables:
        columns = [pa.array(column, schema.field(name).type, from_pandas=True) for name, column in table.items()]
        codes = pa.array(np.zeros(len(columns[0]), np.int8))
        names = [pa.DictionaryArray.from_arrays(codes, pa.array([label], pa.string())) for label in labels]
        batches.append(pa.RecordBatch.from_arrays(names + columns, schema=schema))
    encodings = {field.name: encoding for field in schema if (encoding := _encoding(field.type))}
    file = pa.BufferOutputStream()
    pq.write_table(
        pa.Table.from_batches(batches),
        file,
        compression="zstd",
        write_statistics=False,
        use_dictionary=[name for name in schema.names if name not in encodings],
        column_encoding=encodings,
    )
    return file.getvalue().to_pybytes()


def _encoding(kind: pa.DataType) -> str | None:
    """These are quicker than looking for repeated values, and make the file a third smaller."""
    if pa.types.is_floating(kind):
        return "BYTE_STREAM_SPLIT"
    return "DELTA_BINARY_PACKED" if pa.types.is_integer(kind) or pa.types.is_timestamp(kind) else None


@cache
def _schema(dtypes: tuple[tuple[str, Any], ...]) -> pa.Schema:
    """With the note that lets pandas read each column back as it was. Making that takes longer than writing a file."""
    empty = pd.DataFrame({name: pd.Series(dtype="str" if kind == np.object_ else kind) for name, kind in dtypes})
    schema = pa.Schema.from_pandas(empty, preserve_index=False)
    labels = [pa.field(name, pa.dictionary(pa.int8(), pa.string())) for name in CELL]
    return pa.schema([*labels, *schema], schema.metadata)
