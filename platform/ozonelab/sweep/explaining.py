"""Which cells of a launch are explained, and the job that explains one."""

from typing import Any

import numpy as np
import pandas as pd

from ozonelab.evaluation.explanation import Explanation
from ozonelab.evaluation.launch import BASELINE
from ozonelab.evaluation.leaderboard import leaderboard
from ozonelab.pipeline.explanation import explain
from ozonelab.samples.panel import Panel
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.plan import Plan
from ozonelab.sweep.trial import splits_of, targets

_FORECASTS, _FEWEST_ORIGINS = 2000, 120
_SHUFFLES = 3


def cells_to_explain(plan: Plan, results: pd.DataFrame) -> list[Cell]:
    """The winner is the model and feature set that lead on validation, baselines aside."""
    models = [cell for cell in plan.cells if cell.feature_set != BASELINE]
    if plan.experiment.explain != "winner":
        return models if plan.experiment.explain == "all" else []
    board = leaderboard(results, plan.experiment.tuning.metric)
    winner = board.loc[board["feature_set"] != BASELINE, ["model", "feature_set"]].head(1).to_numpy().tolist()
    return [cell for cell in models if [cell.model, cell.feature_set] in winner]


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
