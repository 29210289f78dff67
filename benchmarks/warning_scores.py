"""A launch's warnings, reliability and coverage, worked out from its exported tables alone.

python benchmarks/warning_scores.py NAME LIMIT
"""

import sys

import pandas as pd

import ozonelab

name, limit = sys.argv[1], float(sys.argv[2])
days = ozonelab.predictions(name, daily=True).dropna(subset=["observed", "probability"])
days = days.assign(above=days["observed"] > limit, warning=days["warning"].astype(bool))
days["inside"] = days["observed"].between(days["lower"], days["upper"])
network, days = days[days["station"] == "all"], days[days["station"] != "all"]
PAIR = ["model", "feature_set"]


def warnings(rows: pd.DataFrame) -> pd.Series:
    hits = (rows["above"] & rows["warning"]).sum()
    return pd.Series(
        {
            "exceedances": rows["above"].sum(),
            "hits": hits,
            "false alarms": rows["warning"].sum() - hits,
            "threat": hits / (rows["above"] | rows["warning"]).sum(),
            "brier": ((rows["probability"] - rows["above"]) ** 2).mean(),
        }
    )


def coverage(rows: pd.DataFrame, time: str) -> pd.DataFrame:
    summer = rows[rows[time].dt.month.isin([6, 7, 8])]
    by_period = {"all": rows, "June to August": summer}
    return pd.DataFrame({period: part.groupby(PAIR)["inside"].mean() for period, part in by_period.items()})


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.round(4).to_string()}")


show("Warnings", days.groupby(["days_ahead", *PAIR]).apply(warnings))
show("Warnings for the network", network.groupby(["days_ahead", *PAIR]).apply(warnings))
blend = days[days["model"] == "blend"]
fifths = blend.groupby(["feature_set", "days_ahead", (blend["probability"] * 5).astype(int).clip(upper=4)])
show("Reliability", fifths.agg(days=("above", "size"), forecast=("probability", "mean"), observed=("above", "mean")))
show("Coverage of MDA8", coverage(days, "day"))

hours = ozonelab.predictions(name).dropna(subset="observed")
hours["inside"] = hours["observed"].between(hours["lower"], hours["upper"])
show("Coverage of hours", coverage(hours, "time"))
hours["square"] = (hours["predicted"] - hours["observed"]) ** 2
hours["days_ahead"] = (hours["time"].dt.normalize() - hours["origin"].dt.normalize()).dt.days
for by in "station", "days_ahead":
    show(f"RMSE by {by}", hours.groupby([*PAIR, by])["square"].mean().unstack() ** 0.5)
