"""Columns of entries as labels or numbers. Slow steps run on each distinct entry once."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ozonelab.data.reading.series import NeedsSettings

Column: TypeAlias = pa.ChunkedArray

# The start of text that a spreadsheet would run. Apostrophes count in, so that adding one can be undone.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
MISSING_CODES = (-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999)
_BLANKS = ["", "NA", "N/A", "NaN", "nan", "None", "null", "-", "--", "---", ".", "?", "#N/A", "n.a.", "No data"]
_BLANKS += ["NoData", "Missing", "calm", "cv", "VRB", "variable", "n. def.", "ND", "N/D", "S/D", "k.A.", "—", "–"]
_BLANKS += ["CAL", "Calib", "Zero", "Span", "Maint", "InVld", "<Samp", "Down"]  # what loggers write
_COMMON_BLANKS = pa.array(_BLANKS)
_POINTS = ["n", "nne", "ne", "ene", "e", "ese", "se", "sse", "s", "ssw", "sw", "wsw", "w", "wnw", "nw", "nnw"]
COMPASS = {point: 22.5 * number for number, point in enumerate(_POINTS)}
_MARKED = re.compile(r"[-+]?\d+(?:[.,]\d+)? ?(\D{1,6})")


def is_numeric(column: Column) -> bool:
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)


def distinct(column: Column) -> tuple[np.ndarray, pd.Series]:
    """The distinct entries as trimmed text, and each row's place among them."""
    values = pc.unique(column)
    text = pc.replace_substring_regex(values.cast(pa.string()).fill_null(""), r'^\s+"(.*)"\s*$', r"\1")
    return pc.index_in(column, values).to_numpy(), pc.utf8_trim_whitespace(text).to_pandas()


def labels(column: Column, escaped: bool = False) -> pd.Categorical:
    """Entries as text. In `escaped` entries, a leading apostrophe that kept a formula inert is removed."""
    rows, text = distinct(column)
    text = text.str.normalize("NFC")
    if escaped:
        text = text.str.replace(f"^'({FORMULA.pattern})", r"\1", regex=True)
    return pd.Categorical(text).take(rows)


def whole_number(code: str) -> str:
    """A code without the decimals that a spreadsheet may have given it."""
    is_decimal = re.fullmatch(r"-?[0-9]{1,15}([.,]0+|([.,][0-9]+)?E\+0[0-9])", code)
    return f"{float(code.replace(',', '.')):.15g}" if is_decimal else code


def split_mark(entry: str) -> str:
    """The mark that follows a number, as in `12#`, if there is one."""
    return match[1] if (match := _MARKED.fullmatch(entry)) else ""


def decimal_mark(columns: Iterable[Column]) -> str | None:
    """The mark that a sample of the entries proves, as 12,5 does and 1,234 does not."""
    samples = [
        chunk[:: len(chunk) // 300 + 1] if len(chunk) < 100_000 else chunk[:300]
        for column in columns
        if not is_numeric(column)
        for chunk in column.chunks[:: column.num_chunks // 8 + 1]
    ]
    entries = distinct(pa.chunked_array([sample.cast(pa.string()) for sample in samples], pa.string()))[1]
    entries = entries[~entries.str.contains(AMBIGUOUS)]
    points, commas = (entries.str.fullmatch(rf"-?[\d{rest}]*[{mark}]\d+").sum() for mark, rest in (".,", ",."))
    return None if points == commas else "." if points > commas else ","


def numbers(
    column: Column, mark: str | None, name: str, words: Mapping[str, float] | None = None, valid: Sequence[str] = ()
) -> tuple[np.ndarray, dict[str, int]]:
    """The entries as floats, and how often each entry occurs that is neither a number nor a blank.

    `words` stand for numbers, and the flags in `valid` may follow one.
    """
    if is_numeric(column) or mark == ".":
        try:
            plain = column if is_numeric(column) else pc.if_else(pc.is_in(column, _COMMON_BLANKS), None, column)
            plain[:100].cast(pa.float64(), safe=False)  # Failing is slow, so fail early.
            values = plain.cast(pa.float64(), safe=False).to_numpy()
            if not np.isinf(values).any():
                return values, {}
        except pa.ArrowInvalid:
            pass
    rows, entries = distinct(column)
    if valid:
        entries = entries.str.replace(rf"(?i)(\d) ?({'|'.join(map(re.escape, valid))})$", r"\1", regex=True)
    text = (
        _with_decimal_point(entries, mark, name)
        if pc.any(pc.match_substring_regex(pa.array(entries), r"\pN")).as_py()
        else entries
    )
    values = pa.array(text.where(text.str.fullmatch(NUMBER))).cast(pa.float64()).to_numpy(zero_copy_only=False)
    values = np.where(np.isfinite(values), values, np.nan)
    if words:
        values = np.where(np.isnan(values), entries.str.lower().map(dict(words)).to_numpy(dtype=float), values)
    unreadable = np.isnan(values) & ~entries.str.lower().isin([blank.lower() for blank in _BLANKS]).to_numpy()
    counts = np.bincount(rows, minlength=len(entries))
    return values[rows], dict(zip(entries[unreadable], counts[unreadable].tolist(), strict=True))


def _with_decimal_point(entries: pd.Series, mark: str | None, name: str) -> pd.Series:
    text = entries.str.normalize("NFKC").str.replace("−", "-").str.replace(r"(\d)[ '](\d{3})", r"\1\2", regex=True)
    unsure = text.str.contains(AMBIGUOUS)
    if mark is None and unsure.any():
        raise NeedsSettings(
            f"'{text[unsure].iloc[0]}' in column '{name}' may hold a decimal mark or a thousands separator. "
            "Set data.decimal to '.' or ','.",
            {"decimal": text[unsure].iloc[0][-4]},
        )
    for decimal, thousands in (".,", ",."):
        grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{decimal}]\d*)?")
        text = text.mask(grouped & (~unsure | (mark == decimal)), text.str.replace(thousands, ""))
    return text.str.replace(",", ".")
