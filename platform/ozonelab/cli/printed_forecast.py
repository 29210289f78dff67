"""Forecasts, versions and their verification, as the terminal shows them."""

from typing import TYPE_CHECKING

from ozonelab.cli.output import table, text_of, warn

if TYPE_CHECKING:
    import pandas as pd

    from ozonelab.api.office.forecasting import Forecast
    from ozonelab.api.office.verification import Verification

_BARS = "▁▂▃▄▅▆▇█"


def forecast(made: "Forecast") -> None:
    unit = made.unit or "the unit of the files"
    for (station, origin), rows in made.predictions.groupby(["station", "origin"], observed=True):
        print(text_of(f"{station}: {rows['model'].iloc[0]}, from {origin:%Y-%m-%d %H:%M}, in {unit}"))
        low, high = rows["predicted"].min(), rows["predicted"].max()
        if len(rows) > 1:
            bars = "".join(
                _BARS[round((value - low) / (high - low or 1) * (len(_BARS) - 1))] for value in rows["predicted"]
            )
            print(f"  {low:.0f} {bars} {high:.0f}")
        every = max(len(rows) // 8, 1)
        shown = rows[["time", "predicted", "lower", "upper", "observed"]].dropna(axis=1, how="all")
        table(shown.iloc[every - 1 :: every], decimals=1)


def outlook(made: "Forecast") -> None:
    days = made.daily
    if days.empty:
        if made.predictions["lead"].any():
            warn(["There is no outlook: it needs most of a day's hours, or a task.target of daily_max or mda8."])
        return
    if days["station"].nunique() == 2:  # the network is its one station
        days = days[days["station"] == days["station"].iloc[0]]
    shown = days[["station", "day", "maximum", "mda8", "lower", "upper", "probability", "warning"]].assign(
        day=days["day"].dt.date,
        probability=days["probability"].map("{:.0%}".format, na_action="ignore"),
        warning=days["warning"].map({True: "WARNING", False: "no"}),
    )
    shown = shown.join(days[["category", "exceedance"]]).assign(degraded=days["degraded"].map({True: "degraded"}))
    title = f"Outlook, in {made.unit or 'the unit of the files'}" + (f", against {made.limits}" if made.limits else "")
    table(shown.dropna(axis=1, how="all"), title, decimals=1)


def replay(made: "Forecast") -> None:
    """The models beside their baselines, over the whole period."""
    from ozonelab.api.scoring import score
    from ozonelab.cli import printed_results

    if made.predictions["observed"].notna().any():
        scored = score(made.predictions)
        printed_results.leaderboard(scored.comparison.leaderboard, scored.results)


def versions(found: "pd.DataFrame", csv: bool) -> None:
    if csv:
        _print_csv(found)
        return
    shown = found.drop(columns=["data", "challenge"]).assign(champion=found["champion"].map({True: "*", False: ""}))
    table(shown.dropna(axis=1, how="all"), "The scores are those of each version's launch, as means over stations.")
    for row in found.itertuples():
        if facts := " ".join(filter(None, [f"Data: {row.data}." if row.data else "", str(row.challenge)])):
            print(text_of(f"  {row.version}: {facts}"))


def verification(verified: "Verification", csv: bool) -> None:
    """As CSV, the alarms go to the standard error."""
    if csv:
        _print_csv(verified.results)
        warn(verified.alarms)
        return
    print("\n".join(map(text_of, verified.finding)), end="\n\n")
    table(verified.summary.dropna(axis=1, how="all"), "The champion, as means over stations")
    metric, own = verified.metric, verified.results[verified.results["champion"]]
    columns = ["station", "model", "n", "late", metric, f"recent_{metric}", f"promised_{metric}", "baseline", "skill"]
    table(own[[*columns, "recent_skill", "coverage", "recent_coverage"]], "By station")
    for alarm in verified.alarms:
        print(f"ALARM: {text_of(alarm)}")


def _print_csv(frame: "pd.DataFrame") -> None:
    from ozonelab.data.export import to_csv_text

    print(to_csv_text(frame), end="")
