"""Which cells of a launch are explained, and the job that explains one."""

from typing import Any

import numpy as np
import pandas as pd

from ozonelab.evaluation.explanation import Explanation
from ozonelab.evaluation.launch import BASELINE, PAIR
from ozonelab.evaluation.leaderboard import leaderboard
from ozonelab.pipeline.explanation import explain
from ozonelab.samples.panel import Panel
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.plan import Plan
from ozonelab.sweep.trial import splits_of, targets

_FORECASTS, _FEWEST_ORIGINS = 2000, 120
_SHUFFLES = 3
_MOST_CELLS = 12
_MOST_POOLED_STATIONS = 24
"""A pooled model is fitted again at all its stations and forecasts them dozens of times, so no sample would do."""


def cells_to_explain(plan: Plan, results: pd.DataFrame) -> list[Cell]:
    """On a large network, the winner is explained at stations that are evenly spread over the list of all."""
    if plan.experiment.explain == "all":
        return [cell for cell in plan.cells if cell.feature_set != BASELINE]
    return _sample(_winning_cells(plan, results))


def explanation_note(plan: Plan, results: pd.DataFrame) -> str | None:
    """Says so if the winner is not explained at all of its stations."""
    cells = _winning_cells(plan, results)
    explained, stations = (sum(len(cell.stations) for cell in some) for some in (_sample(cells), cells))
    if explained == stations:
        return None
    model, remedy = cells[0].model, "`explain: all` explains every model at every station."
    if not explained:
        return f"{model} is not explained, as that would fit it again at all {stations:,} stations. {remedy}"
    return f"{model} is explained at a sample of {explained} of its {stations:,} stations. {remedy}"


def _winning_cells(plan: Plan, results: pd.DataFrame) -> list[Cell]:
    """With `explain: winner`, those of the model and feature set that lead on validation, baselines aside."""
    if plan.experiment.explain != "winner":
        return []
    board = leaderboard(results, plan.experiment.tuning.metric)
    winner = board.loc[board["feature_set"] != BASELINE, PAIR].head(1).to_numpy().tolist()
    return [cell for cell in plan.cells if [cell.model, cell.feature_set] in winner]


def _sample(cells: list[Cell]) -> list[Cell]:
    small = [cell for cell in cells if len(cell.stations) <= _MOST_POOLED_STATIONS]
    positions = np.linspace(0, len(small) - 1, min(len(small), _MOST_CELLS))
    return [small[round(position)] for position in positions]


def explain_cell(panel: Panel, cell: Cell, setting: dict[str, Any]) -> list[Explanation]:
    """One per station. A sweep keeps no fitted models, so the test's first fit is made again."""
    splits = splits_of(cell, panel)
    pipeline = cell.recipe.pipeline(setting, cell.seed).fit(panel, splits.test_fold(0))
    count = min(max(_FORECASTS // len(splits.leads), _FEWEST_ORIGINS), len(splits.test_origins))
    origins = np.sort(np.random.default_rng(0).choice(splits.test_origins, count, replace=False))
    return explain(
        lambda samples: pipeline.forecast_samples(panel, samples).point,
        pipeline.preparation.samples(panel, origins),
        cell.recipe.columns,
        cell.recipe.reads_ozone,
        targets(panel.observed, splits, origins),
        metric="mae" if cell.search.metric == "mae" else "rmse",
        # A pooled model forecasts every station at once, which is slow and gives many cases.
        shuffles=1 if len(cell.stations) > 1 else _SHUFFLES,
    )
