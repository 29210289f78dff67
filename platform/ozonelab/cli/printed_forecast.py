"""A forecast, as the terminal shows it."""

from typing import TYPE_CHECKING

from ozonelab.cli.output import table, text_of

if TYPE_CHECKING:
    from ozonelab.api.forecasting import Forecast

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
    if len(made.outlook):
        title = f"Outlook, in {made.unit or 'the unit of the files'}" + f", against {made.limits}" * bool(made.limits)
        table(made.outlook.drop(columns="origin").dropna(axis=1, how="all"), title, decimals=1)
