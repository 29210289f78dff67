"""Columns of cells as labels or numbers. Slow steps run on each distinct cell once."""

import re
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ozonelab.errors import DataError

Column: TypeAlias = pa.ChunkedArray

# The start of text that a spreadsheet would run. Apostrophes count in, so that adding one can be undone.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
MISSING_CODES = (-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999)
_BLANKS = ["", "NA", "N/A", "NaN", "nan", "None", "null", "-", "--", "---", ".", "?", "#N/A", "n.a.", "No data"]
_BLANKS += ["NoData", "Missing", "calm", "cv", "VRB", "variable"]
_COMMON_BLANKS = pa.array(_BLANKS)
_COMPASS = ["n", "nne", "ne", "ene", "e", "ese", "se", "sse", "s", "ssw", "sw", "wsw", "w", "wnw", "nw", "nnw"]


def is_numeric(column: Column) -> bool:
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)


def distinct(column: Column) -> tuple[np.ndarray, pd.Series]:
    """The distinct cells as trimmed text, and each row's place among them."""
    values = pc.unique(column)
    text = pc.replace_substring_regex(values.cast(pa.string()).fill_null(""), r'^\s+"(.*)"\s*$', r"\1")
    return pc.index_in(column, values).to_numpy(), pc.utf8_trim_whitespace(text).to_pandas()


def labels(column: Column, escaped: bool = False) -> pd.Categorical:
    """Cells as text. In `escaped` cells, a leading apostrophe that kept a formula inert is removed."""
    rows, text = distinct(column)
    if escaped:
        text = text.str.replace(f"^'({FORMULA.pattern})", r"\1", regex=True)
    return pd.Categorical(text).take(rows)


def decimal_mark(columns: Iterable[Column]) -> str | None:
    """The mark that a sample of the cells proves, as 12,5 does and 1,234 does not."""
    samples = [
        chunk[:: len(chunk) // 300 + 1] if len(chunk) < 100_000 else chunk[:300]
        for column in columns
        if not is_numeric(column)
        for chunk in column.chunks[:: column.num_chunks // 8 + 1]
    ]
    cells = distinct(pa.chunked_array([sample.cast(pa.string()) for sample in samples], pa.string()))[1]
    cells = cells[~cells.str.contains(AMBIGUOUS)]
    points, commas = (cells.str.fullmatch(rf"-?[\d{rest}]*[{mark}]\d+").sum() for mark, rest in (".,", ",."))
    return None if points == commas else "." if points > commas else ","


def numbers(column: Column, mark: str | None, name: str, compass: bool = False) -> tuple[np.ndarray, dict[str, int]]:
    """The cells as floats, and how often each cell occurs that is neither a number nor a blank."""
    if is_numeric(column) or mark == ".":
        try:
            plain = column if is_numeric(column) else pc.if_else(pc.is_in(column, _COMMON_BLANKS), None, column)
            plain[:100].cast(pa.float64(), safe=False)  # Failing is slow, so fail early.
            values = plain.cast(pa.float64(), safe=False).to_numpy()
            if not np.isinf(values).any():
                return values, {}
        except pa.ArrowInvalid:
            pass
    rows, cells = distinct(column)
    text = (
        _with_decimal_point(cells, mark, name)
        if pc.any(pc.match_substring_regex(pa.array(cells), r"\pN")).as_py()
        else cells
    )
    values = pa.array(text.where(text.str.fullmatch(NUMBER))).cast(pa.float64()).to_numpy(zero_copy_only=False)
    if compass:
        points = cells.str.lower().map({point: 22.5 * number for number, point in enumerate(_COMPASS)})
        values = np.where(np.isnan(values), points.to_numpy(dtype=float), values)
    values = np.where(np.isfinite(values), values, np.nan)
    unreadable = np.isnan(values) & ~cells.str.lower().isin([blank.lower() for blank in _BLANKS]).to_numpy()
    counts = np.bincount(rows, minlength=len(cells))
    return values[rows], dict(zip(cells[unreadable], counts[unreadable].tolist(), strict=True))


def _with_decimal_point(cells: pd.Series, mark: str | None, name: str) -> pd.Series:
    text = cells.str.normalize("NFKC").str.replace("−", "-").str.replace(r"(\d)[ '](\d{3})", r"\1\2", regex=True)
    unsure = text.str.contains(AMBIGUOUS)
    if mark is None and unsure.any():
        raise DataError(
            f"'{text[unsure].iloc[0]}' in column '{name}' may hold a decimal mark or a thousands separator. "
            "Set data.decimal to '.' or ','."
        )
    for decimal, thousands in (".,", ",."):
        grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{decimal}]\d*)?")
        text = text.mask(grouped & (~unsure | (mark == decimal)), text.str.replace(thousands, ""))
    return text.str.replace(",", ".")
