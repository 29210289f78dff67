"""Pages' templates, and a table as HTML, CSV, Markdown and LaTeX. Text stays text in each."""

import base64
import json
import re
import zlib
from collections.abc import Collection
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from ozonelab.data.export import to_csv_text
from ozonelab.report.latex import latex
from ozonelab.report.words import decimals, number, p_value

# A table begins with such columns, which say what each row is about.
NAMING = {"Rank", "Station", "Model", "Inputs", "Feature set", "Group", "Measure", "Measurements", "Days ahead"}


def template(name: str) -> jinja2.Template:
    """One of the HTML files in `assets`."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("ozonelab.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(name)


def numeric(table: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]


def shown(table: pd.DataFrame, p_values: Collection[str] = ()) -> list[list[str]]:
    """The header and the rows as text, with the same decimals down a column. `p_values` are headers."""
    columns = []
    for (header, values), is_number in zip(table.items(), numeric(table), strict=True):
        if not is_number:
            texts = [" ".join(str(value).split()) for value in values.astype(object).fillna("")]
        elif header in p_values:
            texts = [p_value(value) for value in values]
        else:
            numbers = values.to_numpy(dtype=float)
            sizes = np.abs(numbers[np.isfinite(numbers)])
            places = 0 if (sizes % 1 == 0).all() else min(decimals(np.quantile(sizes, 0.75)), 3)
            texts = [number(value, places) for value in numbers.tolist()]
        columns.append([header, *texts])
    return [list(row) for row in zip(*columns, strict=True)]


def exports(table: pd.DataFrame, text: list[list[str]]) -> dict[str, str]:
    """By file ending. CSV has the numbers in full; the others have `text`, as on the page."""
    right = numeric(table)
    markdown = [[re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", cell) for cell in row] for row in text]
    markdown.insert(1, ["---:" if is_number else "---" for is_number in right])
    names = max((at + 1 for at, header in enumerate(text[0][:4]) if header in NAMING), default=1)
    return {
        "csv": to_csv_text(table),
        "md": "".join(f"| {' | '.join(row)} |\n" for row in markdown),
        "tex": latex(text, right, names),
    }


def packed(value: object) -> str:
    """Compressed JSON, which the page unpacks only when a menu or a button needs it."""
    return base64.b64encode(zlib.compress(json.dumps(value, separators=(",", ":")).encode(), 1)).decode()


def unpacked(text: str) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(text)))
