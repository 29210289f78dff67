"""Forecasts, versions and their verification, as the terminal shows them."""

from typing import TYPE_CHECKING

from ozonelab.cli.output import table, text_of, warn

if TYPE_CHECKING:
    import pandas as pd

    from ozonelab.api.office.forecasting import Forecast
    from ozonelab.api.office.verification import Verification

_BARS = "▁▂▃▄▅▆▇█"
_MOST_STATIONS, _SHOWN_OF_MANY = 60, 20
"""Past the first number of stations, the terminal shows only the second."""


def forecast(made: "Forecast") -> None:
    unit = made.unit or "the unit of the files"
    hours = made.predictions
    if shown_stations := _selection(made):
        if len(made.daily):  # the outlook says enough
            return
        hours = hours[hours["station"].isin(shown_stations)]
        print(f"The {len(shown_stations)} highest of {len(made.models):,} stations. --out FILE writes them all.")
    for (station, origin), rows in hours.groupby(["station", "origin"], observed=True):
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
    from ozonelab.evaluation.launch import NETWORK
    from ozonelab.operations.outlook import chance_text

    days = made.daily
    if days.empty:
        if made.predictions["lead"].any():
            warn(["There is no outlook: it needs most of a day's hours, or a task.target of daily_max or mda8."])
        return
    if days["station"].nunique() == 2:  # the network is its one station
        days = days[days["station"] == days["station"].iloc[0]]
    if shown_stations := _selection(made):
        by_station = days.set_index("station")
        days = by_station.loc[[name for name in (NETWORK, *shown_stations) if name in by_station.index]].reset_index()
    shown = days[["station", "day", "maximum", "mda8", "lower", "upper", "probability", "warning"]].assign(
        day=days["day"].dt.date,
        probability=days["probability"].map(chance_text, na_action="ignore"),
        warning=days["warning"].map({True: "WARNING", False: "no"}),
    )
    shown = shown.join(days[["category", "exceedance"]]).assign(degraded=days["degraded"].map({True: "degraded"}))
    title = f"Outlook, in {made.unit or 'the unit of the files'}" + (f", against {made.limits}" if made.limits else "")
    table(shown.dropna(axis=1, how="all"), title, decimals=1)
    if shown_stations:
        stations = made.daily[made.daily["station"] != NETWORK]
        warned = stations["station"][stations["warning"].fillna(False)].nunique()
        unjudged = stations["station"][stations["exceedance"] == "not judged"].nunique()
        print(f"Of {len(made.models):,} stations, {warned:,} have a warning and {unjudged:,} a day that is not judged.")
        print(f"These are the {len(shown_stations)} highest, warnings first. --daily FILE writes them all.")


def _selection(made: "Forecast") -> list[str]:
    """The stations that stand for a large network. Empty if all can be shown."""
    from ozonelab.operations.outlook import most_pressing

    return most_pressing(made.daily, made.predictions)[:_SHOWN_OF_MANY] if len(made.models) > _MOST_STATIONS else []


def replay(made: "Forecast") -> None:
    """The models beside their baselines, over the whole period."""
    import pandas as pd

    from ozonelab.api.scoring import score
    from ozonelab.cli import printed_results
    from ozonelab.evaluation.launch import BASELINE, PAIR
    from ozonelab.operations.champion import CHAMPION

    hours = made.predictions
    if len(made.models[PAIR].drop_duplicates()) > 1:  # its models are no rivals: each serves its own stations
        own = hours.merge(made.models).assign(model=CHAMPION, feature_set="in use")
        hours = pd.concat([own, hours[hours["feature_set"] == BASELINE]], ignore_index=True)
    if hours["observed"].notna().any():
        scored = score(hours)
        printed_results.leaderboard(scored.comparison.leaderboard, scored.results)


def promoted(cells: "pd.DataFrame") -> None:
    """Of a large network, a row for each model and feature set."""
    cells = cells.drop(columns="run_id")
    if len(cells) <= _MOST_STATIONS:
        table(_with_percent(cells))
        return
    pairs = cells.drop(columns="station").groupby(["model", "feature_set"])
    means = pairs.size().rename("stations").to_frame().join(pairs.mean())
    table(_with_percent(means.sort_values("stations", ascending=False).reset_index()), "As means over stations")


def _with_percent(scores: "pd.DataFrame") -> "pd.DataFrame":
    """Skill as the leaderboard shows it."""
    skills = [name for name in scores if name.endswith("skill")]
    return scores.assign(**{name: scores[name].map("{:+6.1%}".format, na_action="ignore") for name in skills})


def versions(found: "pd.DataFrame", csv: bool) -> None:
    if csv:
        _print_csv(found)
        return
    shown = found.drop(columns=["data", "challenge"]).assign(champion=found["champion"].map({True: "*", False: ""}))
    table(
        _with_percent(shown.dropna(axis=1, how="all")),
        "The scores are those of each version's launch, as means over stations.",
    )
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
    table(_with_percent(verified.summary.dropna(axis=1, how="all")), "The champion, as means over stations")
    metric, own = verified.metric, verified.results[verified.results["champion"]]
    columns = ["station", "model", "n", "late", metric, f"recent_{metric}", f"promised_{metric}", "baseline", "skill"]
    title = "By station"
    if len(own) > _MOST_STATIONS:
        title = f"The {_SHOWN_OF_MANY} of {len(own):,} stations with the least recent skill. --csv gives them all"
        own = own.sort_values(["recent_skill", "skill"]).head(_SHOWN_OF_MANY)
    table(_with_percent(own[[*columns, "recent_skill", "coverage", "recent_coverage"]]), title)
    for alarm in verified.alarms:
        print(f"ALARM: {text_of(alarm)}")


def _print_csv(frame: "pd.DataFrame") -> None:
    from ozonelab.data.export import to_csv_text

    print(to_csv_text(frame), end="")
