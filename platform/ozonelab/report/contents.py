"""What the report holds, in order. A new chart or table is one function and one line here."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from ozonelab.report import remarks, tables
from ozonelab.report.charts import data, errors, forecasts, models, ranking, warnings
from ozonelab.report.figure import Figures
from ozonelab.report.view import View


class Item(NamedTuple):
    make: Callable[[View], Figures | pd.DataFrame]
    title: str
    caption: str = ""
    half: bool = False  # shares its row with a neighbour
    p_values: Sequence[str] = ()  # the headers of a table's columns that hold them


METHOD = "Method"
OVER_STATIONS = "The mean over stations, and in grey how they differ."
REMARKS = {
    "Leaderboard": [remarks.cheaper],
    "Comparison": [remarks.weak_stations, remarks.selection],
    "Peaks and warnings": [remarks.missing_scores, remarks.peaks, remarks.fairmode],
    "Models": [remarks.sampled_explanations, remarks.sampled_models],
    METHOD: [remarks.shortened_tables],
}

# fmt: off
SECTIONS = {
    "Leaderboard": [
        Item(tables.leaderboard, "All models",
             "Means over stations, on the test rows unless they say validation. Tied means that the test finds no gap "
             "to the best at the 5% level, after Holm's correction. Likely worse means that it would without the "
             "correction, or that the model loses nearly every day or by far. Skill is the share of the baseline's "
             "error that a model removes."),
        Item(tables.knowing_more, "Baselines that know more than the models",
             "These read past ozone or a chemistry forecast that no model was given, so they are not ranked."),
        Item(ranking.intervals, "Scores with 95% intervals",
             "The leading entries; days are resampled in blocks. Intervals may overlap though a gap is real, as all "
             "models share the same hard days."),
    ],
    "Comparison": [
        Item(ranking.over_stations, "Scores across the network",
             "Test scores of all stations: quartiles, with whiskers at the 5th and 95th percentiles."),
        Item(tables.selected, "Selected stations", "Test scores of the leading model."),
        Item(ranking.by_station, "Station by station", "Test scores. A blank cell did not run."),
        Item(ranking.by_feature_set, "Models and their inputs", "Test scores, as means over stations."),
        Item(tables.ablations, "What each group of inputs adds",
             "The test error without the group, less that with it. Each row is a test by itself, with no correction. "
             "Groups that say the same can each look useless.",
             p_values=[tables.DEFAULT_TEST]),
        Item(ranking.cost, "Accuracy against time", "A point per model and feature set. Lower left is better."),
        Item(ranking.pairwise, "Pairwise tests",
             "P-values for the leading entries, after Holm's correction. The best's are the leaderboard's; the "
             "others are corrected among themselves."),
        Item(tables.against_best, "Each model against the best",
             "P-values after Holm's correction. Trust Diebold–Mariano: the others take days or months to be "
             "independent, and find too many gaps when errors persist.",
             p_values=[tables.DEFAULT_TEST, *tables.OTHER_TESTS]),
        Item(ranking.mean_ranks, "Ranks across stations",
             "Those in the shaded band cannot be told apart from the first by rank alone."),
    ],
    "Forecasts": [
        Item(forecasts.over_time, "Observed and predicted",
             "A long test opens at its highest measurement, and a very long one is cut around it. With a mouse, drag "
             "to zoom and double-click to zoom out."),
        Item(forecasts.scatter, "Predicted against observed", "Up to 2,000 random test rows.", half=True),
        Item(forecasts.conditional_quantiles, "Conditional quantiles",
             "What was measured when the model predicted a value. A reliable median follows the 1:1 line.", half=True),
        Item(forecasts.error_boxes, "Spread of errors",
             "Quartiles, with whiskers at the 5th and 95th percentiles.", half=True),
        Item(forecasts.taylor, "Taylor diagram",
             "Means over stations. The angle is the correlation; dotted arcs mark centred RMSE in quarters of the "
             "observed standard deviation.", half=True),
        Item(warnings.coverage_by_season, "Intervals by season",
             "The dotted line is the share that they are meant to hold. DJF is December to February.", half=True),
        Item(warnings.coverage_by_level, "Intervals by forecast level",
             "Intervals must hold for high forecasts too.", half=True),
        Item(tables.distributions, "Intervals and probabilities", "Means over stations."),
    ],
    "Errors": [
        Item(errors.by_lead, "Error by lead"),
        Item(errors.by_hour, "Error by hour", half=True),
        Item(errors.by_weekday, "Error by weekday", half=True),
        Item(errors.by_month, "Error by month", half=True),
        Item(errors.error_autocorrelation, "Autocorrelation of errors",
             "One forecast per target time, at the longest lead up to a day; mean over stations.", half=True),
        Item(tables.residual_tests, "Tests on the errors",
             "Breusch–Pagan fails when the errors' spread depends on the prediction; Ljung–Box, when they are "
             "correlated over 10 steps. Correlated errors fail the plain Breusch–Pagan too easily; the robust form "
             "allows for them.", p_values=tables.RESIDUAL_P_VALUES),
    ],
    "Peaks and warnings": [
        Item(warnings.performance, "Performance diagram",
             "Top right is perfect, and the curves are threat scores. Above the diagonal a model warns too often. "
             "One that never warned has no point.", half=True),
        Item(warnings.reliability, "Reliability diagram",
             "Honest probabilities follow the diagonal. A point is a fifth of the range, and a small one has few days.",
             half=True),
        Item(tables.exceedances, "Exceedances",
             "Station-days, from one origin a day. Brier skill is against the month's rate before the test, and "
             "against the probabilities of the model's baseline."),
        Item(tables.network_exceedances, "Exceedances anywhere in the network", "Days, by the highest station."),
        Item(tables.daily, "Daily maximum 8-hour mean (MDA8)",
             "FAIRMODE's MQI is the error over that of persistence, with an allowance for measurement uncertainty."),
        Item(tables.peaks, "Peak errors", "The number of high measurements in each band of relative error."),
    ],
    "Models": [
        Item(models.permutation_importance, "Permutation importance",
             "How much the test error grows when an input's days are shuffled; mean over stations. Inputs that say "
             "the same share their importance, so see the groups too.", half=True),
        Item(models.partial_dependence, "Partial dependence",
             "The mean forecast with one input held at each value. A line per station.", half=True),
        Item(models.surfaces, "Tuning surface",
             "Validation error above each cell's best trial, averaged over cells and other settings."),
        Item(models.by_setting, "Error by setting", "A point per trial.", half=True),
        Item(models.setting_importance, "Which settings matter", "Each setting taken by itself.", half=True),
        Item(models.loss_curves, "Loss curves", half=True),
        Item(models.input_importance, "Which inputs matter",
             "By the model's own measure. Up to 20.", half=True),
        Item(models.scree, "Principal components", half=True),
        Item(models.loadings, "Loadings", half=True),
        Item(tables.fits, "Fitted models", p_values=[tables.NORMALITY, tables.SPHERICITY]),
        Item(tables.inputs, "Inputs"),
    ],
    "Data": [
        Item(data.coverage, "Coverage by month"),
        Item(data.distributions, "Distributions", "Quartiles, with whiskers at the 5th and 95th percentiles."),
        Item(data.daily_cycle, "Daily cycle", OVER_STATIONS, half=True),
        Item(data.monthly_cycle, "Yearly cycle", OVER_STATIONS, half=True),
        Item(data.correlations, "Correlations", "All stations together."),
        Item(data.memory, "Ozone's memory",
             f"{OVER_STATIONS} Gaps are filled for the partial autocorrelation."),
        Item(tables.set_aside, "Values set aside by quality checks"),
        Item(tables.set_aside_periods, "Ozone that was set aside",
             "The longest stretches first, and in a large network only those. These values are neither learned from "
             "nor scored."),
    ],
    METHOD: [
        Item(tables.problems, "Cells that were skipped, failed or did not converge"),
        Item(tables.cells, "Every cell", "A cell is one model with one feature set at one station."),
    ],
}
# fmt: on
