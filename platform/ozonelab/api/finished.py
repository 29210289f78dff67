"""A finished launch, as Python and notebooks get it."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ozonelab.evaluation.launch import BASELINE, SCORED, Status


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

    @property
    def ok(self) -> bool:
        """Nothing failed, and something ran."""
        status, baseline = self.results["status"], self.results["feature_set"] == BASELINE
        ran = status.isin(SCORED) & (~baseline | baseline.all())
        return bool(ran.any() and not (status == Status.FAILED).any() and not self.results["failed_trials"].any())


def file_stem(name: str) -> str:
    """For an experiment's files. Names that differ only in characters that a file cannot have stay apart."""
    plain = re.sub(r"[^\w-]", "_", name)
    if plain == name and len(name.encode()) <= 200:
        return name
    return f"{plain[:50]}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
