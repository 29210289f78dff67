"""A table as the page shows it, and as CSV, Markdown and LaTeX. Text stays text in each."""

import re

import numpy as np
import pandas as pd

from ozonelab.data.export import to_csv_text
from ozonelab.report.view import decimals, number, p_value

LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # after \\ these would be read as its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
)


def numeric(table: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]


def shown(table: pd.DataFrame) -> list[list[str]]:
    """The header and the rows as text, with the same decimals down a column. A p-value's header ends in "p"."""
    columns = []
    for (header, values), is_number in zip(table.items(), numeric(table), strict=True):
        if not is_number:
            texts = [" ".join(str(value).split()) for value in values.astype(object).fillna("")]
        elif header.split()[-1] == "p":
            texts = [p_value(value) for value in values]
        else:
            values = values.astype(float)
            sizes = values[np.isfinite(values)].abs()
            places = 0 if (sizes % 1 == 0).all() else min(decimals(sizes.quantile(0.75)), 3)
            texts = [number(value, places) for value in values]
        columns.append([header, *texts])
    return [list(row) for row in zip(*columns, strict=True)]


def exports(table: pd.DataFrame, text: list[list[str]]) -> dict[str, str]:
    """By file ending. CSV has the numbers in full; the others have `text`, as on the page."""
    right = numeric(table)
    markdown = [[re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", cell) for cell in row] for row in text]
    markdown.insert(1, ["---:" if is_number else "---" for is_number in right])
    header, *rows = (" & ".join(cell.translate(LATEX) for cell in row) + r" \\" for row in text)
    alignment = "".join("r" if is_number else "l" for is_number in right)
    latex = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    return {
        "csv": to_csv_text(table),
        "md": "".join(f"| {' | '.join(row)} |\n" for row in markdown),
        "tex": "\n".join(latex) + "\n",
    }
