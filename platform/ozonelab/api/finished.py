"""A finished launch, as Python and notebooks get it."""

import hashlib
import html
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ozonelab.evaluation.launch import BASELINE, SCORED, Status

if TYPE_CHECKING:
    import plotly.graph_objects as go

    from ozonelab.report.reader import Report

_SHOWN_ROWS = 15


@dataclass(frozen=True)
class Finished:
    name: str
    results: pd.DataFrame
    """`attrs` holds the `unit`, the `metric`, the `caveats` and whether the data is `simulated`."""
    leaderboard: pd.DataFrame
    report: Path
    link: str
    """The launch's runs in the MLflow UI."""
    computed: int
    """How many trials and tests were run, as against reused."""
    launch: int
    """Its number."""
    is_new: bool
    """False if the latest launch held all of this already."""
    finding: list[str]
    """The report's first lines."""
    page: bytes = field(repr=False)
    """The report itself, since the next launch replaces the file."""

    @property
    def charts(self) -> dict[str, list[str]]:
        """The titles of the report's charts, each with the views in its menu."""
        return self._contents.charts

    @property
    def tables(self) -> list[str]:
        """The titles of the report's tables."""
        return self._contents.tables

    def figure(self, title: str, view: str | None = None) -> "go.Figure":
        """One of the report's charts, as a Plotly figure."""
        return self._contents.figure(title, view)

    def table(self, title: str, view: str | None = None) -> pd.DataFrame:
        """One of the report's tables, or the numbers behind one of its charts."""
        return self._contents.table(title, view)

    @property
    def ok(self) -> bool:
        """Nothing failed, and something ran."""
        status, baseline = self.results["status"], self.results["feature_set"] == BASELINE
        ran = status.isin(SCORED) & (~baseline | baseline.all())
        return bool(ran.any() and not (status == Status.FAILED).any() and not self.results["failed_trials"].any())

    @cached_property
    def _contents(self) -> "Report":
        from ozonelab.report.reader import Report

        return Report(self.page.decode())

    def __repr__(self) -> str:
        heading, *lines = self._summary()
        return "\n".join(
            [heading, *lines, self._leaders().to_string(index=False, float_format="{:.3f}".format, na_rep="")]
        )

    def _repr_html_(self) -> str:
        heading, *lines = map(html.escape, self._summary())
        table = self._leaders().to_html(index=False, float_format="{:.3f}".format, na_rep="")
        return f"<h4>{heading}</h4>{''.join(f'<p>{line}</p>' for line in lines)}{table}"

    def _summary(self) -> list[str]:
        unit = self.results["unit"].iloc[0] or "the unit of the files"
        lines = [f"{self.name}, launch {self.launch}. Errors in {unit}.", *self.finding]
        if self.results["simulated"].any():
            lines.append("The data is SIMULATED.")
        if failed := (self.results["status"] == Status.FAILED).sum():
            lines.append(f"{failed} cells failed. `results` gives the reasons.")
        return [*lines, *self.results.attrs["caveats"]]

    def _leaders(self) -> pd.DataFrame:
        metric = self.results.attrs["metric"]
        columns = dict.fromkeys(["model", "feature_set", f"val_{metric}", metric, "rmse", "mae", "skill"])
        return self.leaderboard.reindex(columns=[*columns, "baseline", "verdict"]).head(_SHOWN_ROWS)


def file_stem(name: str) -> str:
    """For an experiment's files. Names that differ only in characters that a file cannot have stay apart."""
    plain = re.sub(r"[^\w-]", "_", name)
    if plain == name and len(name.encode()) <= 200:
        return name
    return f"{plain[:50]}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
